"""Writes `run`, the function that each worker calls: it claims blocks, and takes each through its barriers."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.kernel import ENTRY, Control, LaunchHeader, Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.abi.table import CACHE_LINE, WORD, align
from warpforth.backends.cpu.emit import host_calls, polling, stack
from warpforth.backends.cpu.emit.calling import CONTROL, LAUNCH, REPORT, WARP_FUNCTION, BlockState, FrameHeader, Status
from warpforth.backends.cpu.emit.probes import call_sanitizer
from warpforth.backends.cpu.emit.tables import TableRef, is_null
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Immediate, Module, Operand, constant
from warpforth.ir.nodes import Function

# It holds the block's shared and private arrays, and then a frame for each warp.
_SCRATCH = Operand(PTR, "%scratch")
# Shared memory starts as NaNs, or -1s, so that reading it too early does not look right by luck.
_UNINITIALISED = -1
# A worker claims this fraction of its share of the blocks that are left. The long claims at the start keep its memory
# accesses in one stream, and the short ones at the end let all workers finish together.
_CLAIMS_IN_A_SHARE = 3


class BlockLoop:
    """Adds `run` to a module that has the warp function. `scratch_size` is the bytes that each worker needs."""

    def __init__(self, module: Module, function: Function, warp: WarpFunction) -> None:
        self._warp = warp
        self._function = function
        self._frame_size = align(warp.frame_size, CACHE_LINE)
        self.scratch_size = warp.memory_layout.size + warp.layout.warps * self._frame_size
        launch = f"ptr noalias readonly align 8 dereferenceable({warp.arguments.launch_size}) {LAUNCH.name}"
        heading = f"void @{ENTRY}({launch}, {CONTROL}, {_SCRATCH}, {REPORT}) noinline nounwind{warp.tuning}"
        code = self._code = Code(module, ENTRY, heading, short_blocks=not warp.level)
        self._block = TableRef(code, code.variable(I64.times(BlockState.SIZE // WORD)).address)
        self._report = TableRef(code, REPORT)
        self._failed = code.label("failed")
        self._emit_stack_measurement()
        self._block[BlockState.operations_until_poll] = polling.INTERVAL
        code.fill(_SCRATCH, warp.memory_layout.shared_size, _UNINITIALISED)
        with self._each_block() as block:
            self._run_block(block)

    def _emit_stack_measurement(self) -> None:
        code, zero = self._code, constant(I64, 0)
        with code.leaving_if(is_null(code, CONTROL), expected=False):
            args = (LAUNCH, self._block.address, _SCRATCH, CONTROL, REPORT, zero, zero, constant(I64, stack.MEASURING))
            code.store(stack.pointer(code) if self._warp.is_inlined else code.call(I64, WARP_FUNCTION, *args), REPORT)
            code.do("ret void")
        stack.define_measure(code.module)

    def _tell_sanitizer(self, entry: str, *args: Operand) -> None:
        if self._warp.probes:
            call_sanitizer(self._code, entry, *args)

    @contextmanager
    def _each_block(self) -> Iterator[Operand]:
        """The code inside runs for each block that this worker claims, and gets the block's number."""
        code, launch = self._code, TableRef(self._code, LAUNCH)
        x, y, z = (launch.array(LaunchHeader.grid)[axis] for axis in range(3))
        workers = launch[LaunchHeader.workers]
        total, claim = code.binary("mul", code.binary("mul", x, y), z), code.label("claim")
        code.continue_at(claim)
        counter = TableRef(code, CONTROL).address_of(Control.next_block)
        left = code.intrinsic("usub.sat", total, code.value(I64, f"load atomic i64, {counter} monotonic, align 8"))
        at_a_time = code.binary("add", code.binary("udiv", left, code.binary("mul", workers, _CLAIMS_IN_A_SHARE)), 1)
        first = code.value(I64, f"atomicrmw add {counter}, {at_a_time} monotonic")
        with code.leaving_if(code.compare("uge", first, total)):
            code.do("ret void")
        row = code.binary("udiv", first, x)
        starts = (code.binary("urem", first, x), code.binary("urem", row, y), code.binary("udiv", row, y))
        coordinates = [code.variable(I64, start) for start in starts]
        with code.counting(first, code.intrinsic("umin", code.binary("add", first, at_a_time), total)) as block:
            for axis, coordinate in enumerate(coordinates):
                self._block.array(BlockState.coordinates)[axis] = code.get(coordinate)
            self._block[BlockState.number] = block
            yield block
            stepped = code.label("stepped")
            for coordinate, extent in zip(coordinates, (x, y, z), strict=True):
                code.set(coordinate, code.binary("add", code.get(coordinate), 1))
                code.jump_if(code.compare("ne", code.get(coordinate), extent), stepped)
                code.set(coordinate, 0)
            code.continue_at(stepped)
        code.jump(claim)

    def _run_block(self, block: Operand) -> None:
        code, warp, memory = self._code, self._warp, self._warp.memory_layout
        with polling.when_due(code, self._block, warp.operations_in_a_block):
            pass
        with code.leaving_if(polling.must_stop(code, block), expected=False):
            self._report[Report.trap] = warp.traps.add(Trap(Cause.STOPPED, self._function.site))
            code.jump(self._failed)
        self._tell_sanitizer(sanitizer.BEGIN_BLOCK, block)
        if private_bytes := memory.size - memory.private_start:
            code.fill(code.offset(_SCRATCH, memory.private_start), private_bytes)
        if warp.regions.has_barrier:
            self._run_in_rounds()
        else:
            with code.counting(0, warp.layout.warps) as index:
                self._run_warp(index, constant(I64, 0))
        done = code.label("done")
        code.jump(done)
        self._emit_failure(block, done)
        code.place(done)

    def _frame(self, warp: Operand) -> Operand:
        code, first = self._code, self._warp.memory_layout.size
        return code.offset(_SCRATCH, code.binary("add", code.binary("mul", warp, self._frame_size), first))

    def _live_lanes(self, warp: Operand) -> Operand:
        return TableRef(self._code, self._frame(warp))[FrameHeader.live_lanes]

    def _run_warp(self, warp: Operand, resume: Operand) -> Operand:
        """Runs a warp up to its next barrier or its end, and returns its `Status`."""
        code = self._code
        self._tell_sanitizer(sanitizer.BEGIN_WARP)
        shared = code.cast("ptrtoint", _SCRATCH, I64)
        args = (LAUNCH, self._block.address, self._frame(warp), CONTROL, REPORT, shared, warp, resume)
        status = code.call(I64, WARP_FUNCTION, *args)
        with code.leaving_if(code.compare("eq", status, Status.TRAPPED), expected=False):
            code.jump(self._failed)
        return status

    def _run_in_rounds(self) -> None:
        """In each round every live warp runs to the next barrier. They must agree on which, and in which iteration."""
        code = self._code
        resume = code.variable(I64, 0)
        start = code.label("round")
        code.continue_at(start)
        self._block[BlockState.skipped_barrier] = 0
        # Where the round's first live warp stopped, and which warp that was.
        agreed, first_warp = code.variable(I64, Status.EXITED), code.variable(I64, 0)
        agreed_iterations = code.variable(I64, 0)
        with code.counting(0, self._warp.layout.warps) as warp:
            following = code.label("next")
            has_ended = code.compare("eq", self._live_lanes(warp), 0)
            code.jump_if(code.binary("and", has_ended, code.compare("ne", code.get(resume), 0)), following)
            status = self._run_warp(warp, code.get(resume))
            code.jump_if(code.compare("eq", status, Status.EXITED), following)
            iterations = self._block[BlockState.iterations]
            is_in_step = code.binary(
                "or", code.compare("eq", iterations, code.get(agreed_iterations)), code.compare("sle", status, 0)
            )
            code.jump_if(code.binary("and", code.compare("eq", status, code.get(agreed)), is_in_step), following)
            with code.leaving_if(code.compare("ne", code.get(agreed), Status.EXITED), expected=False):
                others_wait = code.compare("sgt", code.get(agreed), 0)
                barrier = code.select(others_wait, code.get(agreed), status)
                absent = code.select(others_wait, warp, code.get(first_warp))
                self._fail(barrier, self._first_thread_of(absent, self._live_lanes(absent)))
            code.set(agreed, status)
            code.set(agreed_iterations, iterations)
            code.set(first_warp, warp)
            code.continue_at(following)
        if self._function.threads_may_end:
            self._check_that_no_thread_skipped(code.get(agreed))
        if self._warp.full_barriers:
            self._check_that_no_thread_ended(code.get(agreed))
        code.set(resume, code.get(agreed))
        with code.leaving_if(code.compare("sgt", code.get(agreed), 0)):
            self._tell_sanitizer(sanitizer.PASS_BARRIER)
            code.jump(start)

    def _check_that_no_thread_skipped(self, barrier: Operand) -> None:
        """Fails if a thread has jumped over this barrier to an `EXIT` that lies beyond it."""
        code = self._code
        skipped, thread = self._block[BlockState.skipped_barrier], self._block[BlockState.skipping_thread]
        with code.leaving_if(code.compare("ult", code.binary("sub", barrier, 1), skipped), expected=False):
            self._fail(barrier, thread)

    def _check_that_no_thread_ended(self, barrier: Operand) -> None:
        """Fails if this barrier needs every thread that was launched, and one has ended."""
        code, layout, trap, done = self._code, self._warp.layout, constant(I64, 0), self._code.label("whole")
        for number, ended in self._warp.full_barriers.items():
            trap = code.select(code.compare("eq", barrier, number), ended, trap)
        code.jump_if(code.compare("eq", trap, 0), done)
        with code.counting(0, layout.warps) as warp:
            rest = code.binary("sub", constant(I64, layout.threads), code.binary("mul", warp, layout.lanes))
            lanes = code.intrinsic("umin", rest, layout.lanes)
            launched = code.binary("sub", code.binary("shl", constant(I64, 1), lanes), 1)
            missing = code.binary("xor", launched, self._live_lanes(warp))
            with code.leaving_if(code.compare("ne", missing, 0), expected=False):
                self._fail(trap, self._first_thread_of(warp, missing))
        code.continue_at(done)

    def _first_thread_of(self, warp: Operand, lanes: Operand) -> Operand:
        code = self._code
        lane = code.intrinsic("cttz", lanes, constant(I1, False))
        return code.binary("add", code.binary("mul", warp, self._warp.layout.lanes), lane)

    def _fail(self, trap: Immediate, thread: Operand) -> None:
        self._report[Report.trap], self._report[Report.thread] = trap, thread
        self._code.jump(self._failed)

    def _emit_failure(self, block: Operand, next_block: str) -> None:
        """A fault stops this worker and all later blocks, except under the sanitizer, which wants every block's."""
        code = self._code
        code.place(self._failed)
        self._report[Report.block] = block
        if self._warp.probes:
            with code.leaving_if(code.binary("xor", polling.must_stop(code, block), True)):
                host_calls.report_fault(code, block)
                self._report[Report.trap] = 0
                code.jump(next_block)
        stop_from = TableRef(code, CONTROL).address_of(Control.stop_from)
        code.value(I64, f"atomicrmw umin {stop_from}, {block} monotonic")
        code.do("ret void")
