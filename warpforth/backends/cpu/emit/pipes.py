"""Writes a warp's waits and arrivals at the slots of pipes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.emit.calling import BLOCK, FRAME, ResidentBlock, Task
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import Code, Operand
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

    def __init__(self, warp: Warp, layout: PipeLayout) -> None:
        self._warp = warp
        self._code = warp.code
        self._layout = layout

    def scalar(self, op: Op, form: Form) -> Operand:
        """A slot or a lap, on which the warp's lanes must agree."""
        if isinstance(form, Operand):
            return form
        code, warp = self._code, self._warp
        lanes = warp.vector(form)
        first = code.lane(lanes, 0)
        with warp.trap_if(code.compare("ne", lanes, warp.vector(first)), Trap(Cause.PIPE_WORD, op.site)):
            pass
        return first

    @contextmanager
    def unless_ready(self, wait: Op, slot: Operand, lap: Operand) -> Iterator[None]:
        """The code inside runs if a stage is not ready, once the task's frame says what it waits for."""
        code, layout, end, task = self._code, self._layout, wait.attribute_as(PipeEnd), TableRef(self._code, FRAME)
        arrivals, awaited = layout.arrivals(code, BLOCK), layout.number(code, other_end(end), slot)
        laps = code.binary("add", lap, int(not end.is_sending))
        wanted = code.binary("mul", laps, len(other_end(end).role.warps))
        with code.when(code.compare("ult", arrivals[awaited], wanted)):
            task[Task.awaited], task[Task.wanted] = awaited, wanted
            task[Task.stage] = code.binary("add", code.binary("mul", lap, end.pipe.stages), slot)
            yield

    def hold(self, wait: Op, slot: Operand) -> None:
        code, layout, end = self._code, self._layout, wait.attribute_as(PipeEnd)
        trap = self._warp.traps.add(Trap(Cause.STAGE_KEPT, wait.site, end))
        layout.held(code, FRAME)[layout.number(code, end, slot)] = trap

    def arrive(self, op: Op, slot: Operand) -> None:
        code, warp, layout, end = self._code, self._warp, self._layout, op.attribute_as(PipeEnd)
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
