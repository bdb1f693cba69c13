"""The parts of `run`, the function that each worker calls, that the block loop and the scheduler have in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.kernel import ENTRY, Control, Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.emit import host_calls, polling, stack
from warpforth.backends.cpu.emit.calling import (
    CONTROL,
    LAUNCH,
    PROBED_WARP_FUNCTION,
    REPORT,
    WARP_FUNCTION,
    BlockState,
    Status,
)
from warpforth.backends.cpu.emit.probes import call_sanitizer
from warpforth.backends.cpu.emit.tables import TableRef, is_null
from warpforth.backends.cpu.emit.tracing import is_probed_block
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Immediate, Module, Operand, constant
from warpforth.ir.nodes import Function

SCRATCH = Operand(PTR, "%scratch")
# Shared memory starts as NaNs, or -1s, so that reading it too early does not look right by luck.
_UNINITIALISED = -1


class Worker:
    """Starts `run` in a module that has the warp function. Any fault jumps to the label `failed`."""

    def __init__(self, module: Module, function: Function, warp: WarpFunction) -> None:
        self.function = function
        self.warp = warp
        launch = f"ptr noalias readonly align 8 dereferenceable({warp.arguments.launch_size}) {LAUNCH.name}"
        heading = f"void @{ENTRY}({launch}, {CONTROL}, {SCRATCH}, {REPORT}) noinline nounwind{warp.tuning}"
        self.code = Code(module, ENTRY, heading, short_blocks=not warp.level)
        self.report = TableRef(self.code, REPORT)
        self.failed = self.code.label("failed")

    def measure_stack(self, block: Operand) -> None:
        code, zero = self.code, constant(I64, 0)
        with code.leaving_if(is_null(code, CONTROL), expected=False):
            args = (LAUNCH, block, SCRATCH, CONTROL, REPORT, zero, zero, constant(I64, stack.MEASURING))
            deepest = stack.pointer(code) if self.warp.is_inlined else code.call(I64, WARP_FUNCTION, *args)
            if self.warp.probed:
                deepest = code.intrinsic("umin", deepest, code.call(I64, PROBED_WARP_FUNCTION, *args))
            code.store(deepest, REPORT)
            code.do("ret void")
        stack.define_measure(code.module)

    def tell_sanitizer(self, entry: str, *args: Operand) -> None:
        if self.warp.probes:
            call_sanitizer(self.code, entry, *args)

    def enter_slot(self, slot: Operand, memory: Operand) -> None:
        """`memory`, here and below, is where a block's shared and private arrays lie."""
        if self.warp.probes:
            self.tell_sanitizer(sanitizer.ENTER_SLOT, slot, self.code.cast("ptrtoint", memory, I64))

    def clear_shared_memory(self, memory: Operand) -> None:
        self.code.fill(memory, self.warp.memory_layout.shared_size, _UNINITIALISED)

    def begin_block(self, block: TableRef, number: Operand, memory: Operand) -> None:
        code, layout = self.code, self.warp.memory_layout
        self.poll(block, number, blocks=1)
        self.tell_sanitizer(sanitizer.BEGIN_BLOCK, number)
        if private_bytes := layout.size - layout.private_start:
            code.fill(code.offset(memory, layout.private_start), private_bytes)

    def poll(self, block: TableRef, number: Operand, *, blocks: int) -> None:
        """Counts the operations of some blocks that are about to run, and fails if the first has been told to stop."""
        code, warp = self.code, self.warp
        with polling.when_due(code, block, warp.operations_in_a_block * blocks):
            pass
        with code.leaving_if(polling.must_stop(code, number), expected=False):
            self.report[Report.trap] = warp.traps.add(Trap(Cause.STOPPED, self.function.site))
            code.jump(self.failed)

    def run_warp(self, block: TableRef, frame: Operand, memory: Operand, warp: Operand, resume: Operand) -> Operand:
        """Calls the warp function, and returns its `Status` or the place at which it waits."""
        code = self.code
        self.tell_sanitizer(sanitizer.BEGIN_WARP)
        args = (LAUNCH, block.address, frame, CONTROL, REPORT, code.cast("ptrtoint", memory, I64), warp, resume)
        status = self._call_either(block, args) if self.warp.probed else code.call(I64, WARP_FUNCTION, *args)
        with code.leaving_if(code.compare("eq", status, Status.TRAPPED), expected=False):
            code.jump(self.failed)
        return status

    def _call_either(self, block: TableRef, args: Sequence[Operand]) -> Operand:
        code, status, done = self.code, self.code.variable(I64), self.code.label("called")
        with code.leaving_if(is_probed_block(code, block[BlockState.number]), expected=False):
            code.set(status, code.call(I64, PROBED_WARP_FUNCTION, *args))
            code.jump(done)
        code.set(status, code.call(I64, WARP_FUNCTION, *args))
        code.continue_at(done)
        return code.get(status)

    def check_that_no_thread_skipped(self, block: TableRef, barrier: Operand) -> None:
        """Fails if a thread has jumped over this barrier to an `EXIT` that lies beyond it."""
        if self.function.threads_may_end:
            code = self.code
            skipped, thread = block[BlockState.skipped_barrier], block[BlockState.skipping_thread]
            with code.leaving_if(code.compare("ult", code.binary("sub", barrier, 1), skipped), expected=False):
                self.fail(barrier, thread)

    @contextmanager
    def when_barrier_is_full(self, barrier: Operand) -> Iterator[Operand]:
        """The code inside runs if a barrier needs every thread that was launched, and gets the trap for a lack."""
        code, trap, done = self.code, constant(I64, 0), self.code.label("whole")
        for number, ended in self.warp.full_barriers.items():
            trap = code.select(code.compare("eq", barrier, number), ended, trap)
        code.jump_if(code.compare("eq", trap, 0), done)
        yield trap
        code.continue_at(done)

    def check_that_no_lane_ended(self, trap: Operand, warp: Operand, live_lanes: Operand) -> None:
        code, layout = self.code, self.warp.layout
        rest = code.binary("sub", constant(I64, layout.threads), code.binary("mul", warp, layout.lanes))
        lanes = code.intrinsic("umin", rest, layout.lanes)
        launched = code.binary("sub", code.binary("shl", constant(I64, 1), lanes), 1)
        missing = code.binary("xor", launched, live_lanes)
        with code.leaving_if(code.compare("ne", missing, 0), expected=False):
            self.fail(trap, self.first_thread_of(warp, missing))

    def first_thread_of(self, warp: Operand, lanes: Operand) -> Operand:
        code = self.code
        lane = code.intrinsic("cttz", lanes, constant(I1, False))
        return code.binary("add", code.binary("mul", warp, self.warp.layout.lanes), lane)

    def fail(self, trap: Immediate, thread: Immediate) -> None:
        self.report[Report.trap], self.report[Report.thread] = trap, thread
        self.code.jump(self.failed)

    def report_failure(self, block: Operand, carry_on: Callable[[], None] | None) -> None:
        """A fault stops this worker and all later blocks.

        The sanitizer wants every block's, so there it writes `carry_on`, if there is one, which must end with a jump.
        """
        code = self.code
        self.report[Report.block] = block
        if self.warp.probes and carry_on:
            with code.leaving_if(code.binary("xor", polling.must_stop(code, block), True)):
                host_calls.report_fault(code, block)
                self.report[Report.trap] = 0
                carry_on()
        stop_from = TableRef(code, CONTROL).address_of(Control.stop_from)
        code.value(I64, f"atomicrmw umin {stop_from}, {block} monotonic")
        code.do("ret void")
