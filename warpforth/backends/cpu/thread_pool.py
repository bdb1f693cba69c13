"""The code by which a thread shares its launches with helper threads, with no Python between one and the next.

The caller is the crew's leader, and works too. A helper spins for a while after each launch, and then sleeps.
Locks and signals are the interpreter's own, through its C API, so this is the same on every system.
"""

import ctypes
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from warpforth.backends.cpu.abi.kernel import SLOT, Control, Launch, Report
from warpforth.backends.cpu.math.float_mode import FloatMode
from warpforth.backends.llvm.text import I32, I64, PTR, VOID, Code, Module, Operand, Type, constant

# i64 lead(crew, launches, their size in bytes, timeout in nanoseconds). It is called with the GIL, and gives the
# offset of the launch in which a worker reported a trap, or -1. What a signal handler raises is left set.
LEAD = "lead"
SERVE = "serve"  # void serve(crew, hand), which never returns
NO_TIMEOUT = 2**62

_ATTEND = "attend"
_AWAIT = "await"
_CLOCK = "clock"
_NANOSECONDS_OF_SPINNING = 250_000
# Each look takes the GIL, which a busy Python thread gives up only after 5 ms.
_NANOSECONDS_BETWEEN_SIGNALS = 50_000_000
_MICROSECONDS_ASLEEP = 2_000  # at a time, for a leader
_PYTHON = (
    "PyErr_CheckSignals",
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyThread_acquire_lock",
    "PyThread_acquire_lock_timed",
    "PyThread_release_lock",
)
_READ_CLOCK = "_timespec64_get" if sys.platform == "win32" else "clock_gettime"


class Crew(IntEnum):
    """It starts with the `Control` table."""

    DEADLINE = Control.SLOTS
    NEXT_SIGNALS = DEADLINE + 1
    IS_HALTED = DEADLINE + 2
    THREAD_STATE = DEADLINE + 3
    CALLERS_MODE = DEADLINE + 4
    HANDS = DEADLINE + 8  # the leader's first


class Hand(IntEnum):
    """A worker's table. It starts with its `Report`."""

    STATE = Report.SLOTS
    LAUNCH = STATE + 1
    SCRATCH = STATE + 2
    # Both locks start held. The helper sleeps on one, and the leader on the other.
    WAKE = STATE + 3
    DONE = STATE + 4
    SLOTS = STATE + 8


class _State(IntEnum):
    """A launch is an offer that the leader takes back when the blocks run out, so a slow waker delays nobody."""

    IDLE = 0
    ASLEEP = 1
    OFFERED = 2
    WORKING = 3
    AWAITED = 4  # working, with the leader asleep


_CREW, _HAND = Operand(PTR, "%crew"), Operand(PTR, "%hand")


def imports() -> dict[str, int]:
    system = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    functions = {name: ctypes.pythonapi[name] for name in _PYTHON} | {_READ_CLOCK: system[_READ_CLOCK]}
    return {name: ctypes.cast(function, ctypes.c_void_p).value or 0 for name, function in functions.items()}


def build(triple: str) -> Module:
    module = Module()
    _clock(module)
    _attend(module, FloatMode(triple))
    _await(module, triple)
    _lead(module, FloatMode(triple))
    _serve(module, triple)
    return module


def _get(code: Code, table: Operand, slot: int, type: Type = I64) -> Operand:
    return code.load(type, code.offset(table, slot * SLOT))


def _set(code: Code, table: Operand, slot: int, value: Operand | int) -> None:
    code.store(value if isinstance(value, Operand) else constant(I64, int(value)), code.offset(table, slot * SLOT))


def _state(code: Code, hand: Operand) -> Operand:
    return code.value(I64, f"load atomic i64, {code.offset(hand, Hand.STATE * SLOT)} acquire, align 8")


def _swap(code: Code, hand: Operand, state: _State) -> Operand:
    return code.value(I64, f"atomicrmw xchg {code.offset(hand, Hand.STATE * SLOT)}, i64 {state:d} acq_rel")


def _moves(code: Code, hand: Operand, before: _State, after: _State) -> Operand:
    place = code.offset(hand, Hand.STATE * SLOT)
    pair = code.value(I64, f"cmpxchg {place}, i64 {before:d}, i64 {after:d} acq_rel acquire")
    return code.compare("eq", code.value(I64, f"extractvalue {{i64, i1}} {pair.name}, 0"), int(before))


def _run(code: Code, launch: Operand, hand: Operand) -> None:
    scratch = _get(code, hand, Hand.SCRATCH, PTR)
    code.do(f"call void {_get(code, launch, Launch.RUN, PTR).name}({launch}, {_CREW}, {scratch}, {hand})")


def _clock(module: Module) -> None:
    code = Code(module, _CLOCK, f"internal i64 @{_CLOCK}() nounwind")
    moment = code.variable(I64.times(2)).address
    if sys.platform == "win32":
        code.call(I32, _READ_CLOCK, moment, constant(I32, 1))
    else:
        code.call(I32, _READ_CLOCK, constant(I32, time.CLOCK_MONOTONIC), moment)
    fraction = code.cast("zext", code.load(I32, code.offset(moment, SLOT)), I64)
    code.do(f"ret {code.binary('add', code.binary('mul', code.load(I64, moment), 10**9), fraction)}")


def _leave_python(code: Code, mode: FloatMode) -> None:
    _set(code, _CREW, Crew.THREAD_STATE, code.call(PTR, "PyEval_SaveThread"))
    _set(code, _CREW, Crew.CALLERS_MODE, mode.read(code))
    mode.reset(code)


def _return_to_python(code: Code, mode: FloatMode) -> None:
    mode.write(code, _get(code, _CREW, Crew.CALLERS_MODE))
    code.call(VOID, "PyEval_RestoreThread", _get(code, _CREW, Crew.THREAD_STATE, PTR))


def _attend(module: Module, mode: FloatMode) -> None:
    """What the leader does now and then, even from inside a kernel: it looks at the clock, and for Ctrl-C."""
    code = Code(module, _ATTEND, f"internal void @{_ATTEND}({_CREW}) nounwind")
    halt, now = code.label("halt"), code.call(I64, _CLOCK)
    code.jump_if(code.compare("ne", _get(code, _CREW, Crew.IS_HALTED), 0), halt)
    code.jump_if(code.compare("sge", now, _get(code, _CREW, Crew.DEADLINE)), halt)
    with code.when(code.compare("sge", now, _get(code, _CREW, Crew.NEXT_SIGNALS))):
        _return_to_python(code, mode)
        status = code.call(I32, "PyErr_CheckSignals")
        _leave_python(code, mode)
        _set(code, _CREW, Crew.NEXT_SIGNALS, code.binary("add", code.call(I64, _CLOCK), _NANOSECONDS_BETWEEN_SIGNALS))
        code.jump_if(code.compare("ne", status, 0), halt)
    code.do("ret void")
    code.place(halt)
    _set(code, _CREW, Crew.IS_HALTED, 1)
    code.do(f"store atomic i64 0, {code.offset(_CREW, Control.STOP_FROM * SLOT)} monotonic, align 8")
    code.do("ret void")


@contextmanager
def _spinning(code: Code, triple: str) -> Iterator[None]:
    """Repeats the code inside until it jumps out, or it is time to sleep."""
    end, again = code.binary("add", code.call(I64, _CLOCK), _NANOSECONDS_OF_SPINNING), code.label("spin")
    code.continue_at(again)
    yield
    if triple.startswith("x86"):
        code.call(VOID, "llvm.x86.sse2.pause")
    elif triple.startswith(("aarch64", "arm64")):
        code.call(VOID, "llvm.aarch64.hint", constant(I32, 1))
    code.jump_if(code.compare("slt", code.call(I64, _CLOCK), end), again)


def _await(module: Module, triple: str) -> None:
    code = Code(module, _AWAIT, f"internal void @{_AWAIT}({_CREW}, {_HAND}) nounwind")
    done, sleep = code.label("done"), code.label("sleep")
    with _spinning(code, triple):
        code.jump_if(code.compare("ule", _state(code, _HAND), int(_State.ASLEEP)), done)
    # A helper that has yet to take the offer cannot be asked for a wake-up, so that is tried again after each nap.
    is_awaited = code.variable(I64, 0)
    code.continue_at(sleep)
    code.call(VOID, _ATTEND, _CREW)
    with code.when(_moves(code, _HAND, _State.WORKING, _State.AWAITED)):
        code.set(is_awaited, 1)
    with code.when(code.compare("eq", code.get(is_awaited), 0)):
        code.jump_if(code.compare("ule", _state(code, _HAND), int(_State.ASLEEP)), done)
    lock, patience = _get(code, _HAND, Hand.DONE, PTR), constant(I64, _MICROSECONDS_ASLEEP)
    is_woken = code.call(I32, "PyThread_acquire_lock_timed", lock, patience, constant(I32, 0))
    code.jump_if(code.compare("ne", is_woken, 1), sleep)
    code.continue_at(done)
    code.do("ret void")


def _lead(module: Module, mode: FloatMode) -> None:
    launches, size, timeout = Operand(PTR, "%launches"), Operand(I64, "%size"), Operand(I64, "%timeout")
    code = Code(module, LEAD, f"i64 @{LEAD}({_CREW}, {launches}, {size}, {timeout}) nounwind")
    _leave_python(code, mode)
    now, leader = code.call(I64, _CLOCK), _hand(code, constant(I64, 0))
    _set(code, _CREW, Crew.DEADLINE, code.binary("add", now, timeout))
    _set(code, _CREW, Crew.NEXT_SIGNALS, code.binary("add", now, _NANOSECONDS_BETWEEN_SIGNALS))
    _set(code, _CREW, Crew.IS_HALTED, 0)
    _set(code, leader, Report.ATTEND, Operand(PTR, f"@{_ATTEND}"))
    position, following, end = code.variable(I64, 0), code.label("launch"), code.label("end")
    code.continue_at(following)
    launch = code.offset(launches, code.get(position))
    x, y, z = (_get(code, launch, Launch.GRID + axis) for axis in range(3))
    _set(code, _CREW, Control.NEXT_BLOCK, 0)
    _set(code, _CREW, Control.STOP_FROM, code.binary("mul", code.binary("mul", x, y), z))
    with code.when(code.compare("ne", code.get(position), 0)):
        code.call(VOID, _ATTEND, _CREW)
    code.jump_if(code.compare("ne", _share(code, launch, leader), 0), end)
    code.set(position, code.binary("add", code.get(position), _get(code, launch, Launch.SIZE)))
    code.jump_if(code.compare("ult", code.get(position), size), following)
    code.set(position, -1)
    code.continue_at(end)
    _return_to_python(code, mode)
    code.do(f"ret {code.get(position)}")


def _hand(code: Code, number: Operand) -> Operand:
    return code.offset(_CREW, code.binary("add", code.binary("mul", number, Hand.SLOTS * SLOT), Crew.HANDS * SLOT))


def _share(code: Code, launch: Operand, leader: Operand) -> Operand:
    """Runs one launch, and gives zero unless a worker has reported a trap."""
    leader_works = code.compare("ne", _get(code, launch, Launch.CALLER_WORKS), 0)
    helpers = code.binary("sub", _get(code, launch, Launch.WORKERS), code.cast("zext", leader_works, I64))

    @contextmanager
    def each_helper() -> Iterator[Operand]:
        with code.when(code.compare("ne", helpers, 0)), code.counting(1, code.binary("add", helpers, 1)) as number:
            yield _hand(code, number)

    with each_helper() as hand:
        _set(code, hand, Hand.LAUNCH, launch)
        with code.when(code.compare("eq", _swap(code, hand, _State.OFFERED), int(_State.ASLEEP))):
            code.call(VOID, "PyThread_release_lock", _get(code, hand, Hand.WAKE, PTR))
    with code.when(leader_works):
        _run(code, launch, leader)
    traps = code.variable(I64, _get(code, leader, Report.TRAP))
    with each_helper() as hand:
        gone = code.label("gone")
        with code.when(leader_works):
            code.jump_if(_moves(code, hand, _State.OFFERED, _State.IDLE), gone)
        code.call(VOID, _AWAIT, _CREW, hand)
        code.set(traps, code.binary("or", code.get(traps), _get(code, hand, Report.TRAP)))
        code.continue_at(gone)
    return code.get(traps)


def _serve(module: Module, triple: str) -> None:
    code = Code(module, SERVE, f"void @{SERVE}({_CREW}, {_HAND}) nounwind")
    idle, offered = code.label("idle"), code.label("offered")
    FloatMode(triple).reset(code)  # a thread starts in the mode of the one that made it
    code.continue_at(idle)
    with _spinning(code, triple):
        code.jump_if(code.compare("eq", _state(code, _HAND), int(_State.OFFERED)), offered)
    with code.when(_moves(code, _HAND, _State.IDLE, _State.ASLEEP)):
        code.call(I32, "PyThread_acquire_lock", _get(code, _HAND, Hand.WAKE, PTR), constant(I32, 1))
    code.jump(idle)
    code.place(offered)
    with code.when(_moves(code, _HAND, _State.OFFERED, _State.WORKING)):
        _run(code, _get(code, _HAND, Hand.LAUNCH, PTR), _HAND)
        with code.when(code.compare("eq", _swap(code, _HAND, _State.IDLE), int(_State.AWAITED))):
            code.call(VOID, "PyThread_release_lock", _get(code, _HAND, Hand.DONE, PTR))
    code.jump(idle)
