"""Asks LLVM to unroll a short loop by four, so that several loads are in flight at once.

Unasked, LLVM would not unroll where the step is not 1, and by up to eight elsewhere. ptxas may unroll further. A hint
that LLVM cannot follow is reported on standard error, so only the plainest loops get one.

LLVM never unrolls a loop of unknown length that shuffles, and ptxas then makes three remainders of it. So a short one
that works on integers, as a wavefront does, is unrolled by our own pass, and ptxas is asked to leave it.

Nothing is hoisted out of a loop that surrounds a main loop of block tiles, where it would take the sums' registers.
"""

from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import Instruction
from warpforth.ir.nodes import Loop, Node, Op, integer_of, loops_in, ops_in, walk
from warpforth.target import LaunchLimits

_FACTOR = 4
_MAX_WORK = 8  # accesses and operations on floats
_MAX_NODES = 64
# A loop with fewer trips may turn out to have a constant count, and is then better unrolled in full.
_MIN_TRIPS = 256
_PLAIN = {opcodes.LOAD, opcodes.STORE, opcodes.BOUNDED}
# LLVM's time for each loop that it unrolls grows with the whole kernel.
_MAX_LOOPS_TO_UNROLL = 32
_MAX_WAVEFRONT_NODES = 96

_KEEP_ROLLED = '!{!"llvm.loop.unroll.disable"}'
_DO_NOT_UNROLL = '!{!"llvm.loop.unroll.runtime.disable"}'
_DO_NOT_HOIST = '!{!"llvm.licm.disable"}'
# The follow-up hints do not disable unrolling of the main loop, which leaves ptxas free to unroll it further.
_UNROLL = (
    f'!{{!"llvm.loop.unroll.count", i32 {_FACTOR}}}',
    f'!{{!"llvm.loop.unroll.followup_unrolled", {_DO_NOT_UNROLL}}}',
    f'!{{!"llvm.loop.unroll.followup_remainder", {_KEEP_ROLLED}}}',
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
        if _surrounds_a_main_loop(loop):
            return [_DO_NOT_HOIST]
        if is_wavefront(loop):
            return [_KEEP_ROLLED]
        if self._loops > _MAX_LOOPS_TO_UNROLL:
            return [_DO_NOT_UNROLL]
        return _UNROLL if _is_worth_unrolling(loop, self._ranges) else ()


def short_wavefronts(body: Sequence[Node], assumptions: Assumptions, launch_limits: LaunchLimits) -> set[Loop]:
    """The loops that our own pass should unroll, though they do not ask for it."""
    loops = filter(is_wavefront, loops_in(body))
    short = [loop for loop in loops if sum(1 for _ in walk(loop.body)) <= _MAX_WAVEFRONT_NODES]
    if not 0 < len(short) <= _MAX_LOOPS_TO_UNROLL:
        return set()
    ranges = ConditionalRanges(body, assumptions, launch_limits)
    return {loop for loop in short if (counter := counter_of(loop)) and ranges.counts_up(counter.variable)}


def is_wavefront(loop: Loop) -> bool:
    """Whether a loop is innermost and of unknown length, has a shuffle, and has no floats and no other meetings."""
    counter = counter_of(loop)
    if not counter or counter.trips() or not any(map(_is_shuffle, loop.body)):
        return False
    return all(
        not isinstance(node, Loop) and (not isinstance(node, Op) or _is_on_integers(node)) for node in walk(loop.body)
    )


def _surrounds_a_main_loop(loop: Loop) -> bool:
    """Whether a loop inside this one has a product of block tiles."""
    return any(_is_a_product(op) for inner in loops_in(loop.body) for op in ops_in(inner.body))


def _is_a_product(op: Op) -> bool:
    if op.opcode is not opcodes.INSTRUCTION:
        return False
    return any(name in op.attribute_as(Instruction).text for name in ("mma.sync", "wgmma.mma_async"))


def _is_shuffle(node: Node) -> bool:
    return isinstance(node, Op) and node.opcode in opcodes.SHUFFLES


def _is_on_integers(op: Op) -> bool:
    return op.type is not opcodes.FLOAT and (op.opcode.pure or op.opcode in _PLAIN or _is_shuffle(op))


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
