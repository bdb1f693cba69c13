"""Writes a warp's waits and arrivals at the slots of pipes."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.emit.calling import BLOCK, FRAME, ResidentBlock, Task, TaskState
from warpforth.backends.cpu.emit.probes import Probes
from warpforth.backends.cpu.emit.storage import Storage
from warpforth.backends.cpu.emit.suspensions import Suspensions
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.llvm.text import Code, Operand
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import Pipe, PipeEnd
from warpforth.ir.nodes import Op


class PipeLayout:
    """Numbers the slots at both ends of a kernel's pipes, and finds the arrays that have a word for each."""

    def __init__(self, pipes: Sequence[Pipe]) -> None:
        self.pipes = pipes
        self.slots = 0
        self._firsts: dict[tuple[str, bool], int] = {}
        for pipe in pipes:
            for is_sending in (True, False):
                self._firsts[pipe.name, is_sending] = self.slots
                self.slots += pipe.stages
        self.block_size = ResidentBlock.SIZE + 2 * self.slots * WORD
        self.task_size = Task.SIZE + self.slots * WORD

    def number(self, code: Code, end: PipeEnd, slot: Operand) -> Operand:
        return code.binary("add", slot, self._firsts[end.pipe.name, end.is_sending])

    def arrivals(self, code: Code, block: Operand) -> ArrayRef:
        """How many times a warp has arrived at each slot."""
        return ArrayRef(code, code.offset(block, ResidentBlock.SIZE))

    def last_sends(self, code: Code, block: Operand) -> ArrayRef:
        """For each sending slot, the trap to report if its latest stage is never received."""
        return ArrayRef(code, code.offset(block, ResidentBlock.SIZE + self.slots * WORD))

    def held(self, code: Code, task: Operand) -> ArrayRef:
        """For each slot that a warp holds, the trap to report if it still does at the end. It is 0 for the others."""
        return ArrayRef(code, code.offset(task, Task.SIZE))


def other_end(end: PipeEnd) -> PipeEnd:
    return PipeEnd(end.pipe, not end.is_sending)


class Pipes:
    """One worker runs all of a block's warps, so the counts of arrivals need no atomics."""

    def __init__(
        self, warp: Warp, storage: Storage, suspensions: Suspensions, layout: PipeLayout, probes: Probes | None
    ) -> None:
        self._warp = warp
        self._code = warp.code
        self._storage = storage
        self._suspensions = suspensions
        self._layout = layout
        self._probes = probes

    def emit(self, op: Op) -> None:
        """Writes a wait or an arrival, at which all 32 lanes are known to be."""
        end = op.attribute_as(PipeEnd)
        if op.opcode is opcodes.PIPE_WAIT:
            self._wait(op, end, self._operand(op, 0), self._operand(op, 1))
            self._hold(op, end, slot := self._operand(op, 0))  # which is read again, since the warp may have returned
            end = other_end(end)
        else:
            self._arrive(op, end, slot := self._operand(op, 0))
        if self._probes:
            self._probes.after_pipe(op, self._layout.number(self._code, end, slot))

    def _operand(self, op: Op, position: int) -> Operand:
        """A slot or a lap, on which the warp's lanes must agree."""
        if isinstance(form := self._storage.read(op.args[position]), Operand):
            return form
        code, warp = self._code, self._warp
        lanes = warp.vector(form)
        first = code.lane(lanes, 0)
        with warp.trap_if(code.compare("ne", lanes, warp.vector(first)), Trap(Cause.PIPE_WORD, op.site)):
            pass
        return first

    def _wait(self, wait: Op, end: PipeEnd, slot: Operand, lap: Operand) -> None:
        code, layout, task = self._code, self._layout, TableRef(self._code, FRAME)
        arrivals, awaited = layout.arrivals(code, BLOCK), layout.number(code, other_end(end), slot)
        laps = code.binary("add", lap, int(not end.is_sending))
        wanted = code.binary("mul", laps, len(other_end(end).role.warps))
        with code.when(code.compare("ult", arrivals[awaited], wanted)):
            task[Task.awaited], task[Task.wanted] = awaited, wanted
            task[Task.stage] = code.binary("add", code.binary("mul", lap, end.pipe.stages), slot)
            self._suspensions.suspend(Trap(Cause.DEADLOCK, wait.site, end), TaskState.AT_PIPE)

    def _hold(self, wait: Op, end: PipeEnd, slot: Operand) -> None:
        code, layout = self._code, self._layout
        trap = self._warp.traps.add(Trap(Cause.STAGE_KEPT, wait.site, end))
        layout.held(code, FRAME)[layout.number(code, end, slot)] = trap

    def _arrive(self, op: Op, end: PipeEnd, slot: Operand) -> None:
        code, warp, layout = self._code, self._warp, self._layout
        not_held = warp.traps.add(Trap(Cause.STAGE_NOT_HELD, op.site, end))
        with warp.trap_if(code.compare("uge", slot, end.pipe.stages), not_held):
            pass
        held, number = layout.held(code, FRAME), layout.number(code, end, slot)
        with warp.trap_if(code.compare("eq", held[number], 0), not_held):
            pass
        held[number] = 0
        layout.arrivals(code, BLOCK).add(number, 1)
        if end.is_sending:
            layout.last_sends(code, BLOCK)[number] = warp.traps.add(Trap(Cause.STAGE_UNRECEIVED, op.site, end))
