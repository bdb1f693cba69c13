"""What the passes that expand one kernel's block tiles share."""

from collections.abc import Callable, Sequence

from warpforth.backends.llvm import shared_memory
from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.block_tiles import tensor_maps
from warpforth.backends.nvptx.block_tiles.shared_layout import SharedLayout
from warpforth.backends.nvptx.block_tiles.traps import Traps
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import PanelFill
from warpforth.ir.block_tiles import BlockRole, starting_registers
from warpforth.ir.nodes import Function, Node, Op, walk
from warpforth.ir.types import Array
from warpforth.target import Feature, Target

PAIR = 2  # the blocks in a cluster
_BESIDE_SMALL_SUMS = 56  # registers, which are enough for `mma.sync`'s operands and all else


class TiledKernel:
    """A kernel that has roles, on its way to one target. `ranges_of` analyses a graph under the assumptions."""

    def __init__(
        self,
        function: Function,
        target: Target,
        assumptions: Assumptions,
        ranges_of: Callable[[Sequence[Node]], Ranges],
    ) -> None:
        self.function = function
        self.target = target
        self.assumptions = assumptions
        self.ranges_of = ranges_of
        self.has_warpgroups = Feature.WARPGROUPS in target.features
        self.shared = SharedLayout(function, target)
        self.starting_registers = starting_registers(function.roles)
        self.private = list(function.private)
        attributes = (node.attribute for node in walk(function.body) if isinstance(node, Op))
        fills = (each for each in attributes if isinstance(each, PanelFill))
        self._widened = {fill.array for fill in fills if fill.array.dtype != fill.panel.element}
        self.traps = Traps(architectures.parse(target.architecture))
        self.has_clusters = False  # the pass on pipes decides this
        # The most registers that each role's sums take at once, in a thread. The pass on sums fills this in.
        self.sum_registers: dict[BlockRole, int] = {}

    @property
    def resident_blocks(self) -> int:
        """The blocks for which ptxas must leave registers. Around `mma.sync` it takes all that it may."""
        sums = max(self.sum_registers.values(), default=0)
        if self.has_warpgroups or not 0 < sums <= self.starting_registers // 2 - _BESIDE_SMALL_SUMS:
            return 1
        return 2 if 2 * shared_memory.lay_out(self.shared.arrays).size < self.target.limits.shared_bytes else 1

    def has_aligned_rows(self, array: Array) -> bool:
        """Whether each of the array's rows is contiguous and starts on 16 bytes, and no load widens them."""
        return array.name in self.assumptions.aligned_rows and array not in self._widened

    def has_map(self, array: Array) -> bool:
        """Whether the copy engine can load and store the array's windows."""
        return self.has_warpgroups and self.has_aligned_rows(array) and tensor_maps.has_map(array)
