"""The part of a worker's scratch memory that holds one resident block."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.table import CACHE_LINE, align
from warpforth.backends.cpu.emit.calling import ResidentBlock
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.llvm.text import Code, Operand


class SlotLayout:
    """A slot has the block's shared and private arrays, its `ResidentBlock`, and then a frame for each task."""

    def __init__(self, warp: WarpFunction) -> None:
        self.block_start = warp.memory_layout.size
        self.frames_start = self.block_start + align(warp.pipe_layout.block_size, CACHE_LINE)
        self.frame_size = align(warp.frame_size, CACHE_LINE)
        most_tasks = warp.layout.threads if warp.waits.splits_warps else warp.layout.warps
        self.size = self.frames_start + most_tasks * self.frame_size


class Slot:
    """One slot, as generated code reaches it."""

    def __init__(self, code: Code, layout: SlotLayout, scratch: Operand, number: Operand) -> None:
        self._code = code
        self._layout = layout
        self.number = number
        self.address = code.offset(scratch, code.binary("mul", number, layout.size))
        self.block = TableRef(code, code.offset(self.address, layout.block_start))

    def task(self, index: Operand) -> TableRef:
        code, layout = self._code, self._layout
        start = code.binary("add", code.binary("mul", index, layout.frame_size), layout.frames_start)
        return TableRef(code, code.offset(self.address, start))

    @contextmanager
    def each_task(self) -> Iterator[TableRef]:
        """The code inside runs for each task, and must not add or remove any."""
        with self._code.counting(0, self.block[ResidentBlock.tasks]) as index:
            yield self.task(index)

    def copy_task(self, source: TableRef, target: TableRef) -> None:
        self._code.copy(source.address, target.address, self._layout.frame_size)
