"""Makes the addresses into strided arrays follow their strides.

The typer writes such an address as a row and an offset in it, as if the row were contiguous. Arithmetic moves along
that row, and each access then checks its column and multiplies it by the last stride. Whatever cannot be followed so
makes the kernel need a plainer layout, which every launch checks.
"""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.diagnostics.sites import describe_site
from warpforth.ir import opcodes, windows
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import Access, Axis, Bound, OffsetKind, Part
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Function, Node, Op, Value, integer_of, is_op, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.probes import probe_only
from warpforth.ir.stages import Stage
from warpforth.ir.strides import Layout, StrideUse, layout_params
from warpforth.ir.types import Array, Basic, Pointer, Scalar, ScalarKind


def row_address(build: Builder, start: Value, array: Array, indices: Sequence[Value]) -> Value:
    """The address of a strided array's row, given a checked index for each dimension but the last."""
    position: Value = Const(0)
    for number, (index, stride) in enumerate(zip(indices, array.strides, strict=False)):
        step = build.op(opcodes.PARAM, attribute=stride, type=Basic.INT)
        term = build.op(opcodes.MUL, index, step, attribute=Bound.STRIDED_POSITION)
        position = build.op(opcodes.ADD, position, term, attribute=Bound.STRIDED_POSITION) if number else term
    offset = build.op(opcodes.MUL, position, array.dtype.size)
    return build.op(opcodes.OFFSET, start, offset, attribute=OffsetKind.ROW, type=start.type)


def follow_strides(
    body: list[Node], params: Sequence[Scalar | Array], unit_strides: Collection[str]
) -> tuple[list[Node], dict[str, StrideUse]]:
    """Rewrites a typed body, and says what it needs of each strided array.

    `unit_strides` names the arrays whose last stride is 1, and whose rows are aligned for wide accesses.
    """
    names = [param.name for param in params if isinstance(param, Array) and param.is_strided]
    if not names:
        return body, {}
    uses = {name: StrideUse(Layout.UNIT_LAST_STRIDE if name in unit_strides else Layout.ANY) for name in names}
    return _Follower(body, uses, unit_strides).rewrite(body), uses


def without_bounds(function: Function) -> Function:
    """The kernel for a target that checks no bounds, and so is not given the hidden scalars that only checks read."""
    kept = set(layout_params(function.params, checks_bounds=False))
    dropped = set(layout_params(function.params, checks_bounds=True)) - kept
    if not dropped:
        return function
    params = tuple(param for param in function.params if param not in dropped)
    has_extents = any(each.kind is ScalarKind.EXTENT for each in dropped)
    body = _ExtentRemover(dropped).rewrite(function.body) if has_extents else function.body
    return dataclasses.replace(function, params=params, body=body)


class _ExtentRemover(Rewriter):
    stage = Stage.TYPED

    def __init__(self, dropped: Collection[Scalar]) -> None:
        super().__init__()
        self._dropped = dropped

    def rewrite_op(self, old: Op) -> Value:
        is_dropped = old.opcode is opcodes.PARAM and old.attribute in self._dropped
        return Const(limits.DIMENSION) if is_dropped else super().rewrite_op(old)


class _Place(NamedTuple):
    """Where an address points in a strided array, in new values."""

    array: Array
    row: Value  # in elements from the array's first
    column: Value
    is_checked: bool = False  # the column is within the last dimension


def _strided_arrays(value: Value) -> list[Array]:
    return [array for array in value.type.arrays if array.is_strided] if isinstance(value.type, Pointer) else []


class _Follower(Rewriter):
    stage = Stage.TYPED

    def __init__(self, body: Sequence[Node], uses: dict[str, StrideUse], unit_strides: Collection[str]) -> None:
        super().__init__()
        self._uses = uses
        self._unit_strides = unit_strides
        self._ranges = Ranges(body)
        self._probe_only = probe_only(body)  # which must not fault
        self._places: dict[Value, _Place] = {}  # by the old address
        self._elements: dict[Value, list[Value]] = {}  # of each wide load that has been divided
        self._printing = {id(node.site) for node in walk(body) if isinstance(node, Op) and is_op(node, opcodes.PRINT)}

    def rewrite_op(self, old: Op) -> Value:
        opcode = old.opcode
        if opcode is opcodes.PART and old.args[0] in self._elements:
            return self._elements[old.args[0]][old.attribute_as(Part).number]
        if opcode is opcodes.ADDRESS and (array := old.attribute_as(Array)).is_strided and len(array.shape) == 1:
            self._places[old] = _Place(array, Const(0), Const(0))
        addresses = [arg for arg in old.args if _strided_arrays(arg)]
        if not addresses or id(old.site) in self._printing or opcode in (opcodes.PROBE, opcodes.PREFETCH):
            return super().rewrite_op(old)
        if opcode is opcodes.OFFSET:
            return self._offset(old)
        if opcode is opcodes.PANEL_FILL or opcode is opcodes.SUM_STORE:
            return self._window(old)
        if opcode in opcodes.ACCESSES or opcode is opcodes.COPY_ASYNC:
            return self._access(old, addresses[0])
        for address in addresses:
            if opcode is opcodes.SELECT:
                self._forget_row(address)
            else:
                self._require(address, Layout.CONTIGUOUS)
        return super().rewrite_op(old)

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        self._forget_row(arg)
        return super().supply(bound, arg)

    def _window(self, old: Op) -> Value:
        """A window has all its array's strides, and the last of them may be known."""
        array, args = windows.array_of(old), list(map(self.value, old.args))
        if array.name in self._unit_strides:
            args[-1] = Const(1)
        return self.op(old.opcode, *args, attribute=old.attribute)

    def _forget_row(self, address: Value) -> None:
        """Notes that an address meets others, after which no access can tell whether it has left its row."""
        if (place := self._places.get(address)) and not place.is_checked and len(place.array.shape) > 1:
            self._require(address, Layout.CONTIGUOUS)

    def _require(self, address: Value, layout: Layout) -> None:
        for array in _strided_arrays(address):
            if layout > (use := self._uses[array.name]).layout:
                reason = f"{describe_site(self.site)} on line {self.site.own.line}"
                self._uses[array.name] = use._replace(layout=layout, reason=reason)

    def _offset(self, old: Op) -> Value:
        address, distance = old.args
        assert isinstance(address.type, Pointer)
        place = self._places.get(address)
        if old.attribute in (OffsetKind.FIELD, OffsetKind.IN_RECORD):  # the strides end at the record
            unchecked = place if place and not place.is_checked and old not in self._probe_only else None
            record = self._address(self._checked(unchecked)) if unchecked else self.value(address)
            return self.op(opcodes.OFFSET, record, self.value(distance), attribute=old.attribute, type=old.type)
        array, *others = address.type.arrays
        elements = None if others else self._in_elements(distance, array.dtype.size)
        if elements and old.attribute is OffsetKind.ROW:
            self._places[old] = _Place(array, elements, Const(0))
            return self.op(opcodes.OFFSET, *map(self.value, old.args), type=old.type)
        if elements and place:
            column = elements if integer_of(place.column) == 0 else self.op(opcodes.ADD, place.column, elements)
            place = self._places[old] = _Place(array, place.row, column, old.attribute is OffsetKind.ELEMENT)
            return self._address(place)
        if elements and len(array.shape) == 1:  # its only row is the whole array, against which the CPU checks
            offset = self.op(opcodes.MUL, self._along_row(array, elements, None), array.dtype.size)
            return self.op(opcodes.OFFSET, self.value(address), offset, type=old.type)
        self._require(address, Layout.CONTIGUOUS)
        return super().rewrite_op(old)

    def _in_elements(self, distance: Value, size: int) -> Value | None:
        """A distance in bytes as a new value that counts elements, or None if it may not be a whole number of them."""
        if isinstance(distance, Op) and distance.opcode is opcodes.MUL and integer_of(distance.args[1]) == size:
            return self.value(distance.args[0])
        if (number := integer_of(distance)) is not None:
            return None if number % size else Const(number // size)
        shift = size.bit_length() - 1
        if size != 1 << shift or self._ranges.of(distance).zeros < shift:
            return None
        return self.op(opcodes.ASHR, self.value(distance), shift) if shift else self.value(distance)

    def _along_row(self, array: Array, columns: Value, bound: Bound | None) -> Value:
        if array.name in self._unit_strides:
            return columns
        stride = self.op(opcodes.PARAM, attribute=array.strides[-1], type=Basic.INT)
        return self.op(opcodes.MUL, columns, stride, attribute=bound)

    def _address(self, place: _Place) -> Value:
        array = place.array
        bound, kind = (Bound.STRIDED_POSITION, OffsetKind.ELEMENT) if place.is_checked else (None, None)
        position = self._along_row(array, place.column, bound)
        if integer_of(place.row) != 0:
            position = self.op(opcodes.ADD, place.row, position, attribute=bound)
        start = self.op(opcodes.ADDRESS, attribute=array, type=Pointer(array.space, frozenset({array})))
        offset = self.op(opcodes.MUL, position, array.dtype.size)
        return self.op(opcodes.OFFSET, start, offset, attribute=kind, type=start.type)

    def _checked(self, place: _Place, further: int = 0) -> _Place:
        """The place some columns further on, with a check that it is within its row."""
        if place.is_checked and not further:
            return place
        axis = Axis(place.array, len(place.array.shape) - 1)
        assert axis.extent is not None
        is_param = isinstance(axis.extent, Scalar)
        extent = self.op(opcodes.PARAM, attribute=axis.extent, type=Basic.INT) if is_param else axis.extent
        assert not isinstance(extent, Scalar)
        column = self.op(opcodes.ADD, place.column, further) if further else place.column
        return place._replace(column=self.op(opcodes.BOUNDED, column, extent, attribute=axis), is_checked=True)

    def _access(self, old: Op, address: Value) -> Value:
        access, place = old.attribute_as(Access), self._places.get(address)
        if place is None:
            if any(access.width > array.dtype.size for array in _strided_arrays(address)):
                self._require(address, Layout.CONTIGUOUS)
            return super().rewrite_op(old)
        array, count = place.array, -(-access.width // place.array.dtype.size)
        if count > 1:
            use = self._uses[array.name]
            self._uses[array.name] = use._replace(row_alignment=max(use.row_alignment, access.width))
            if old.opcode is opcodes.COPY_ASYNC or access.elements != count:
                self._require(address, Layout.UNIT_LAST_STRIDE)
            elif array.name not in self._unit_strides:
                return self._one_by_one(old, place)
        first = self._address(self._checked(place))
        if count > 1:
            self._checked(place, count - 1)
        args = [first if arg is address else self.value(arg) for arg in old.args]
        return self.op(old.opcode, *args, attribute=old.attribute, type=old.type)

    def _one_by_one(self, old: Op, place: _Place) -> Value:
        """Divides a wide load or store into an access for each element."""
        access = old.attribute_as(Access)
        single, stored = dataclasses.replace(access, elements=1), list(map(self.value, old.args[:-1]))
        addresses = [self._address(self._checked(place, n)) for n in range(access.elements)]
        self._elements[old] = [
            self.op(old.opcode, *stored[n : n + 1], address, attribute=single, type=old.type)
            for n, address in enumerate(addresses)
        ]
        return self._elements[old][0]
