"""Finds how each pipe's panels are written and read, which decides its barriers' counts and its fences."""

from collections.abc import Sequence

from warpforth.backends.nvptx.block_tiles import tensor_maps
from warpforth.backends.nvptx.block_tiles.kernel import TiledKernel
from warpforth.backends.nvptx.block_tiles.panel_copies import defers_elements
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range
from warpforth.ir.attributes import PanelFill
from warpforth.ir.block_tiles import Panel, Pipe
from warpforth.ir.nodes import Node, Op, is_op, walk
from warpforth.ir.types import Pointer
from warpforth.ir.windows import window_of


class PipePlans:
    """Sorts a kernel's pipes into sets. A pipe is in one if that is true of any of its panels, on any path."""

    def __init__(self, body: Sequence[Node], kernel: TiledKernel) -> None:
        self.mapped: set[Pipe] = set()  # the copy engine writes it
        self.paired: set[Pipe] = set()  # and for both blocks of a cluster
        self.written_by_threads: set[Pipe] = set()
        self.copied_by_threads: set[Pipe] = set()  # with `cp.async`
        self.read_by_threads: set[Pipe] = set()  # and not only by `wgmma`
        self._kernel = kernel
        self._ranges = kernel.ranges_of(body)
        self._pipes = {panel: pipe for pipe in kernel.function.pipes for panel in pipe.panels}
        # In a cluster a sender that has ended stays until its stages are released, where a barrier would wait for it.
        may_block = kernel.function.threads_may_end and any(is_op(node, opcodes.BARRIER) for node in walk(body))
        self._can_pair = kernel.assumptions.has_even_grid and not may_block
        by_array = {kernel.shared.array_of(panel): pipe for panel, pipe in self._pipes.items()}
        for op in (node for node in walk(body) if isinstance(node, Op)):
            if op.opcode is opcodes.PANEL_FILL:
                self._add_fill(op)
            elif op.opcode is opcodes.PANEL_STORE:
                self.written_by_threads.add(self.pipe_of(op.attribute_as(Panel)))
            elif op.opcode is opcodes.PANEL_LOAD:
                self.read_by_threads.add(self.pipe_of(op.attribute_as(Panel)))
            elif not op.opcode.pure:  # such as the loads that a product has become
                arrays = (array for arg in op.args if isinstance(arg.type, Pointer) for array in arg.type.arrays)
                self.read_by_threads.update(by_array[array] for array in arrays if array in by_array)

    def pipe_of(self, panel: Panel) -> Pipe:
        return self._pipes[panel]

    def index_ranges(self, fill: Op) -> Sequence[Range]:
        return list(map(self._ranges.of, window_of(fill).indices))

    def is_mapped(self, fill: Op) -> bool:
        """Whether the copy engine is sure to make a `PANEL_FILL`."""
        return self._kernel.has_map(fill.attribute_as(PanelFill).array) and self._is_aligned(fill)

    def _is_aligned(self, fill: Op) -> bool:
        array = fill.attribute_as(PanelFill).array
        return self._kernel.has_aligned_rows(array) and tensor_maps.is_on_chunks(array, self.index_ranges(fill)[-1])

    def _add_fill(self, fill: Op) -> None:
        kernel, (panel, array, is_band) = self._kernel, fill.attribute_as(PanelFill)
        pipe = self.pipe_of(panel)
        if kernel.has_map(array):
            self.mapped.add(pipe)
            if panel.is_paired and self._can_pair and not is_band:
                self.paired.add(pipe)
        if not self.is_mapped(fill):
            self.written_by_threads.add(pipe)
            if defers_elements(array) or (kernel.has_aligned_rows(array) and not kernel.has_map(array)):
                self.copied_by_threads.add(pipe)
