"""Which of a sum's elements each thread holds.

The four warps of a warpgroup divide its 64 rows of a sum. Those that have the same rows take 16 columns each in turn,
so that all of a warp's lie at the same place in the strips of a panel. A quad, which is four neighbouring lanes, has
one of every 8 of its warp's rows, and each of its lanes has a run of neighbouring columns in each group of four runs.
A lane's registers go through a run, then through its rows, and then through the groups. A column is one register for
each row, which all the lanes of the quad hold.

`wgmma` needs 16 whole rows in each warp, and so does whatever works along a row. Every warp then reads all of a
product's right operand. A role that has no such need gives its warps squarer parts, which take fewer loads.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from warpforth import dtypes
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BlockRole, Product, WideSum
from warpforth.ir.nodes import Node, Op, walk

QUAD = 4  # lanes
QUADS = 8  # in a warp
BAND = 16  # rows or columns, of which each warp has a whole number
WIDEST_RUN = 4  # of f32, in one access


class Layout(NamedTuple):
    """That of the sums of one width in one role. By default it is `wgmma`'s."""

    columns: int
    abreast: int = 1  # the warps that share each row, which is also the bands of rows that each has
    run: int = 2

    @property
    def warp_rows(self) -> int:
        return BAND * self.abreast

    @property
    def bands(self) -> range:
        """How far each of a warp's bands of columns starts from its first."""
        return range(0, self.columns, BAND * self.abreast)

    @property
    def group_columns(self) -> int:
        return QUAD * self.run

    @property
    def downs(self) -> range:
        """How far each of a lane's rows lies from its first."""
        return range(0, self.warp_rows, QUADS)

    @property
    def groups(self) -> list[int]:
        """How far each of a lane's runs starts from its first."""
        return [band + n for band in self.bands for n in range(0, min(BAND, self.columns), self.group_columns)]

    @property
    def acrosses(self) -> list[int]:
        """How far each of a lane's columns lies from its first."""
        return [group + n for group in self.groups for n in range(min(self.run, self.columns))]

    @property
    def group_registers(self) -> int:
        return len(self.downs) * min(self.run, self.columns)

    @property
    def period(self) -> int:
        """The columns after which a lane's places repeat."""
        return self.group_columns if self.abreast == 1 else self.bands.step

    def register(self, down: int, across: int) -> int:
        """The number of the register whose element lies so far from the lane's first."""
        band, in_band = divmod(across, self.bands.step)
        group, within = divmod(band * BAND + in_band, self.group_columns)
        return group * self.group_registers + down // QUADS * min(self.run, self.columns) + within

    @property
    def places(self) -> list[tuple[int, int]]:
        """How far down and across each register's element lies."""
        places = ((down, across) for down in self.downs for across in self.acrosses)
        return sorted(places, key=lambda place: self.register(*place))


def choose_layouts(body: Sequence[Node], is_asynchronous: Callable[[Op], bool]) -> dict[BlockRole, dict[Op, Layout]]:
    """By role, the layout of each sum that an operation makes or stores. `is_asynchronous` tells a `wgmma`."""
    sums: dict[BlockRole, dict[Op, WideSum]] = defaultdict(dict)
    for op in (node for node in walk(body) if isinstance(node, Op)):
        if op.opcode is opcodes.ROLE_START:
            role = op.attribute_as(BlockRole)
        elif isinstance(type := op.args[0].type if op.opcode is opcodes.SUM_STORE else op.type, WideSum):
            sums[role][op] = type
    layouts = {}
    for role, types in sums.items():
        products = {op: op.attribute for op in types if isinstance(op.attribute, Product)}
        works_along_rows = any(type.columns == 1 or op.opcode is opcodes.SUM_ROUND for op, type in types.items())
        needs_rows = works_along_rows or not products or any(map(is_asynchronous, products))
        are_fmas = all(product.right.panel.dtype == dtypes.F32 for product in products.values())
        # Longer runs take wider loads, but in a transposed panel their rows would share banks.
        run = WIDEST_RUN if are_fmas and not any(product.right.is_transposed for product in products.values()) else 2
        layouts[role] = {
            op: Layout(type.columns) if needs_rows else _squarest(type.columns, run, are_fmas)
            for op, type in types.items()
        }
    return layouts


def _squarest(columns: int, run: int, are_fmas: bool) -> Layout:
    """For tensor cores the warp's part should be square, and for FMAs the lane's."""

    def loads(layout: Layout) -> int:
        return len(layout.downs) + len(layout.acrosses) if are_fmas else layout.abreast + len(layout.bands)

    return min((Layout(columns, n, run) for n in (1, 2, 4) if columns % (n * BAND) == 0), key=loads)
