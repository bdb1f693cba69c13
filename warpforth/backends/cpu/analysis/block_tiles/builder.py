"""Builds the loops and the addresses that block tiles are expanded into."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.analysis.block_tiles.layout import Series, TileLayout
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, OffsetKind
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Value
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Basic, Pointer
from warpforth.limits import WARP

Integer = Value | int


class TileBuilder(Rewriter):
    def __init__(self, layout: TileLayout) -> None:
        super().__init__()
        self.layout = layout
        self.role = BlockRole("", 0, 0)  # whose copy of the kernel is being rewritten

    def add(self, left: Integer, right: Integer) -> Value:
        return self.op(opcodes.ADD, left, right)

    def scaled(self, start: Integer, index: Integer, step: Integer) -> Value:
        """`start + index * step`."""
        return self.add(start, self.op(opcodes.MUL, index, step))

    def lane(self) -> Value:
        return self.op(opcodes.REGISTER, attribute=LANE)

    def warp(self) -> Value:
        return self.op(opcodes.REGISTER, attribute=WARP_ID)

    def warp_in_role(self) -> Value:
        return self.op(opcodes.AND, self.op(opcodes.SUB, self.warp(), self.role.warps.start), WARP - 1)

    def start_of(self, array: Array) -> Value:
        return self.op(opcodes.ADDRESS, attribute=array, type=Pointer(array.space, frozenset({array})))

    def element_at(self, start: Value, position: Value, size: int) -> Value:
        """The address of an element that is known to be within its array."""
        distance = self.op(opcodes.MUL, position, size)
        return self.op(opcodes.OFFSET, start, distance, attribute=OffsetKind.ELEMENT, type=start.type)

    def address(self, series: Series, index: Integer = 0) -> Value:
        """The address of one of a series, as an integer."""
        workspace = self.op(opcodes.ADDRESS_BITS, self.start_of(self.layout.workspaces[series.is_zeroed]))
        return self.add(workspace, self.scaled(series.start, index, series.size))

    @contextmanager
    def _inside(self, body: list[Node]) -> Iterator[None]:
        outer, self.body, site = self.body, body, self.site
        yield
        self.body, self.site = outer, site

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        block = Block()
        with self._inside(block.body):
            self.body.append(Branch(block, [], self.op(opcodes.NOT, condition), self.site))
            yield
            self.body.append(Branch(block, [], None, self.site))
        self.body.append(block)

    @contextmanager
    def counting(self, end: int, step: int = 1) -> Iterator[Value]:
        """The code inside runs for each index in `range(0, end, step)`, which is not empty."""
        if end <= step:
            yield Const(0)
            return
        block, index, site = Block(), Value(Basic.INT), self.site
        loop = Loop([index], [Const(0)], site, starts_below_limit=True)
        with self._inside(loop.body):
            yield index
            self.site = site
            self.body.append(Branch(block, [], self.op(opcodes.CROSSES_LIMIT, index, end, step), site))
            self.body.append(Branch(loop, [self.add(index, step)], None, site))
        block.body.append(loop)
        self.body.append(block)

    @contextmanager
    def across_lanes(self, end: int) -> Iterator[tuple[Value, Value]]:
        """The code inside runs for each index below `end`, a warp at a time. It gets lane 0's index, and its own."""
        with self.counting(end, WARP) as first:
            index = self.add(first, self.lane())
            if end % WARP:
                with self.when(self.op(opcodes.LT, index, end)):
                    yield first, index
            else:
                yield first, index
