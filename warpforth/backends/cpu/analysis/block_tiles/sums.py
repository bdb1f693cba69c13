"""Expands the operations on sums. A warp holds 16 rows of each in a buffer, whose number stands for the sum.

A result takes its operand's buffer if no live sum has that, and otherwise the first that is free. Where paths meet only
numbers are passed, so no sum is ever copied.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends.cpu.analysis.block_tiles import opcodes as own
from warpforth.backends.cpu.analysis.block_tiles.builder import TileBuilder
from warpforth.backends.cpu.analysis.block_tiles.layout import PackedPanel, sum_pitch, width_of
from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, ROWS_OF_A_WARP
from warpforth.backends.cpu.analysis.block_tiles.windows import matrix_of
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import PanelView, Product, WideSum
from warpforth.ir.nodes import Const, Loop, Node, Op, Value, walk
from warpforth.ir.types import value_type
from warpforth.limits import WARP


class _Place(NamedTuple):
    """The elements that a warp's lanes have, in a loop over a sum."""

    columns: int  # of that sum
    row: Value  # among the warp's
    column: Value
    offset: Value  # of lane 0's element, in a buffer


def _dtype_of(sum: Value) -> DType:
    assert isinstance(sum.type, WideSum)
    return sum.type.dtype


def _run_of(sum: Value) -> own.Run:
    return own.Run(_dtype_of(sum), ROWS_OF_A_WARP if width_of(sum) == 1 else WARP)


def _has_effects(region: list[Node]) -> bool:
    """Whether code may access memory, fault or take long."""
    return any(
        isinstance(node, Loop)
        or (isinstance(node, Op) and not node.opcode.pure and node.opcode not in opcodes.OF_AN_ELEMENT)
        for node in walk(region)
    )


class Sums:
    """Each method takes an operation of the old graph, and returns its new value."""

    def __init__(self, build: TileBuilder) -> None:
        self._build = build
        self._layout = build.layout
        self._place: _Place

    def fill(self, old: Op) -> Value:
        return self._map(old, [], old.args[0])

    def round(self, old: Op) -> Value:
        if _dtype_of(old) == dtypes.F32:
            return self._build.value(old.args[0])
        element = Op(opcodes.ELEMENT, old.args, value_type(dtypes.F32), None, old.site)
        return self._map(old, [element], element, old.args[0])

    def each(self, end: Op, region: list[Node]) -> Value:
        """`region` is what lies between an `EACH` and its `end`."""
        sum, element = end.args[:2]
        is_own_element = isinstance(element, Op) and element.opcode is opcodes.ELEMENT and element.args[0] is sum
        if is_own_element and len(region) == 1 and region[0] is element:
            return self._build.value(sum)
        return self._map(end, region, element, sum)

    def element(self, old: Op) -> Value:
        build, place, sum = self._build, self._place, old.args[0]
        type = value_type(_dtype_of(sum))
        if width_of(sum) == place.columns:
            address = build.add(self._buffer(sum), place.offset)
            return build.op(own.SUM_VECTOR_LOAD, address, attribute=_run_of(sum), type=type)
        address = build.scaled(self._buffer(sum), place.row, ELEMENT_BYTES)
        return build.op(own.SUM_SCALAR_LOAD, address, attribute=_dtype_of(sum), type=type)

    def this_row(self, _old: Op) -> Value:
        return self._build.add(self._first_row(), self._place.row)

    def this_column(self, _old: Op) -> Value:
        return self._place.column

    def store(self, old: Op) -> Value:
        """Visits only the rows and runs that start before the matrix's ends. Those that lie inside it need no mask."""
        build, matrix, columns = self._build, matrix_of(self._build, old), width_of(old.args[0])

        def store_inside() -> None:
            with matrix.element_if_inside(build, self.this_row(old), self._place.column) as address:
                build.op(opcodes.STORE, self.element(old), address, attribute=Access(matrix.dtype))

        if columns == 1:
            with self._each_place(columns):
                store_inside()
            return Const(0)
        (top, left), (height, width) = matrix.corner, matrix.extents
        rows = build.clamped(build.op(opcodes.SUB, height, build.add(top, self._first_row())), ROWS_OF_A_WARP)
        inside = build.clamped(build.op(opcodes.SUB, width, left), columns)
        starts_inside = build.op(opcodes.BOOL_AND, build.op(opcodes.GE, top, 0), build.op(opcodes.GE, left, 0))
        starts_inside = build.op(opcodes.BOOL_AND, starts_inside, build.op(opcodes.LT, top, height))
        whole_runs = build.op(opcodes.SELECT, starts_inside, build.op(opcodes.UDIV, inside, WARP), 0)
        runs = build.op(opcodes.UDIV, build.add(inside, WARP - 1), WARP)

        def move_to(row: Value, run: Value) -> Value:
            offset = build.scaled(build.op(opcodes.MUL, row, sum_pitch(columns)), run, WARP * ELEMENT_BYTES)
            self._place = _Place(columns, row, build.scaled(build.lane(), run, WARP), offset)
            return self._place.column

        with build.counting_between(Const(0), rows) as row:
            with build.counting_between(Const(0), whole_runs) as run:
                column = move_to(row, run)
                address = matrix.element(build, self.this_row(old), column)
                build.op(opcodes.STORE, self.element(old), address, attribute=Access(matrix.dtype))
            with build.counting_between(whole_runs, runs) as run:
                column = move_to(row, run)
                with build.below(column, columns) if columns % WARP else nullcontext():
                    store_inside()
        return Const(0)

    def reduce(self, old: Op) -> Value:
        build, (sum,) = self._build, old.args
        if (columns := width_of(sum)) == 1:
            element = Op(opcodes.ELEMENT, old.args, value_type(_dtype_of(sum)), None, old.site)
            return self._map(old, [element], element, sum)
        reducer = own.Reducer.MAX if old.opcode is opcodes.ROW_MAX else own.Reducer.SUM
        reduction = own.Reduction(reducer, columns, sum_pitch(columns), not _dtype_of(sum).is_float)
        build.op(own.REDUCE_ROWS, self._new_buffer(old), self._buffer(sum), attribute=reduction)
        return build.value(old)

    def multiply(self, old: Op) -> Value:
        build, (left, right) = self._build, old.attribute_as(Product)
        *added, left_value, right_value = old.args
        first_row: Value = Const(0)
        if isinstance(left, WideSum):
            left_start = self._buffer(left_value)
            packing = own.Packing(dtypes.F32, ROWS_OF_A_WARP, left.columns, sum_pitch(left.columns), True)
        else:
            packed, first_row = self._packed(left), self._first_row()
            left_start = build.address(packed.stages, build.value(left_value))
            packing = packed.packing._replace(has_terms_in_lines=packed.is_transposed == left.is_transposed)
        packed = self._packed(right)
        multiplication = own.Multiplication(
            left=packing,
            right=packed.packing,
            sum_pitch=sum_pitch(packed.packing.length),
            is_left_a_sum=isinstance(left, WideSum),
            adds=bool(added),
            is_integer=not _dtype_of(old).is_float,
        )
        result, right_start = self._new_buffer(old, *added), build.address(packed.stages, build.value(right_value))
        addend = self._buffer(*added) if added else result
        build.op(own.PRODUCT, result, addend, left_start, right_start, first_row, attribute=multiplication)
        return build.value(old)

    def _packed(self, view: PanelView) -> PackedPanel:
        """The copy of a panel whose lines are the view's rows, if there is one."""
        return min(self._layout.panels[view.panel].packed, key=lambda each: each.is_transposed != view.is_transposed)

    def _first_row(self) -> Value:
        return self._build.op(opcodes.MUL, self._build.warp_in_role(), ROWS_OF_A_WARP)

    def _map(self, old: Op, region: list[Node], element: Value, *replaced: Value) -> Value:
        """Makes a sum of the `element` that a region of the old graph computes."""
        build, result = self._build, self._new_buffer(old, *replaced)
        with self._each_place(width_of(old), has_effects=_has_effects(region)) as place:
            build.copy(region)
            address = build.add(result, place.offset)
            build.op(own.SUM_VECTOR_STORE, build.value(element), address, attribute=_run_of(old))
        return build.value(old)

    @contextmanager
    def _each_place(self, columns: int, *, has_effects: bool = True) -> Iterator[_Place]:
        """The code inside runs for the warp's elements of a sum. The lanes lie along a row, or else down a column.

        A column has too few rows for all the lanes. The rest need no mask, unless the code has effects.
        """
        build = self._build
        if columns == 1:
            self._place = _Place(columns, build.lane(), Const(0), Const(0))
            with build.below(self._place.row, ROWS_OF_A_WARP) if has_effects else nullcontext():
                yield self._place
        else:
            with build.each_run(ROWS_OF_A_WARP, columns) as (run, row, column):
                self._place = _Place(columns, row, column, build.op(opcodes.MUL, run, WARP * ELEMENT_BYTES))
                yield self._place

    def _buffer(self, sum: Value) -> Value:
        """The address of the warp's rows of a sum."""
        build, columns = self._build, width_of(sum)
        number = build.scaled(build.value(sum), build.warp(), self._layout.pool_sizes[columns])
        return build.address(self._layout.pools[columns], number)

    def _new_buffer(self, old: Op, replaced: Value | None = None) -> Value:
        """Chooses the buffer of an operation's result, and returns its address."""
        build = self._build
        if replaced and not self._layout.rivals[old]:
            build.values[old] = build.value(replaced)
            return self._buffer(old)
        busy: Value = Const(0)
        for rival in self._layout.rivals[old]:
            busy = build.op(opcodes.OR, busy, build.op(opcodes.SHL, 1, build.value(rival)))
        lowest_run = build.op(opcodes.AND, busy, build.op(opcodes.XOR, build.add(busy, 1), -1))
        number = build.op(opcodes.POPCOUNT, lowest_run)
        if replaced:
            bit = build.op(opcodes.AND, build.op(opcodes.SHR, busy, build.value(replaced)), 1)
            number = build.op(opcodes.SELECT, build.op(opcodes.EQ, bit, 0), build.value(replaced), number)
        build.values[old] = number
        return self._buffer(old)
