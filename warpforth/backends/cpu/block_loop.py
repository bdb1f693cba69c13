"""Writes `run` for a kernel that waits only at barriers: it claims blocks, and takes each through them in rounds."""

from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.kernel import LaunchHeader, Report, Share
from warpforth.backends.cpu.abi.table import CACHE_LINE, WORD, align
from warpforth.backends.cpu.emit import polling
from warpforth.backends.cpu.emit.calling import CONTROL, LAUNCH, BlockState, FrameHeader, Status
from warpforth.backends.cpu.emit.spans.functions import Spans
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.worker import SCRATCH, Worker
from warpforth.backends.llvm.text import I1, I64, Module, Operand, constant
from warpforth.ir.nodes import Function

# A worker claims this fraction of the blocks that are left in a share. The long claims at the start keep its memory
# accesses in one stream, and the short ones at the end let all workers finish together.
_CLAIMS_IN_A_SHARE = 3


class BlockLoop:
    """Adds `run` to a module that has the warp function.

    `scratch_size` is the bytes that each worker needs: for a block's shared and private arrays, each warp's frame,
    and the records of any spans.
    """

    def __init__(self, module: Module, function: Function, warp: WarpFunction, spans: Spans | None) -> None:
        self._warp = warp
        self._frame_size = align(warp.frame_size, CACHE_LINE)
        records_start = warp.memory_layout.size + warp.layout.warps * self._frame_size
        self.scratch_size = records_start + (spans.scratch_size if spans else 0)
        worker = self._worker = Worker(module, function, warp)
        code = self._code = worker.code
        self._block = TableRef(code, code.variable(I64.times(BlockState.SIZE // WORD)).address)
        worker.measure_stack(self._block.address)
        self._block[BlockState.operations_until_poll] = polling.INTERVAL
        worker.clear_shared_memory(SCRATCH)
        worker.enter_slot(constant(I64, 0), SCRATCH)
        self._grid = [TableRef(code, LAUNCH).array(LaunchHeader.grid)[axis] for axis in range(3)]
        self._number, self._coordinates = code.variable(I64), [code.variable(I64) for _ in self._grid]
        # Once a strip has proved unfit for spans, this worker runs warps to the end of the launch.
        tries_spans = code.variable(I1, code.compare("uge", self._grid[0], spans.fewest_blocks) if spans else False)
        self._shares_done = code.variable(I64, 0)
        claim, head = code.label("claim"), code.label("block")
        code.continue_at(claim)
        end = self._claim(claim)
        code.continue_at(head)
        block = code.get(self._number)
        code.jump_if(code.compare("eq", block, end), claim)
        for axis, coordinate in enumerate(self._coordinates):
            self._block.array(BlockState.coordinates)[axis] = code.get(coordinate)
        self._block[BlockState.number] = block
        if spans:
            with code.when(code.get(tries_spans)):
                in_row = code.binary("sub", self._grid[0], code.get(self._coordinates[0]))
                blocks = code.intrinsic("umin", code.binary("sub", end, block), in_row)
                blocks = code.intrinsic("umin", blocks, spans.most_blocks)
                worker.poll(self._block, block, blocks=spans.most_blocks)
                done, pays = spans.run(code, self._block.address, blocks, code.offset(SCRATCH, records_start))
                code.set(tries_spans, pays)
                with code.leaving_if(code.compare("ne", done, 0)):
                    self._advance(done, head)
        self._run_block(block)
        self._advance(constant(I64, 1), head)

    def _claim(self, again: str) -> Operand:
        """Claims a run of blocks, goes to its first, and returns its end. With none left, the worker returns.

        After its own share a worker helps with each of the others in turn. So the one that starts on the first share
        passes no unclaimed block, and every block below a fault is run.
        """
        code, (x, y, _), launch = self._code, self._grid, TableRef(self._code, LAUNCH)
        workers, shares = launch[LaunchHeader.workers], launch[LaunchHeader.shares]
        number = code.binary("add", self._worker.report[Report.first_share], code.get(self._shares_done))
        share = TableRef.in_array(code, CONTROL, Share, code.binary("urem", number, shares))
        counter, end = share.address_of(Share.next_block), share[Share.end]
        left = code.intrinsic("usub.sat", end, code.value(I64, f"load atomic i64, {counter} monotonic, align 8"))
        exhausted = code.label("exhausted")
        code.jump_if(code.compare("eq", left, 0), exhausted)
        claims = code.binary("mul", code.binary("udiv", workers, shares), _CLAIMS_IN_A_SHARE)
        claims = code.select(code.compare("eq", workers, 1), 1, claims)
        at_a_time = code.binary("add", code.binary("udiv", left, claims), 1)
        first = code.value(I64, f"atomicrmw add {counter}, {at_a_time} monotonic")
        with code.leaving_if(code.compare("uge", first, end)):
            code.continue_at(exhausted)
            code.set(self._shares_done, code.binary("add", code.get(self._shares_done), 1))
            code.jump_if(code.compare("ult", code.get(self._shares_done), shares), again)
            code.do("ret void")
        row = code.binary("udiv", first, x)
        starts = (code.binary("urem", first, x), code.binary("urem", row, y), code.binary("udiv", row, y))
        for variable, start in zip((self._number, *self._coordinates), (first, *starts), strict=True):
            code.set(variable, start)
        return code.intrinsic("umin", code.binary("add", first, at_a_time), end)

    def _advance(self, blocks: Operand, label: str) -> None:
        """Moves on by some blocks, no further than the start of the grid's next row, and jumps to `label`."""
        code = self._code
        code.set(self._number, code.binary("add", code.get(self._number), blocks))
        steps = (blocks, constant(I64, 1), constant(I64, 1))
        for coordinate, extent, step in zip(self._coordinates, self._grid, steps, strict=True):
            code.set(coordinate, code.binary("add", code.get(coordinate), step))
            code.jump_if(code.compare("ne", code.get(coordinate), extent), label)
            code.set(coordinate, 0)
        code.jump(label)

    def _run_block(self, block: Operand) -> None:
        code, warp, worker = self._code, self._warp, self._worker
        worker.begin_block(self._block, block, SCRATCH)
        if warp.regions.has_barrier:
            self._run_in_rounds()
        else:
            with code.counting(0, warp.layout.warps) as index:
                self._run_warp(index, constant(I64, 0))
        done = code.label("done")
        code.jump(done)
        code.place(worker.failed)
        worker.report_failure(block, lambda: code.jump(done))
        code.place(done)

    def _frame(self, warp: Operand) -> Operand:
        code, first = self._code, self._warp.memory_layout.size
        return code.offset(SCRATCH, code.binary("add", code.binary("mul", warp, self._frame_size), first))

    def _live_lanes(self, warp: Operand) -> Operand:
        return TableRef(self._code, self._frame(warp))[FrameHeader.live_lanes]

    def _run_warp(self, warp: Operand, resume: Operand) -> Operand:
        """Runs a warp up to its next barrier or its end, and returns its `Status`."""
        return self._worker.run_warp(self._block, self._frame(warp), SCRATCH, warp, resume)

    def _run_in_rounds(self) -> None:
        """In each round every live warp runs to the next barrier. They must agree on which, and in which iteration."""
        code, worker = self._code, self._worker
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
                worker.fail(barrier, worker.first_thread_of(absent, self._live_lanes(absent)))
            code.set(agreed, status)
            code.set(agreed_iterations, iterations)
            code.set(first_warp, warp)
            code.continue_at(following)
        worker.check_that_no_thread_skipped(self._block, code.get(agreed))
        if self._warp.full_barriers:
            with (
                worker.when_barrier_is_full(code.get(agreed)) as trap,
                code.counting(0, self._warp.layout.warps) as warp,
            ):
                worker.check_that_no_lane_ended(trap, warp, self._live_lanes(warp))
        code.set(resume, code.get(agreed))
        with code.leaving_if(code.compare("sgt", code.get(agreed), 0)):
            worker.tell_sanitizer(sanitizer.PASS_BARRIER)
            code.jump(start)
