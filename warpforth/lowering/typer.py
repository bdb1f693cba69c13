"""Gives every cell a type, and makes each reinterpretation of its bits an operation."""

from collections.abc import Callable, Sequence

from warpforth import limits
from warpforth.dtypes import F64, DType
from warpforth.frontend.kinds import BITS, FLOAT, Kind, Kinds, arrays_of, dtype_of, is_float, space_of
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Axis, Bound, OffsetKind, Printout
from warpforth.ir.nodes import Const, Node, Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Basic, Pointer, Precision, Scalar, Space, Type
from warpforth.lowering.failure import UntypableError
from warpforth.lowering.kinds import KernelKinds


def assign_types(body: Sequence[Node], precision: Precision) -> list[Node]:
    return _Typer(KernelKinds(body) if precision.is_single else _KindsInF64(body), precision).rewrite(body)


class _KindsInF64(KernelKinds):
    """What `@` takes from an array of f64 is still a cell, but `ANY+` and its kind take it for a float."""

    def result_of(self, op: Op) -> Kind:
        kind = super().result_of(op)
        return (
            kind | FLOAT
            if op.opcode is opcodes.LOAD and kind == BITS and dtype_of(self.of(op.args[0])) == F64
            else kind
        )


def _moved(dtype: DType) -> Basic:
    return Basic.FLOAT if dtype.is_float else Basic.INT


class _Typer(Rewriter):
    def __init__(self, kinds: Kinds, precision: Precision) -> None:
        super().__init__(precision)
        self._kinds = kinds

    def _type_of(self, old: Value) -> Type:
        kind = self._kinds.of(old)
        if space := space_of(kind):
            return Pointer(space, arrays_of(kind))
        return Basic.FLOAT if is_float(kind) else Basic.INT

    def _as(self, wanted: Type, old: Value) -> Value:
        value = self.value(old)
        if value.type is wanted or (isinstance(value.type, Pointer) and isinstance(wanted, Pointer)):
            return value
        if value.type is not Basic.INT:
            value = self.op(opcodes.FLOAT_BITS if value.type is Basic.FLOAT else opcodes.ADDRESS_BITS, value)
        if isinstance(wanted, Pointer):
            return self.op(opcodes.BITS_ADDRESS, value, type=wanted)
        return self.op(opcodes.BITS_FLOAT, value) if wanted is Basic.FLOAT else value

    def declare(self, old: Value) -> list[Value]:
        self.values[old] = Value(self._type_of(old))
        return [self.values[old]]

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return [self._as(self._type_of(bound), arg)]

    def rewrite_op(self, old: Op) -> Value:
        if rule := _RULES.get(old.opcode):
            return rule(self, old)
        if old.opcode in (opcodes.ADD, opcodes.SUB) and isinstance(self._type_of(old), Pointer):
            return self._offset(old)
        return self.op(old.opcode, *map(self._as, old.opcode.operands, old.args), attribute=old.attribute)

    def _input(self, old: Op) -> Value:
        return self.op(old.opcode, attribute=old.attribute, type=self._type_of(old))

    def _select(self, old: Op) -> Value:
        type = self._type_of(old)
        return self.op(old.opcode, self.value(old.args[0]), *(self._as(type, arg) for arg in old.args[1:]), type=type)

    def _generic(self, old: Op) -> Value:
        """Works on a float or on an integer. An address goes through as its bits, and keeps its array."""
        opcode, type = old.opcode, Basic.FLOAT if is_float(self._kinds.of(old) - BITS) else Basic.INT
        first, model = self._as(type, old.args[0]), old.args[1 if opcode is opcodes.LIKE else 0]
        if opcode in opcodes.SHUFFLES:
            first = self.op(opcode, first, self._as(Basic.INT, old.args[1]), type=type)
        elif opcode in opcodes.ON_EITHER_KIND:
            first = self.op(opcodes.ON_EITHER_KIND[opcode][type is Basic.FLOAT], first, self._as(type, old.args[1]))
        if not isinstance(self._type_of(old), Pointer):
            return first
        if len(arrays_of(self._kinds.of(old))) > 1:  # it may now be in another of them
            return self.op(opcodes.BITS_ADDRESS, first, type=self._type_of(old))
        distance = self.op(opcodes.SUB, first, self._as(Basic.INT, model))
        return self.op(opcodes.OFFSET, self.value(model), distance, type=self.value(model).type)

    def _print(self, old: Op) -> Value:
        values, arrays = [], []
        for arg in old.args:
            value, array = self.value(arg), None
            if isinstance(value.type, Pointer):
                type, value = value.type, self._as(Basic.INT, arg)
                if len(type.arrays) == 1:
                    (array,) = type.arrays
                    value = self.op(opcodes.SUB, value, self.op(opcodes.ADDRESS_BITS, self._start_of(array)))
            values.append(value)
            arrays.append(array and array.name)
        return self.op(opcodes.PRINT, *values, attribute=old.attribute_as(Printout)._replace(arrays=tuple(arrays)))

    def _offset(self, old: Op) -> Value:
        start, distance = old.args if isinstance(self.value(old.args[0]).type, Pointer) else reversed(old.args)
        address, offset = self.value(start), self._as(Basic.INT, distance)
        if old.opcode is opcodes.SUB:
            offset = self.op(opcodes.SUB, 0, offset)
        return self.op(opcodes.OFFSET, address, offset, type=address.type)

    def _start_of(self, array: Array) -> Value:
        return self.op(opcodes.ADDRESS, attribute=array, type=Pointer(array.space, frozenset({array})))

    def _extent(self, axis: Axis) -> Value:
        if axis.extent is None:
            return self.op(opcodes.LENGTH, attribute=axis.array)
        if isinstance(axis.extent, Scalar):
            return self.op(opcodes.PARAM, attribute=axis.extent, type=Basic.INT)
        return Const(axis.extent)

    def _index(self, old: Op) -> Value:
        array = old.attribute_as(Array)
        position: Value = Const(0)
        for number, arg in enumerate(old.args):
            axis, index = Axis(array, number), self._as(Basic.INT, arg)
            extent = self._extent(axis)
            index = self.op(opcodes.BOUNDED, index, extent, attribute=axis)
            if number:
                row = self.op(opcodes.MUL, position, extent, attribute=Bound.ELEMENT_POSITION)
                index = self.op(opcodes.ADD, row, index, attribute=Bound.ELEMENT_POSITION)
            position = index
        start, offset = self._start_of(array), self.op(opcodes.MUL, position, array.dtype.size)
        return self.op(opcodes.OFFSET, start, offset, attribute=OffsetKind.ELEMENT, type=start.type)

    def _element_type(self, address: Value) -> DType:
        found = {array.dtype for array in address.type.arrays} if isinstance(address.type, Pointer) else set()
        if len(found) != 1:
            raise UntypableError("unknown-array", self.site, "needs an address into a known array")
        return found.pop()

    def _advance(self, old: Op) -> Value:
        address = self.value(old.args[0])
        offset = self.op(opcodes.MUL, self._as(Basic.INT, old.args[1]), self._element_type(address).size)
        return self.op(opcodes.OFFSET, address, offset, type=address.type)

    def _access(self, old: Op) -> Value:
        access = old.attribute_as(Access)
        address = self._as(Pointer(access.space, frozenset()), old.args[-1])
        dtype = access.dtype or self._element_type(address)
        access, moved = Access(dtype, access.space, access.elements), _moved(dtype)
        if access.width > limits.WIDEST_ACCESS:
            raise UntypableError("limit-exceeded", self.site, f"would move more than {limits.WIDEST_ACCESS} bytes")
        values = [self._as(moved, arg) for arg in old.args[:-1]]
        if old.opcode is opcodes.ACCUMULATE:
            before = self.op(opcodes.LOAD, address, attribute=access, type=moved)
            after = self.op(opcodes.FADD if dtype.is_float else opcodes.ADD, before, *values)
            return self.op(opcodes.STORE, after, address, attribute=access)
        type = Basic.VOID if old.opcode is opcodes.STORE else moved
        return self.op(old.opcode, *values, address, attribute=access, type=type)

    def _part(self, old: Op) -> Value:
        whole = self.value(old.args[0])
        return self.op(opcodes.PART, whole, attribute=old.attribute, type=whole.type)

    def _copy_async(self, old: Op) -> Value:
        unknown = (Pointer(space, frozenset()) for space in (Space.GLOBAL, Space.SHARED))
        return self.op(old.opcode, *map(self._as, unknown, old.args), attribute=old.attribute)


_RULES: dict[Opcode, Callable[[_Typer, Op], Value]] = {
    **dict.fromkeys(opcodes.ACCESSES, _Typer._access),
    **dict.fromkeys((*opcodes.SHUFFLES, *opcodes.ON_EITHER_KIND, opcodes.LIKE), _Typer._generic),
    **dict.fromkeys((opcodes.PARAM, opcodes.ADDRESS), _Typer._input),
    opcodes.SELECT: _Typer._select,
    opcodes.PRINT: _Typer._print,
    opcodes.INDEX: _Typer._index,
    opcodes.ADVANCE: _Typer._advance,
    opcodes.PART: _Typer._part,
    opcodes.COPY_ASYNC: _Typer._copy_async,
}
