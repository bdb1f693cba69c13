"""Stores a sum from each lane's registers straight to its window."""

import functools
import itertools
from collections.abc import Iterator

from warpforth import dtypes, limits
from warpforth.backends.nvptx.block_tiles.control import either, unless, when
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.sums import registers
from warpforth.backends.nvptx.block_tiles.sums.layouts import QUADS
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane, Registers
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import WideSum
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.types import Space
from warpforth.ir.windows import Window


class DirectStore:
    """Writes one `SUM_STORE`."""

    def __init__(self, build: Builder, lane: Lane, type: WideSum, sum: Registers, window: Window) -> None:
        self._build, self._lane, self._type, self._sum, self._window = build, lane.pinned(build), type, sum, window
        self._dtype, self._layout = window.array.dtype, lane.layout
        self._width = min(lane.layout.run, limits.WIDEST_ACCESS // self._dtype.size)  # of a vector

    def store(self) -> None:
        """Stores vectors if the window's columns are all inside and its runs are aligned."""
        if self._type.columns == 1:
            with unless(self._build, self._build.op(opcodes.NE, self._lane.place, 0)):
                self.singly()
        else:
            either(self._build, self._has_whole_vectors(), self._in_vectors, self.singly)

    def _has_whole_vectors(self) -> Value:
        build, window = self._build, self._window
        left, corner = window.indices[-1], self._address(*window.indices[-2:])
        misalignment = build.op(opcodes.AND, build.op(opcodes.ADDRESS_BITS, corner), self._width * self._dtype.size - 1)
        skew = build.op(opcodes.AND, window.strides[-2], self._width - 1)
        tests = [
            build.op(opcodes.GE, left, 0),
            build.op(opcodes.LE, left, build.op(opcodes.SUB, window.extents[-1], self._type.columns)),
            build.op(opcodes.EQ, window.strides[-1], 1),
            build.op(opcodes.EQ, build.op(opcodes.OR, misalignment, skew), 0),
        ]
        return functools.reduce(functools.partial(build.op, opcodes.BOOL_AND), tests)

    def _address(self, row: Value, column: Value) -> Value:
        build, window = self._build, self._window
        indices = (*window.indices[:-2], row, column)
        terms = [build.op(opcodes.MUL, *pair) for pair in zip(indices, window.strides, strict=True)]
        return self._advanced(window.start, functools.reduce(functools.partial(build.op, opcodes.ADD), terms))

    def _advanced(self, address: Value, elements: Value | int) -> Value:
        distance = self._build.op(opcodes.MUL, elements, self._dtype.size)
        return self._build.op(opcodes.OFFSET, address, distance, type=address.type)

    def _rows(self) -> Iterator[tuple[Value, Value, Registers]]:
        """For each of the lane's rows: whether it is inside, the address of its first element, and its elements."""
        build, window = self._build, self._window
        first = build.op(opcodes.ADD, window.indices[-2], self._lane.first_row(build))
        address, step = self._address(first, self._first_column()), build.op(opcodes.MUL, window.strides[-2], QUADS)
        for down in self._layout.downs:
            held = registers.of_row(self._sum, self._layout, down)
            numbers = [registers.number_in(build, each, self._type.dtype) for each in held]
            yield build.op(opcodes.ULT, build.op(opcodes.ADD, first, down), window.extents[-2]), address, numbers
            address = self._advanced(address, step)

    def _first_column(self) -> Value:
        return self._build.op(opcodes.ADD, self._window.indices[-1], self._lane.first_column(self._build))

    def _in_vectors(self) -> None:
        build, access = self._build, Access(self._dtype, Space.GLOBAL, self._width)
        for is_inside, first, numbers in self._rows():
            with when(build, is_inside):
                for n in range(0, len(numbers), self._width):
                    address = self._advanced(first, self._layout.acrosses[n])
                    build.op(opcodes.STORE, *numbers[n : n + self._width], address, attribute=access)

    def singly(self) -> None:
        """Stores each element that is inside. A predicate, unlike a branch, costs LLVM no basic block."""
        build, window, first_column = self._build, self._window, self._first_column()
        # How many of the sum's columns, counting from the lane's first, lie before each edge.
        start, end = (
            build.op(opcodes.MAX, build.op(opcodes.MIN, self._distance(first_column, edge), self._type.columns), 0)
            for edge in (0, window.extents[-1])
        )
        acrosses = self._layout.acrosses
        gaps = [0, *(right - left for left, right in itertools.pairwise(acrosses))]
        steps = {gap: build.op(opcodes.MUL, window.strides[-1], gap) for gap in dict.fromkeys(gaps)}
        for is_inside, address, numbers in self._rows():
            limit = build.op(opcodes.SELECT, is_inside, end, 0)
            for across, gap, number in zip(acrosses, gaps, numbers, strict=True):
                address = self._advanced(address, steps[gap])
                tests = build.op(opcodes.LE, start, across), build.op(opcodes.GT, limit, across)
                self._store_if(build.op(opcodes.BOOL_AND, *tests), address, number)

    def _distance(self, column: Value, edge: Value | int) -> Value:
        """From a column to an edge. A column far to the left is brought nearer, so that this cannot overflow."""
        build = self._build
        return build.op(opcodes.SUB, edge, build.op(opcodes.MAX, column, dtypes.CELL_MIN // 2))

    def _store_if(self, condition: Value, address: Value, number: Value) -> None:
        build, dtype = self._build, self._dtype
        store = f"@$0 st.global.b{8 * dtype.size} [$1], $2;"
        letter = "f" if dtype.is_float and dtype.size >= 4 else "l" if dtype.size == 8 else "r"
        if dtype == dtypes.F64:
            store = f"{{ .reg .f64 wide; cvt.f64.f32 wide, $2; {store.replace('$2', 'wide')} }}"
        elif dtype.is_float and dtype.size < 4:
            number = build.op(opcodes.PACK, number, 0.0, attribute=dtype)
        instruction(build, store, f"bl{letter}", condition, address, number)
