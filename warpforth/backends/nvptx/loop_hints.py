"""Asks LLVM to unroll a short loop by four, so that several loads are in flight at once.

Unasked, LLVM would not unroll where the step is not 1, and by up to eight elsewhere. ptxas may unroll further. A hint
that LLVM cannot follow is reported on standard error, so only the plainest loops get one.
"""

from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Loop, Op, integer_of

_FACTOR = 4
_MAX_WORK = 8  # accesses and operations on floats
_MAX_NODES = 64
# A loop with fewer trips may turn out to have a constant count, and is then better unrolled in full.
_MIN_TRIPS = 256
_PLAIN = {opcodes.LOAD, opcodes.STORE, opcodes.BOUNDED}
# LLVM's time for each loop that it unrolls grows with the whole kernel.
_MAX_LOOPS_TO_UNROLL = 32

_DO_NOT_UNROLL = '!{!"llvm.loop.unroll.runtime.disable"}'
# The follow-up hints do not disable unrolling of the main loop, which leaves ptxas free to unroll it further.
_UNROLL = (
    f'!{{!"llvm.loop.unroll.count", i32 {_FACTOR}}}',
    f'!{{!"llvm.loop.unroll.followup_unrolled", {_DO_NOT_UNROLL}}}',
    '!{!"llvm.loop.unroll.followup_remainder", !{!"llvm.loop.unroll.disable"}}',
)


class LoopHints:
    """Chooses the unrolling metadata of a kernel's loops."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._loops = 0  # of unknown length, so far

    def of(self, loop: Loop) -> Sequence[str]:
        """A loop's metadata, to be asked for only once. A loop with a constant count may still be unrolled in full."""
        counter = counter_of(loop)
        if not (counter and counter.trips()):
            self._loops += 1
        if self._loops > _MAX_LOOPS_TO_UNROLL:
            return [_DO_NOT_UNROLL]
        return _UNROLL if _is_worth_unrolling(loop, self._ranges) else ()


def _is_worth_unrolling(loop: Loop, ranges: Ranges) -> bool:
    counter, body = counter_of(loop), [node for node in loop.body if isinstance(node, Op)]
    if not counter or loop.unrolls or counter.trips() or not len(loop.body) - 2 == len(body) <= _MAX_NODES:
        return False
    step, span = integer_of(counter.step) or 0, ranges.of(counter.limit).high - ranges.of(counter.start).low
    work = sum(op.opcode in opcodes.ACCESSES or op.type is opcodes.FLOAT for op in body)
    return (
        0 < step * _MIN_TRIPS <= span
        and (step == 1 or ranges.counts_up(counter.variable))
        and work <= _MAX_WORK
        and any(op.opcode is opcodes.LOAD for op in body)
        and all(op.opcode in _PLAIN or (op.opcode.pure and op.opcode not in opcodes.MATHS) for op in body)
    )
