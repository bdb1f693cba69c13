"""The function that a worker thread calls: it claims blocks, and takes each through its barriers."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.kernel import (
    ALIGNMENT,
    ENTRY,
    SLOT,
    Cause,
    Control,
    Launch,
    Report,
    Status,
    Trap,
    Traps,
    launch_size,
)
from warpforth.backends.cpu.emit import host_calls, polling, probes, stack, warp_function
from warpforth.backends.cpu.emit.inputs import FUEL, ITERATIONS, LAUNCH, PLACE_SLOTS, SKIPPED, SKIPPER
from warpforth.backends.cpu.emit.polling import CONTROL, must_stop
from warpforth.backends.cpu.emit.warp import REPORT, write_report
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.sanitizer import library
from warpforth.backends.llvm.shared_memory import round_up
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Module, Operand, constant
from warpforth.ir.nodes import Function

# The block's shared and private arrays, then a frame for each warp.
_SCRATCH = Operand(PTR, "%scratch")
# Shared memory starts as NaNs, or -1s, so that reading it too early does not look right by luck.
_UNINITIALISED = -1
# Long claims keep a worker's memory accesses in one stream, and the short ones at the end let all finish together.
_CLAIMS_IN_A_SHARE = 3


class Driver:
    def __init__(self, module: Module, function: Function, warp: WarpFunction, traps: Traps) -> None:
        self._gang = warp.gang
        self._frames = warp.layout.size
        self._full_barriers = warp.full_barriers
        self._threads_may_end = function.threads_may_end
        self._is_watched = warp.probes is not None
        self._frame_size = round_up(warp.frame_size, ALIGNMENT)
        self.scratch_size = self._frames + self._gang.warps * self._frame_size
        table = f"ptr noalias readonly align 8 dereferenceable({launch_size(len(function.params))}) {LAUNCH.name}"
        heading = f"void @{ENTRY}({table}, {CONTROL}, {_SCRATCH}, {REPORT}) noinline nounwind{warp.tuning}"
        code = self._code = Code(module, ENTRY, heading, short_blocks=not warp.level)
        self._place = code.variable(I64.times(PLACE_SLOTS)).address
        self._failed = code.label("failed")
        self._emit_probe(warp)
        fuel = code.offset(self._place, FUEL * SLOT)
        code.store(constant(I64, polling.TANK), fuel)
        code.fill(_SCRATCH, warp.layout.private_start, _UNINITIALISED)
        with self._each_block() as block:
            with polling.burning(code, fuel, warp.block_cost):
                pass
            with code.leaving_if(must_stop(code, block), expected=False):
                write_report(code, {Report.TRAP: traps.add(Trap(Cause.STOPPED, function.site))})
                code.jump(self._failed)
            self._watch(library.BEGIN_BLOCK, block)
            if private := warp.layout.size - warp.layout.private_start:
                code.fill(code.offset(_SCRATCH, warp.layout.private_start), private)
            if warp.regions.has_barrier:
                self._run_in_rounds()
            else:
                with code.counting(0, self._gang.warps) as index:
                    self._run_warp(index, constant(I64, 0))
            done = code.label("done")
            code.jump(done)
            self._emit_failure(block, done)
            code.place(done)

    def _emit_probe(self, warp: WarpFunction) -> None:
        code, zero = self._code, constant(I64, 0)
        with code.leaving_if(code.compare("eq", CONTROL, Operand(PTR, "null")), expected=False):
            args = (LAUNCH, self._place, _SCRATCH, CONTROL, REPORT, zero, zero, constant(I64, stack.PROBING))
            code.store(stack.pointer(code) if warp.is_inlined else code.call(I64, warp_function.NAME, *args), REPORT)
            code.do("ret void")
        stack.add_measure(code.module)

    def _watch(self, entry: str, *args: Operand) -> None:
        if self._is_watched:
            probes.call(self._code, entry, *args)

    @contextmanager
    def _each_block(self) -> Iterator[Operand]:
        code = self._code
        slots = (*range(Launch.GRID, Launch.GRID + 3), Launch.WORKERS)
        x, y, z, workers = (code.load(I64, code.offset(LAUNCH, slot * SLOT)) for slot in slots)
        total, claim = code.binary("mul", code.binary("mul", x, y), z), code.label("claim")
        code.continue_at(claim)
        counter = code.offset(CONTROL, Control.NEXT_BLOCK * SLOT)
        left = code.intrinsic("usub.sat", total, code.value(I64, f"load atomic i64, {counter} monotonic, align 8"))
        at_a_time = code.binary("add", code.binary("udiv", left, code.binary("mul", workers, _CLAIMS_IN_A_SHARE)), 1)
        first = code.value(I64, f"atomicrmw add {counter}, {at_a_time} monotonic")
        with code.leaving_if(code.compare("uge", first, total)):
            code.do("ret void")
        row = code.binary("udiv", first, x)
        starts = (code.binary("urem", first, x), code.binary("urem", row, y), code.binary("udiv", row, y))
        coordinates = [code.variable(I64, start) for start in starts]
        with code.counting(first, code.intrinsic("umin", code.binary("add", first, at_a_time), total)) as block:
            for slot, number in enumerate([*map(code.get, coordinates), block]):
                code.store(number, code.offset(self._place, slot * SLOT))
            yield block
            stepped = code.label("stepped")
            for coordinate, extent in zip(coordinates, (x, y, z), strict=True):
                code.set(coordinate, code.binary("add", code.get(coordinate), 1))
                code.jump_if(code.compare("ne", code.get(coordinate), extent), stepped)
                code.set(coordinate, 0)
            code.continue_at(stepped)
        code.jump(claim)

    def _frame(self, warp: Operand) -> Operand:
        code = self._code
        return code.offset(_SCRATCH, code.binary("add", code.binary("mul", warp, self._frame_size), self._frames))

    def _run_warp(self, warp: Operand, resume: Operand) -> Operand:
        code = self._code
        self._watch(library.BEGIN_WARP)
        shared = code.cast("ptrtoint", _SCRATCH, I64)
        status = code.call(
            I64, warp_function.NAME, LAUNCH, self._place, self._frame(warp), CONTROL, REPORT, shared, warp, resume
        )
        with code.leaving_if(code.compare("eq", status, Status.TRAPPED), expected=False):
            code.jump(self._failed)
        return status

    def _run_in_rounds(self) -> None:
        """In each round every live warp runs to the next barrier. They must agree on which, and in which iteration."""
        code = self._code
        resume = code.variable(I64, 0)
        start = code.label("round")
        code.continue_at(start)
        code.store(constant(I64, 0), code.offset(self._place, SKIPPED * SLOT))
        agreed, witness = code.variable(I64, Status.EXITED), code.variable(I64, 0)
        agreed_iterations = code.variable(I64, 0)
        with code.counting(0, self._gang.warps) as warp:
            following = code.label("next")
            has_ended = code.compare("eq", code.load(I64, self._frame(warp)), 0)
            code.jump_if(code.binary("and", has_ended, code.compare("ne", code.get(resume), 0)), following)
            status = self._run_warp(warp, code.get(resume))
            code.jump_if(code.compare("eq", status, Status.EXITED), following)
            iterations = code.load(I64, code.offset(self._place, ITERATIONS * SLOT))
            is_in_step = code.binary(
                "or", code.compare("eq", iterations, code.get(agreed_iterations)), code.compare("sle", status, 0)
            )
            code.jump_if(code.binary("and", code.compare("eq", status, code.get(agreed)), is_in_step), following)
            with code.leaving_if(code.compare("ne", code.get(agreed), Status.EXITED), expected=False):
                others_wait = code.compare("sgt", code.get(agreed), 0)
                barrier = code.select(others_wait, code.get(agreed), status)
                absent = code.select(others_wait, warp, code.get(witness))
                self._report_absence(absent, barrier, code.load(I64, self._frame(absent)))
            code.set(agreed, status)
            code.set(agreed_iterations, iterations)
            code.set(witness, warp)
            code.continue_at(following)
        if self._threads_may_end:
            self._check_that_none_has_skipped(code.get(agreed))
        if self._full_barriers:
            self._check_that_none_has_ended(code.get(agreed))
        code.set(resume, code.get(agreed))
        with code.leaving_if(code.compare("sgt", code.get(agreed), 0)):
            self._watch(library.PASS_BARRIER)
            code.jump(start)

    def _check_that_none_has_skipped(self, barrier: Operand) -> None:
        code = self._code
        skipped, thread = (code.load(I64, code.offset(self._place, slot * SLOT)) for slot in (SKIPPED, SKIPPER))
        with code.leaving_if(code.compare("ult", code.binary("sub", barrier, 1), skipped), expected=False):
            write_report(code, {Report.TRAP: barrier, Report.THREAD: thread})
            code.jump(self._failed)

    def _check_that_none_has_ended(self, barrier: Operand) -> None:
        code, gang, trap, done = self._code, self._gang, constant(I64, 0), self._code.label("whole")
        for number, ended in self._full_barriers.items():
            trap = code.select(code.compare("eq", barrier, number), ended, trap)
        code.jump_if(code.compare("eq", trap, 0), done)
        with code.counting(0, gang.warps) as warp:
            rest = code.binary("sub", constant(I64, gang.threads), code.binary("mul", warp, gang.lanes))
            launched = code.binary(
                "sub", code.binary("shl", constant(I64, 1), code.intrinsic("umin", rest, gang.lanes)), 1
            )
            missing = code.binary("xor", launched, code.load(I64, self._frame(warp)))
            with code.leaving_if(code.compare("ne", missing, 0), expected=False):
                self._report_absence(warp, trap, missing)
        code.continue_at(done)

    def _report_absence(self, warp: Operand, barrier: Operand, lanes: Operand) -> None:
        code = self._code
        lane = code.intrinsic("cttz", lanes, constant(I1, False))
        thread = code.binary("add", code.binary("mul", warp, self._gang.lanes), lane)
        write_report(code, {Report.TRAP: barrier, Report.THREAD: thread})
        code.jump(self._failed)

    def _emit_failure(self, block: Operand, next_block: str) -> None:
        code = self._code
        code.place(self._failed)
        write_report(code, {Report.BLOCK: block})
        if self._is_watched:  # which hears of every block's fault, and not only of the first
            with code.leaving_if(code.binary("xor", must_stop(code, block), True)):
                host_calls.call(code, constant(I64, 0), block, constant(I64, 0), constant(I64, 0), REPORT)
                write_report(code, {Report.TRAP: 0})
                code.jump(next_block)
        code.value(I64, f"atomicrmw umin {code.offset(CONTROL, Control.STOP_FROM * SLOT)}, {block} monotonic")
        code.do("ret void")
