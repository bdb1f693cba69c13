"""Writes the thread pool's code, which runs a batch of launches with no Python between one and the next.

The calling thread offers each launch to the pool's threads, and runs blocks too. A pool thread spins for a while
after each launch, and then sleeps. `abi.thread_pool` has the tables and the entry points.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from warpforth.backends.cpu.abi.kernel import LaunchHeader, Share
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.abi.thread_pool import CLOCK_FUNCTION, COPY_BYTES, RUN_LAUNCHES, WORKER_LOOP, Pool, Worker
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.math.float_mode import FloatMode
from warpforth.backends.llvm.text import I32, I64, PTR, VOID, Code, Module, Operand, constant

_CHECK_INTERRUPTS = "check_interrupts"
_WAIT_FOR_WORKER = "wait_for_worker"
_NOW = "now"
_NANOSECONDS_OF_SPINNING = 250_000
# Each check takes the GIL, which a busy Python thread gives up only after 5 ms.
_NANOSECONDS_BETWEEN_SIGNAL_CHECKS = 50_000_000
_MICROSECONDS_OF_A_WAIT = 2_000  # after which a sleeping caller checks for interrupts

_POOL, _WORKER = Operand(PTR, "%pool"), Operand(PTR, "%worker")


class _State(IntEnum):
    """What a pool thread is doing. An offer is withdrawn when the blocks run out, so waking late delays nobody."""

    IDLE = 0
    ASLEEP = 1
    OFFERED = 2
    WORKING = 3
    AWAITED = 4  # working, while the caller sleeps


def build(triple: str) -> Module:
    module = Module()
    _define_now(module)
    _define_check_interrupts(module, FloatMode(triple))
    _define_wait_for_worker(module, triple)
    _define_run_launches(module, FloatMode(triple))
    _define_worker_loop(module, triple)
    _define_copy_bytes(module)
    return module


def _define_run_launches(module: Module, mode: FloatMode) -> None:
    launches, size, timeout = Operand(PTR, "%launches"), Operand(I64, "%size"), Operand(I64, "%timeout")
    times = Operand(I64, "%times")
    code = Code(module, RUN_LAUNCHES, f"i64 @{RUN_LAUNCHES}({_POOL}, {launches}, {size}, {timeout}, {times}) nounwind")
    _leave_python(code, mode)
    now, pool, caller = code.call(I64, _NOW), TableRef(code, _POOL), _worker(code, 0)
    pool[Pool.deadline] = code.binary("add", now, timeout)
    pool[Pool.next_signal_check] = code.binary("add", now, _NANOSECONDS_BETWEEN_SIGNAL_CHECKS)
    pool[Pool.is_interrupted] = 0
    caller[Worker.on_poll] = Operand(PTR, f"@{_CHECK_INTERRUPTS}")
    position, following, end = code.variable(I64, 0), code.label("launch"), code.label("end")
    rounds_done = code.variable(I64, 0)
    code.continue_at(following)
    launch = TableRef(code, code.offset(launches, code.get(position)))
    _reset_control(code, launch)
    with code.when(code.compare("ne", code.binary("or", code.get(position), code.get(rounds_done)), 0)):
        code.call(VOID, _CHECK_INTERRUPTS, _POOL)
    code.jump_if(code.compare("ne", _run_on_workers(code, launch, caller), 0), end)
    code.set(position, code.binary("add", code.get(position), launch[LaunchHeader.size]))
    code.jump_if(code.compare("ult", code.get(position), size), following)
    code.set(position, 0)
    code.set(rounds_done, code.binary("add", code.get(rounds_done), 1))
    code.jump_if(code.compare("ult", code.get(rounds_done), times), following)
    code.set(position, -1)
    code.continue_at(end)
    _return_to_python(code, mode)
    code.do(f"ret {code.get(position)}")


def _reset_control(code: Code, launch: TableRef) -> None:
    """Deals a launch's blocks into shares, whose sizes differ by one at most."""
    x, y, z = (launch.array(LaunchHeader.grid)[axis] for axis in range(3))
    pool, total = TableRef(code, _POOL), code.binary("mul", code.binary("mul", x, y), z)
    pool[Pool.stop_from], pool[Pool.unmatched_count] = total, 0
    shares, start = launch[LaunchHeader.shares], code.variable(I64, 0)
    size, longer = code.binary("udiv", total, shares), code.binary("urem", total, shares)
    with code.counting(0, shares) as number:
        share, extra = TableRef.in_array(code, _POOL, Share, number), code.compare("ult", number, longer)
        end = code.binary("add", code.binary("add", code.get(start), size), code.cast("zext", extra, I64))
        share[Share.next_block], share[Share.end] = code.get(start), end
        code.set(start, end)


def _run_on_workers(code: Code, launch: TableRef, caller: TableRef) -> Operand:
    """Runs one launch to its end, and returns 0 unless a worker has reported a trap."""
    caller_is_worker = launch.is_set(LaunchHeader.caller_is_worker)
    threads = code.binary("sub", launch[LaunchHeader.workers], code.cast("zext", caller_is_worker, I64))

    @contextmanager
    def each_pool_thread() -> Iterator[tuple[Operand, TableRef]]:
        with code.when(code.compare("ne", threads, 0)), code.counting(1, code.binary("add", threads, 1)) as number:
            yield number, _worker(code, number)

    with each_pool_thread() as (number, worker):
        worker[Worker.launch] = launch.address
        # The first share goes to a worker that is sure to run: the caller, or else a thread that it waits for.
        rank = code.select(caller_is_worker, number, code.binary("sub", number, 1))
        worker[Worker.first_share] = code.binary("urem", rank, launch[LaunchHeader.shares])
        with code.when(code.compare("eq", _swap_state(code, worker, _State.OFFERED), int(_State.ASLEEP))):
            code.call(VOID, "PyThread_release_lock", worker[Worker.wake_lock])
    with code.when(caller_is_worker):
        _call_kernel(code, launch, caller)
    traps = code.variable(I64, caller[Worker.trap])
    with each_pool_thread() as (_, worker):
        withdrawn = code.label("withdrawn")
        with code.when(caller_is_worker):
            code.jump_if(_change_state(code, worker, _State.OFFERED, _State.IDLE), withdrawn)
        code.call(VOID, _WAIT_FOR_WORKER, _POOL, worker.address)
        code.set(traps, code.binary("or", code.get(traps), worker[Worker.trap]))
        code.continue_at(withdrawn)
    return code.get(traps)


def _define_wait_for_worker(module: Module, triple: str) -> None:
    code = Code(module, _WAIT_FOR_WORKER, f"internal void @{_WAIT_FOR_WORKER}({_POOL}, {_WORKER}) nounwind")
    worker, done, sleep = TableRef(code, _WORKER), code.label("done"), code.label("sleep")
    with _spinning(code, triple):
        code.jump_if(code.compare("ule", _load_state(code, worker), int(_State.ASLEEP)), done)
    # A worker that has yet to take the offer cannot be asked for a wake-up, so that is tried again after each wait.
    is_awaited = code.variable(I64, 0)
    code.continue_at(sleep)
    code.call(VOID, _CHECK_INTERRUPTS, _POOL)
    with code.when(_change_state(code, worker, _State.WORKING, _State.AWAITED)):
        code.set(is_awaited, 1)
    with code.when(code.compare("eq", code.get(is_awaited), 0)):
        code.jump_if(code.compare("ule", _load_state(code, worker), int(_State.ASLEEP)), done)
    longest = constant(I64, _MICROSECONDS_OF_A_WAIT)
    is_woken = code.call(I32, "PyThread_acquire_lock_timed", worker[Worker.done_lock], longest, constant(I32, 0))
    code.jump_if(code.compare("ne", is_woken, 1), sleep)
    code.continue_at(done)
    code.do("ret void")


def _define_worker_loop(module: Module, triple: str) -> None:
    code = Code(module, WORKER_LOOP, f"void @{WORKER_LOOP}({_POOL}, {_WORKER}) nounwind")
    worker, idle, offered = TableRef(code, _WORKER), code.label("idle"), code.label("offered")
    FloatMode(triple).reset(code)  # a thread starts in the mode of the one that made it
    code.continue_at(idle)
    with _spinning(code, triple):
        code.jump_if(code.compare("eq", _load_state(code, worker), int(_State.OFFERED)), offered)
    with code.when(_change_state(code, worker, _State.IDLE, _State.ASLEEP)):
        code.call(I32, "PyThread_acquire_lock", worker[Worker.wake_lock], constant(I32, 1))
    code.jump(idle)
    code.place(offered)
    with code.when(_change_state(code, worker, _State.OFFERED, _State.WORKING)):
        _call_kernel(code, TableRef(code, worker[Worker.launch]), worker)
        with code.when(code.compare("eq", _swap_state(code, worker, _State.IDLE), int(_State.AWAITED))):
            code.call(VOID, "PyThread_release_lock", worker[Worker.done_lock])
    code.jump(idle)


def _define_copy_bytes(module: Module) -> None:
    launch = Operand(PTR, "%launch")
    code = Code(module, COPY_BYTES, f"void @{COPY_BYTES}({launch}, {_POOL}, ptr %scratch, {_WORKER}) nounwind")
    with code.when(TableRef(code, _POOL).is_set(Pool.is_interrupted)):
        TableRef(code, _WORKER)[Worker.trap] = 1
    target, source, size = (
        code.load(kind, code.offset(launch, LaunchHeader.SIZE + number * WORD))
        for number, kind in enumerate((PTR, PTR, I64))
    )
    is_copy = code.compare("ne", code.cast("ptrtoint", source, I64), 0)
    with code.when(is_copy):
        code.call(PTR, "memmove", target, source, size)
    with code.when(code.binary("xor", is_copy, 1)):
        code.call(PTR, "memset", target, constant(I32, 0), size)
    code.do("ret void")


def _define_check_interrupts(module: Module, mode: FloatMode) -> None:
    """The caller runs this now and then, even inside a kernel. It stops all blocks after a timeout or Ctrl-C."""
    code = Code(module, _CHECK_INTERRUPTS, f"internal void @{_CHECK_INTERRUPTS}({_POOL}) nounwind")
    pool, stop, now = TableRef(code, _POOL), code.label("stop"), code.call(I64, _NOW)
    code.jump_if(pool.is_set(Pool.is_interrupted), stop)
    code.jump_if(code.compare("sge", now, pool[Pool.deadline]), stop)
    with code.when(code.compare("sge", now, pool[Pool.next_signal_check])):
        _return_to_python(code, mode)
        status = code.call(I32, "PyErr_CheckSignals")
        _leave_python(code, mode)
        pool[Pool.next_signal_check] = code.binary("add", code.call(I64, _NOW), _NANOSECONDS_BETWEEN_SIGNAL_CHECKS)
        code.jump_if(code.compare("ne", status, 0), stop)
    code.do("ret void")
    code.place(stop)
    pool[Pool.is_interrupted] = 1
    code.do(f"store atomic i64 0, {pool.address_of(Pool.stop_from)} monotonic, align 8")
    code.do("ret void")


def _define_now(module: Module) -> None:
    """The function returns the time in nanoseconds."""
    code = Code(module, _NOW, f"internal i64 @{_NOW}() nounwind")
    timespec = code.variable(I64.times(2)).address
    if sys.platform == "win32":
        code.call(I32, CLOCK_FUNCTION, timespec, constant(I32, 1))
    else:
        code.call(I32, CLOCK_FUNCTION, constant(I32, time.CLOCK_MONOTONIC), timespec)
    nanoseconds = code.cast("zext", code.load(I32, code.offset(timespec, WORD)), I64)
    code.do(f"ret {code.binary('add', code.binary('mul', code.load(I64, timespec), 10**9), nanoseconds)}")


def _worker(code: Code, number: Operand | int) -> TableRef:
    return TableRef.in_array(code, code.offset(_POOL, Pool.SIZE), Worker, number)


def _call_kernel(code: Code, launch: TableRef, worker: TableRef) -> None:
    """A `Pool` starts with the kernel's `Control`, and a `Worker` with its `Report`."""
    args = f"{launch.address}, {_POOL}, {worker[Worker.scratch]}, {worker.address}"
    code.do(f"call void {launch[LaunchHeader.entry].name}({args})")


def _load_state(code: Code, worker: TableRef) -> Operand:
    return code.value(I64, f"load atomic i64, {worker.address_of(Worker.state)} acquire, align 8")


def _swap_state(code: Code, worker: TableRef, state: _State) -> Operand:
    return code.value(I64, f"atomicrmw xchg {worker.address_of(Worker.state)}, i64 {state:d} acq_rel")


def _change_state(code: Code, worker: TableRef, before: _State, after: _State) -> Operand:
    """Sets a worker's state to `after` if it is `before`, and returns whether it was."""
    pair = code.value(I64, f"cmpxchg {worker.address_of(Worker.state)}, i64 {before:d}, i64 {after:d} acq_rel acquire")
    return code.compare("eq", code.value(I64, f"extractvalue {{i64, i1}} {pair.name}, 0"), int(before))


def _leave_python(code: Code, mode: FloatMode) -> None:
    """Releases the GIL, and changes to the default float mode."""
    pool = TableRef(code, _POOL)
    pool[Pool.python_thread_state] = code.call(PTR, "PyEval_SaveThread")
    pool[Pool.caller_float_mode] = mode.read(code)
    mode.reset(code)


def _return_to_python(code: Code, mode: FloatMode) -> None:
    pool = TableRef(code, _POOL)
    mode.write(code, pool[Pool.caller_float_mode])
    code.call(VOID, "PyEval_RestoreThread", pool[Pool.python_thread_state])


@contextmanager
def _spinning(code: Code, triple: str) -> Iterator[None]:
    """Repeats the code inside until it jumps out, or it is time to sleep."""
    end, again = code.binary("add", code.call(I64, _NOW), _NANOSECONDS_OF_SPINNING), code.label("spin")
    code.continue_at(again)
    yield
    if triple.startswith("x86"):
        code.call(VOID, "llvm.x86.sse2.pause")
    elif triple.startswith(("aarch64", "arm64")):
        code.call(VOID, "llvm.aarch64.hint", constant(I32, 1))
    code.jump_if(code.compare("slt", code.call(I64, _NOW), end), again)
