"""Where a block's panels, sums and records lie in its worker's scratch memory."""

from collections import Counter, defaultdict
from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends.cpu.abi.block_tiles import PackedRecord, PairRecord, PanelRecord, RoleRecord
from warpforth.backends.cpu.abi.table import CACHE_LINE, WORD, align
from warpforth.backends.cpu.analysis.block_tiles.live_sums import sums_live_after
from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, ROWS_OF_A_WARP, Packing
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.block_tiles import Panel, PanelView, Product, WideSum
from warpforth.ir.nodes import Function, Op, Value, walk
from warpforth.ir.types import Array, Space
from warpforth.limits import WARP

_MOST_BUFFERS = 63  # of one width, so that a cell has a bit for each


class Series(NamedTuple):
    """Things of `size` bytes that lie one after another, such as one for each stage."""

    is_zeroed: bool  # at the start of each block
    start: int
    size: int


class PackedPanel(NamedTuple):
    """A panel in the form that products read."""

    packing: Packing
    is_transposed: bool  # its lines are the panel's columns
    stages: Series  # each is a `PackedRecord`, and then the lines


class PanelLayout(NamedTuple):
    records: Series  # a `PanelRecord` for each stage
    packed: list[PackedPanel]
    elements: Array | None  # an ordinary shared array, for `PANEL@` and `PANEL!`
    has_loads: bool  # by `PANEL@`
    marks: Series | None  # a byte for each element, which `PANEL!` sets
    pair_record: Series | None


def sum_pitch(columns: int) -> int:
    """The bytes from one row of a sum to the next. Rows are padded to whole warps, so that no access needs a mask."""
    return ELEMENT_BYTES if columns == 1 else align(columns, WARP) * ELEMENT_BYTES


def width_of(sum: Value) -> int:
    assert isinstance(sum.type, WideSum)
    return sum.type.columns


class TileLayout:
    """A warp has a pool of buffers for the sums of each width, and a sum is the number of one."""

    def __init__(self, function: Function) -> None:
        self._sizes = {False: 0, True: 0}
        ops = [node for node in walk(function.body) if isinstance(node, Op)]
        self.roles = {role: self._allocate(RoleRecord.SIZE, is_zeroed=True) for role in function.roles}
        self.senders = {pipe: self._allocate(WORD, pipe.stages, is_zeroed=True) for pipe in function.pipes}
        accesses = {(op.opcode, op.attribute) for op in ops if isinstance(op.attribute, Panel)}
        orientations = _orientations(ops)
        self.panels = {
            panel: self._lay_out_panel(
                panel,
                pipe.stages,
                orientations[panel],
                has_loads=(opcodes.PANEL_LOAD, panel) in accesses,
                has_stores=(opcodes.PANEL_STORE, panel) in accesses,
            )
            for pipe in function.pipes
            for panel in pipe.panels
        }
        self.rivals = _rivals(function)
        self.pool_sizes = Counter[int]()
        for op, rivals in self.rivals.items():
            if len(rivals) >= _MOST_BUFFERS:
                raise TooLargeError(op.site, f"more than {_MOST_BUFFERS} sums of one shape are in use at once")
            self.pool_sizes[width_of(op)] = max(self.pool_sizes[width_of(op)], len(rivals) + 1)
        warps = function.roles[-1].warps.stop
        self.pools = {
            columns: self._allocate(sum_pitch(columns) * ROWS_OF_A_WARP, buffers * warps)
            for columns, buffers in self.pool_sizes.items()
        }
        # The spaces keep these names apart from the program's own.
        self.workspaces = {
            is_zeroed: Array(name, dtypes.U8, (self._sizes[is_zeroed],), Space.SHARED, is_scratch=True)._replace(
                is_zeroed=is_zeroed
            )
            for is_zeroed, name in ((False, "tile buffers"), (True, "tile records"))
        }

    def _allocate(self, size: int, count: int = 1, *, is_zeroed: bool = False) -> Series:
        start = self._sizes[is_zeroed]
        self._sizes[is_zeroed] = align(start + size * count, CACHE_LINE)
        return Series(is_zeroed, start, size)

    def _lay_out_panel(
        self, panel: Panel, stages: int, orientations: dict[bool, bool], *, has_loads: bool, has_stores: bool
    ) -> PanelLayout:
        packed = []
        for is_transposed, has_terms_in_lines in sorted(orientations.items()):
            lines, length = (panel.columns, panel.rows) if is_transposed else (panel.rows, panel.columns)
            pitch = length * ELEMENT_BYTES | CACHE_LINE  # an odd number of cache lines, so that it uses every set
            packing = Packing(panel.dtype, lines, length, pitch, has_terms_in_lines)
            memory = self._allocate(PackedRecord.SIZE + lines * pitch, stages)
            packed.append(PackedPanel(packing, is_transposed, memory))
        elements = Array(panel.name, panel.element, (stages, panel.rows, panel.columns), Space.SHARED)
        return PanelLayout(
            records=self._allocate(PanelRecord.SIZE, stages, is_zeroed=True),
            packed=packed,
            elements=elements if has_loads or has_stores else None,
            has_loads=has_loads,
            marks=self._allocate(panel.rows * panel.columns, stages, is_zeroed=True) if has_stores else None,
            pair_record=self._allocate(PairRecord.SIZE, is_zeroed=True) if panel.is_paired else None,
        )


def _orientations(ops: list[Op]) -> defaultdict[Panel, dict[bool, bool]]:
    """Whether each panel is packed transposed, or not, or both; and for each, whether the terms then lie in lines.

    A right operand needs its rows as lines, and a left one takes either.
    """
    found = defaultdict[Panel, dict[bool, bool]](dict)
    products = [op.attribute for op in ops if isinstance(op.attribute, Product)]
    for _, right in products:
        found[right.panel][right.is_transposed] = False
    for left, _ in products:
        if isinstance(left, PanelView) and not found[left.panel]:
            found[left.panel][False] = not left.is_transposed
    return found


def _rivals(function: Function) -> dict[Op, list[Value]]:
    """For each operation that makes a sum, the sums of its width whose buffers it may not write."""
    found = {}
    for op, live in sums_live_after(function.body).items():
        if op.opcode not in (opcodes.EACH, opcodes.ELEMENT, opcodes.SETTLE):
            if isinstance(op.attribute, Product) and isinstance(op.attribute.left, WideSum):
                live |= {op.args[-2]}  # which is read again after a part of the result is written
            found[op] = sorted((each for each in live if width_of(each) == width_of(op)), key=lambda each: each.serial)
    return found
