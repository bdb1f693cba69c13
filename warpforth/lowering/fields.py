"""Turns each address in a record's field into an offset from the record's own, and bounds each access by its field.

The typer takes a field for a small array of its own. Here such an address becomes a `_Place`, whose parts go along
branches and round loops side by side. So an access still knows its record, which a strided array must find by its
strides, and its distance into the field, which the CPU checks. No back end sees a field.
"""

import dataclasses
from collections.abc import Container, Iterator
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Axis, Member, OffsetKind, Part
from warpforth.ir.nodes import Const, Node, Op, Value, integer_of, opcodes_in
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.probes import probe_only
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Basic, Pointer

_ZERO = Const(0)
_NO_FIELD = Const(-1)


def resolve_fields(body: list[Node]) -> list[Node]:
    has_fields = opcodes.FIELD in opcodes_in(body)
    return _FieldResolver(probe_only(body)).rewrite(body) if has_fields else body


class _Place(NamedTuple):
    """An address that may be in a field, in new values."""

    record: Value  # the address of the outermost record, or of an element that is in none
    start: Value  # the bytes from there to the field
    offset: Value  # the bytes from the field's start
    field: Value  # its number, since paths from several may have met
    position: Value | None = None  # the offset in elements, if it is known to be a whole number of them


def _fields_of(value: Value) -> list[Array]:
    arrays = value.type.arrays if isinstance(value.type, Pointer) else ()
    return sorted((array for array in arrays if array.within), key=lambda array: (array.name, array.library))


def _in_whole_arrays(address: Value) -> Pointer:
    assert isinstance(address.type, Pointer)
    return Pointer(address.type.space, frozenset(array.whole for array in address.type.arrays))


class _FieldResolver(Rewriter):
    stage = Stage.TYPED

    def __init__(self, probe_only: Container[Op]) -> None:
        super().__init__()
        self._probe_only = probe_only  # which must not fault
        self._places: dict[Value, _Place] = {}  # by the old address
        self._numbers: dict[Array, int] = {}  # of the fields
        self._elements: dict[Value, list[Value]] = {}  # of each load

    def _number(self, field: Array) -> int:
        return self._numbers.setdefault(field, len(self._numbers))

    def _place(self, old: Value) -> _Place:
        return self._places[old] if _fields_of(old) else _Place(self.value(old), _ZERO, _ZERO, _NO_FIELD)

    def declare(self, old: Value) -> list[Value]:
        if not _fields_of(old):
            return super().declare(old)
        parts = [Value(_in_whole_arrays(old)), *(Value(Basic.INT) for _ in range(3))]
        self.forward(old, iter(parts))
        return parts

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return list(self._place(arg)[:4]) if _fields_of(bound) else super().supply(bound, arg)

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        if _fields_of(old):
            self._places[old] = _Place(next(supplied), next(supplied), next(supplied), next(supplied))
        else:
            super().forward(old, supplied)

    def rewrite_op(self, old: Op) -> Value:
        opcode = old.opcode
        if _fields_of(old):
            self._places[old] = self._new_place(old)
            return _ZERO  # which nothing uses
        if opcode is opcodes.PART and old.args[0] in self._elements:
            return self._elements[old.args[0]][old.attribute_as(Part).number]
        if opcode is opcodes.LEAVE_FIELD:
            return self._address(old.args[0], OffsetKind.IN_RECORD)
        if not any(map(_fields_of, old.args)):
            return super().rewrite_op(old)
        if opcode in opcodes.ACCESSES:
            return self._access(old)
        if opcode is opcodes.COPY_ASYNC:
            args = [self._reached(arg, 0, old.attribute_as(Access).width) for arg in old.args]
        else:
            args = [self._address(arg, None) for arg in old.args]
        return self.op(opcode, *args, attribute=old.attribute, type=old.type)

    def _new_place(self, old: Op) -> _Place:
        match old.opcode:
            case opcodes.FIELD:
                return self._field(old.args[0], old.attribute_as(Member), checks=old not in self._probe_only)
            case opcodes.OFFSET:
                place, distance = self._places[old.args[0]], self.value(old.args[1])
                elements = _in_elements(distance, _fields_of(old)[0].dtype.size)
                index = self._sum(place.position, elements) if place.position and elements else None
                return place._replace(offset=self._sum(place.offset, distance), position=index)
            case opcodes.SELECT:
                condition, (first, second) = self.value(old.args[0]), map(self._place, old.args[1:])
                record = self.op(old.opcode, condition, first.record, second.record, type=_in_whole_arrays(old))
                pairs = zip(first[1:4], second[1:4], strict=True)
                return _Place(record, *(self.op(old.opcode, condition, *pair) for pair in pairs))
        assert old.opcode is opcodes.BITS_ADDRESS  # which has lost its record, so only its array bounds it
        return _Place(self.op(old.opcode, self.value(old.args[0]), type=_in_whole_arrays(old)), _ZERO, _ZERO, _NO_FIELD)

    def _field(self, record: Value, member: Member, *, checks: bool) -> _Place:
        """The start of a field. A record that is itself in a field is checked against that here, as `X[]` would be."""
        assert isinstance(record.type, Pointer)
        place = self._place(record)
        number: Value | None = None
        offset = self._checked(record, 0, member.record.size) if checks else place.offset
        start = self._sum(self._sum(place.start, offset), member.field.offset)
        for array in sorted(record.type.arrays, key=lambda array: (array.name, array.library)):
            own = Const(self._number(array.field(member.field)))
            is_it = array.within and self.op(opcodes.EQ, place.field, self._number(array))
            number = self.op(opcodes.SELECT, is_it, own, number) if is_it and number else number or own
        assert number
        return _Place(place.record, start, _ZERO, number, _ZERO)

    def _access(self, old: Op) -> Value:
        """Accesses a field's elements one by one, since the record's layout need not align several."""
        access, stored = old.attribute_as(Access), list(map(self.value, old.args[:-1]))
        single = dataclasses.replace(access, elements=1)
        addresses = [self._reached(old.args[-1], n * single.width, single.width) for n in range(access.elements)]
        self._elements[old] = [
            self.op(old.opcode, *stored[n :: access.elements], address, attribute=single, type=old.type)
            for n, address in enumerate(addresses)
        ]
        return self._elements[old][0]

    def _address(self, old: Value, kind: OffsetKind | None) -> Value:
        """The plain form of any value, unchecked."""
        if not _fields_of(old):
            return self.value(old)
        record, start, offset, *_ = self._places[old]
        return self.op(opcodes.OFFSET, record, self._sum(start, offset), attribute=kind, type=record.type)

    def _reached(self, old: Value, further: int, width: int) -> Value:
        """The checked address of an access of `width` bytes, some bytes `further` on than `old`."""
        if not (fields := _fields_of(old)):
            return self.value(old)
        place = self._places[old]
        start = integer_of(place.start)
        is_element = place.position and width == fields[0].dtype.size and start is not None and not start % width
        distance = self._sum(place.start, self._checked(old, further, width))
        kind = OffsetKind.FIELD if is_element else OffsetKind.IN_RECORD
        return self.op(opcodes.OFFSET, place.record, distance, attribute=kind, type=place.record.type)

    def _checked(self, old: Value, further: int, width: int) -> Value:
        """Checks that `width` bytes, some bytes `further` on than `old`, are in its field, and returns their offset."""
        place, fields = self._place(old), _fields_of(old)
        offset = self._sum(place.offset, further)
        for field in fields:
            size, axis = field.dtype.size, Axis(field, 0)
            assert field.length
            if place.position and not further % size and width == size and len(fields) == 1:
                index = self.op(
                    opcodes.BOUNDED, self._sum(place.position, further // size), field.length, attribute=axis
                )
                return self.op(opcodes.MUL, index, size)
            is_it = self.op(opcodes.EQ, place.field, self._number(field))
            for byte in dict.fromkeys((0, width - 1 if width > field.dtype.alignment else 0)):
                index = self.op(opcodes.SELECT, is_it, self._floor_divided(self._sum(offset, byte), size), 0)
                self.op(opcodes.BOUNDED, index, field.length, attribute=axis)
        return offset

    def _floor_divided(self, offset: Value, size: int) -> Value:
        if size.bit_count() == 1:
            return self.op(opcodes.ASHR, offset, size.bit_length() - 1)
        rounding = self.op(opcodes.AND, self.op(opcodes.ASHR, offset, 63), size - 1)
        return self.op(opcodes.DIV, self.op(opcodes.SUB, offset, rounding), size)

    def _sum(self, left: Value, right: Value | int) -> Value:
        right = Const(right) if isinstance(right, int) else right
        if integer_of(left) == 0 or integer_of(right) == 0:
            return right if integer_of(left) == 0 else left
        return self.op(opcodes.ADD, left, right)


def _in_elements(distance: Value, size: int) -> Value | None:
    """A distance in bytes as a number of elements, if it is plainly that."""
    if (number := integer_of(distance)) is not None:
        return None if number % size else Const(number // size)
    if isinstance(distance, Op) and distance.opcode is opcodes.MUL and integer_of(distance.args[1]) == size:
        return distance.args[0]
    return None
