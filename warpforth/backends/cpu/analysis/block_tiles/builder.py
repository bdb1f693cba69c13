"""Builds the loops and the addresses that block tiles are expanded into."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from warpforth.backends.cpu.analysis.block_tiles.layout import Series, TileLayout
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, OffsetKind
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Value, integer_of
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Basic, Pointer
from warpforth.limits import WARP

Integer = Value | int


def _number(integer: Integer) -> int | None:
    return integer_of(integer) if isinstance(integer, Value) else integer


class TileBuilder(Rewriter):
    def __init__(self, layout: TileLayout) -> None:
        super().__init__()
        self.layout = layout
        self.role = BlockRole("", 0, 0)  # whose copy of the kernel is being rewritten

    def add(self, left: Integer, right: Integer) -> Value:
        for each, other in ((left, right), (right, left)):
            if isinstance(other, Value) and _number(each) == 0:
                return other
        return self.op(opcodes.ADD, left, right)

    def scaled(self, start: Integer, index: Integer, step: Integer) -> Value:
        """`start + index * step`."""
        return self.add(start, index if _number(step) == 1 else self.op(opcodes.MUL, index, step))

    def clamped(self, number: Value, most: int) -> Value:
        """The nearest number from 0 to `most`."""
        return self.op(opcodes.MAX, self.op(opcodes.MIN, number, most), 0)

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
    def counting(self, end: int) -> Iterator[Value]:
        """The code inside runs for each index below `end`, which is positive."""
        if end == 1:
            yield Const(0)
            return
        with self._loop(Const(0), end) as index:
            yield index

    @contextmanager
    def counting_between(self, start: Value, end: Value) -> Iterator[Value]:
        """The code inside runs for each index from `start` to below `end`, if there are any."""
        with self.when(self.op(opcodes.LT, start, end)), self._loop(start, end) as index:
            yield index

    @contextmanager
    def _loop(self, start: Value, end: Integer) -> Iterator[Value]:
        block, index, site = Block(), Value(Basic.INT), self.site
        loop = Loop([index], [start], site, stays_rolled=True, starts_below_limit=True)
        with self._inside(loop.body):
            yield index
            self.site = site
            self.body.append(Branch(block, [], self.op(opcodes.CROSSES_LIMIT, index, end, 1), site))
            self.body.append(Branch(loop, [self.add(index, 1)], None, site))
        block.body.append(loop)
        self.body.append(block)

    @contextmanager
    def each_run(self, rows: int, columns: int) -> Iterator[tuple[Value, Value, Value]]:
        """The code inside runs for each element of a matrix, with the lanes along a row.

        It gets the number of the run that the lanes have, and the element's row and column. It is one loop and not
        two, which takes less time to compile.
        """
        runs = -(-columns // WARP)  # in a row
        with self.counting(rows * runs) as number:
            if runs.bit_count() == 1:
                row, run = self.op(opcodes.SHR, number, runs.bit_length() - 1), self.op(opcodes.AND, number, runs - 1)
            else:
                row, run = self.op(opcodes.UDIV, number, runs), self.op(opcodes.UREM, number, runs)
            column = self.scaled(self.lane(), run, WARP)
            with self.below(column, columns) if columns % WARP else nullcontext():
                yield number, row, column

    def below(self, index: Value, end: int) -> AbstractContextManager[None]:
        return self.when(self.op(opcodes.LT, index, end))
