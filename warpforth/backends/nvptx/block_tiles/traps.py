"""The checks and the bounded waits of a kernel with roles or an `ASSERT"`, which leave a record and then trap.

They make no call, since one would make ptxas run the kernel's `wgmma`s one at a time. They end in `brkpt`, which is the
same machine instruction as `trap`: code that can reach a `trap` gets none of the registers that `setmaxnreg` adds.
"""

import dataclasses
from collections.abc import Sequence

from warpforth.backends.nvptx.block_tiles.control import LIKELY, unless
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.hidden_params import SCALARS, THREAD_BITS, TICK_BITS, TRAP_RECORD, WAIT_LIMIT, TrapSite
from warpforth.dtypes import I32
from warpforth.ir import opcodes
from warpforth.ir.attributes import Printout
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Function, Op, Value
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Basic, Scalar

_FIRST_THAT_SLEEPS = 90  # the architecture whose `try_wait` suspends a warp, where earlier ones can only poll
_NANOSECONDS_BETWEEN_POLLS = 32

# Takes the record's address, the site's number and a value. One store writes the whole record, so that the records of
# threads that fail together do not mix.
_RECORD_AND_TRAP = f""".reg .pred is_wanted;
.reg .b32 who, x, y, z;
mov.u32 who, %tid.x;
mad.lo.u32 who, $1, {2**THREAD_BITS}, who;
mov.u32 x, %ctaid.x;
mov.u32 y, %ctaid.y;
mov.u32 z, %ctaid.z;
mad.lo.u32 y, z, 65536, y;
setp.ne.u64 is_wanted, $0, 0;
@is_wanted st.volatile.global.v4.b32 [$0], {{who, x, y, $2}};
membar.sys;
stop:
brkpt;
bra stop;"""

# It also takes the mbarrier, the parity and the limit. It counts the clock's ticks that it sees, and not the time that
# has passed, so that a kernel which was preempted or stopped in a debugger does not trap when it goes on.
_KEEP_WAITING = f""".reg .pred has_ticked, is_late, has_ended;
.reg .b32 tick, last_tick, ticks_left;
cvt.u32.u64 ticks_left, $5;
mov.u32 last_tick, 0;
again:
mov.u32 tick, %globaltimer_lo;
shr.u32 tick, tick, {TICK_BITS};
setp.ne.u32 has_ticked, tick, last_tick;
mov.u32 last_tick, tick;
@has_ticked sub.u32 ticks_left, ticks_left, 1;
setp.eq.and.u32 is_late, ticks_left, 0, has_ticked;
@is_late bra late;
POLL has_ended, [$3], $4;
@!has_ended bra again;
bra done;
late:
{_RECORD_AND_TRAP}
done:"""


class Traps:
    """Appends one kernel's checks and waits. `sites` lists them, and a record has a site's place in it, plus 1."""

    def __init__(self, architecture: int, *, is_block_along_x: bool = True) -> None:
        self._is_block_along_x = is_block_along_x
        self._numbers: dict[TrapSite, int] = {}
        self._can_sleep = architecture >= _FIRST_THAT_SLEEPS

    @property
    def sites(self) -> tuple[TrapSite, ...]:
        return tuple(self._numbers)

    def check(self, build: Builder, assertion: Op, args: Sequence[Value]) -> None:
        """Appends an assertion, with `args` as its operands."""
        with unless(build, build.op(LIKELY, args[0])):
            text = None
            value: Value = Const(0)
            if assertion.opcode is opcodes.ASSERT_WITH_TEXT:
                text = assertion.attribute_as(Printout).text
                value = build.op(opcodes.MIN, build.op(opcodes.MAX, args[1], I32.integers[0]), I32.integers[-1])
            record = self._record(build, TrapSite(build.site, text=text, names_thread=self._is_block_along_x))
            instruction(build, f"{{\n{_RECORD_AND_TRAP}\n}}", "lrr", *record, value)

    def wait(self, build: Builder, barrier: Value, parity: Value, stage: Value, site: TrapSite) -> None:
        """Waits until an mbarrier's phase of that parity has ended. `stage` counts those that came before it."""
        poll = f"mbarrier.{'try' if self._can_sleep else 'test'}_wait.parity.shared.b64"
        has_ended = instruction(build, f"{poll} $0, [$1], $2;", "rr", barrier, parity, output="b")
        with unless(build, build.op(LIKELY, has_ended)):
            pause = "" if self._can_sleep else f"nanosleep.u32 {_NANOSECONDS_BETWEEN_POLLS};\n"
            text = _KEEP_WAITING.replace("POLL", pause + poll)
            operands = *self._record(build, site), stage, barrier, parity, _param(build, WAIT_LIMIT)
            instruction(build, f"{{\n{text}\n}}", "lrrrrl", *operands)

    def _record(self, build: Builder, site: TrapSite) -> tuple[Value, int]:
        return _param(build, TRAP_RECORD), self._numbers.setdefault(site, len(self._numbers) + 1)


def with_recorded_assertions(function: Function, traps: Traps) -> Function:
    """Makes each assertion of a kernel with no roles leave a record, which is how a text reaches the host."""
    body = _AssertionExpander(function, traps).rewrite(function.body)
    return dataclasses.replace(function, body=body, params=(*function.params, *SCALARS))


class _AssertionExpander(Rewriter):
    def __init__(self, function: Function, traps: Traps) -> None:
        super().__init__(function.precision)
        self._traps = traps

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode not in opcodes.ASSERTIONS:
            return super().rewrite_op(old)
        self._traps.check(self, old, list(map(self.value, old.args)))
        return Const(0)


def _param(build: Builder, param: Scalar) -> Value:
    return build.op(opcodes.PARAM, attribute=param, type=Basic.INT)
