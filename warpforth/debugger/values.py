"""Turns a recording's cells into the values of a step."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from warpforth.backends.cpu.abi.tracing import ARRAY_NUMBER_BITS
from warpforth.debugger.replays import TracedLaunch
from warpforth.debugger.steps import Call, Kind, Place, Point, Step, Value
from warpforth.dtypes import CELL_BYTES, to_f32, unsigned
from warpforth.ir.attributes import ProbedKind
from warpforth.ir.opcodes import bits_float
from warpforth.ir.types import Array, Precision
from warpforth.lowering.probes import Cell
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.findings import element_name, field_at

Held = tuple[int, int]  # by a slot: the number of its value's kind, or 0 if it has no value, and the bits
SlotReader = Callable[[int], Held]
ColumnReader = Callable[[int], Sequence[Held]]  # gives what a slot holds at each of several steps


def points_of(traced: TracedLaunch) -> list[Point]:
    points, own_file = list[Point](), traced.program.source.name
    for number, word in enumerate(traced.probes.words):
        caller, place = None if word.caller is None else points[word.caller], word.place
        place = place if place.file else Place(own_file, place.line, place.column, place.word)
        points.append(Point(number, place, word.definition, caller, caller.depth + 1 if caller else 0, word.is_end))
    return points


class StepReader:
    """`launch` is the one that was recorded."""

    def __init__(self, traced: TracedLaunch, launch: Launch) -> None:
        self._launch = launch
        self._probes, self._kinds = traced.probes, traced.layout.kinds
        self._precision = traced.inputs.analysis.header.precision

    def step(self, thread: int, number: int, point: Point, read: SlotReader) -> Step:
        stack, returns, calls = self._values(self.stack_cells(point), read), list[Value](), list[Call]()
        at: Point | None = point
        while at:
            word = self._probes.words[at.number]
            returns[:0] = self._values(word.returns, read)
            calls.append(Call(at, by_name(self._values(word.locals, read)), self._values(word.indices, read)))
            at = at.caller
        variables = by_name(self._values(self._probes.variables, read))
        return Step(thread, number, stack, tuple(returns), tuple(calls), variables)

    def stack_cells(self, point: Point) -> list[Cell]:
        """Those of the whole stack at a point, the deepest first."""
        cells, passed = list[Cell](), 0  # to the callee, which has them on its own stack
        at: Point | None = point
        while at:
            word = self._probes.words[at.number]
            cells[:0] = word.stack[: len(word.stack) - passed]
            at, passed = at.caller, word.passed
        return cells

    def local_cells(self, point: Point) -> Sequence[Cell]:
        return self._probes.words[point.number].locals

    def rows(self, cells: Sequence[Cell], steps: int, read: ColumnReader) -> list[tuple[Value, ...]]:
        """The values of some cells at each of several steps. A value that repeats is made only once."""
        columns: list[Iterable[Value | None]] = []
        for cell in cells:
            held = [(0, 0)] * steps if cell.slot is None else read(cell.slot)
            values = {each: self._shown(cell, each) for each in set(held)}
            columns.append(map(values.__getitem__, held))
        return [tuple(filter(None, row)) for row in zip(*columns, strict=True)] if cells else [()] * steps

    def _values(self, cells: Sequence[Cell], read: SlotReader) -> tuple[Value, ...]:
        if not cells:  # as most are
            return ()
        values = []
        for cell in cells:
            if value := self._shown(cell, (0, 0) if cell.slot is None else read(cell.slot)):
                values.append(value)
        return tuple(values)

    def _shown(self, cell: Cell, held: Held) -> Value | None:
        value = self._value(cell, held)
        return None if cell.is_absent_if_zero and value and _is_zero(value) else value

    def _value(self, cell: Cell, held: Held) -> Value | None:
        if isinstance(cell.known, Array):
            return self.address(cell.known, 0, 0, cell.name)
        if cell.slot is None:
            assert cell.known is not None
            if isinstance(cell.known, float):
                return float_value(cell.known, self._precision, cell.name)
            return integer_value(cell.known, cell.name, is_flag=cell.is_flag)
        number, bits = held
        if not number:
            return None
        kind = self._kinds[number - 1]
        match kind.noun:
            case Kind.INTEGER:
                return integer_value(bits, cell.name, is_flag=cell.is_flag)
            case Kind.FLOAT:
                return float_value(bits_float(bits), self._precision, cell.name)
            case Kind.ADDRESS:
                return self._recorded_address(kind, bits, cell.name)
        return Value(Kind(kind.noun), None, kind.description, cell.name)

    def _recorded_address(self, kind: ProbedKind, bits: int, name: str | None) -> Value:
        launch = self._launch
        if len(kind.arrays) == 1:
            array, offset = kind.arrays[0], bits
        elif kind.arrays:
            offset, number = divmod(bits, 1 << ARRAY_NUMBER_BITS)
            array = kind.arrays[number]
        else:
            for array in (param for param in launch.program.code.params if isinstance(param, Array)):
                if 0 <= (offset := bits - launch.address_of(array)) < launch.length_of(array) * array.dtype.size:
                    break
            else:
                return Value(Kind.ADDRESS, bits, f"{unsigned(bits):#x}", name)
        return self.address(array, offset - launch.origin_of(array) * array.dtype.size, kind.field_depth, name)

    def address(self, array: Array, offset: int, field_depth: int = 0, name: str | None = None) -> Value:
        """`offset` is in bytes, from the array's first element."""
        return Value(Kind.ADDRESS, offset, self._spelt(array, offset, field_depth), name, array.name)

    def _spelt(self, array: Array, offset: int, field_depth: int) -> str:
        launch, dtype = self._launch, array.dtype
        if array.is_data and array.size <= CELL_BYTES and not offset:
            return array.name
        position, rest = divmod(offset, dtype.size)
        shape = (0,) if array.shape == (None,) and not array.is_strided else launch.shape_of(array)
        element = launch.element_at(array, position + launch.origin_of(array))
        if element is None or 0 in shape[1:]:
            return f"{array.name}{offset:+} bytes"
        field = field_at(dtype, rest) if field_depth or rest else None
        if field and (leaf := dtype.leaf_at(rest)):
            field, rest = ".".join(field.split(".")[: field_depth or None]), rest - leaf.offset
        return element_name(array.name, shape, element, field) + (f"{rest:+} bytes" if rest else "")


class CellNoter(StepReader):
    """Reads a step, and notes where its values came from."""

    def __init__(self, traced: TracedLaunch, launch: Launch) -> None:
        super().__init__(traced, launch)
        self.noted: list[tuple[Cell, Value | None]] = []

    def _value(self, cell: Cell, held: Held) -> Value | None:
        self.noted.append((cell, value := super()._value(cell, held)))
        return value


def float_value(number: float, precision: Precision, name: str | None = None) -> Value:
    if precision.is_single:
        return Value(Kind.FLOAT, number := to_f32(number), str(np.float32(number)), name)
    return Value(Kind.FLOAT, number, repr(number), name)


def integer_value(number: int, name: str | None = None, *, is_flag: bool = False) -> Value:
    if is_flag and number in (-1, 0):
        return Value(Kind.FLAG, number, "true" if number else "false", name)
    return Value(Kind.INTEGER, number, str(number), name)


def _is_zero(value: Value) -> bool:
    return value.kind is not Kind.ADDRESS and value.number == 0


def by_name(values: Iterable[Value]) -> dict[str, Value]:
    return {value.name: value for value in values if value.name}
