"""Gives every cell a type, and makes each reinterpretation of its bits an operation."""

from collections.abc import Sequence

from warpforth.frontend.kinds import Kinds, arrays_of, is_float, space_of
from warpforth.ir import opcodes
from warpforth.ir.nodes import Node, Op, Value
from warpforth.ir.rewrite import Rewriter
from warpforth.ir.types import Access, Basic, Pointer, Type


def assign_types(body: Sequence[Node]) -> list[Node]:
    return _Typer(Kinds(body, {})).rewrite(body)


class _Typer(Rewriter):
    def __init__(self, kinds: Kinds) -> None:
        super().__init__()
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
        opcode = old.opcode
        if opcode is opcodes.LOAD or opcode is opcodes.STORE:
            return self._access(old, old.attribute)
        if opcode is opcodes.PARAM or opcode is opcodes.ADDRESS:
            return self.op(opcode, attribute=old.attribute, type=self._type_of(old))
        if opcode is opcodes.SELECT:
            type = self._type_of(old)
            return self.op(opcode, self.value(old.args[0]), *(self._as(type, arg) for arg in old.args[1:]), type=type)
        if opcode in (opcodes.ADD, opcodes.SUB) and isinstance(self._type_of(old), Pointer):
            return self._offset(old)
        return self.op(opcode, *map(self._as, opcode.operands, old.args), attribute=old.attribute)

    def _offset(self, old: Op) -> Value:
        start, distance = old.args if isinstance(self.value(old.args[0]).type, Pointer) else reversed(old.args)
        address, offset = self.value(start), self._as(Basic.INT, distance)
        if old.opcode is opcodes.SUB:
            offset = self.op(opcodes.SUB, 0, offset)
        return self.op(opcodes.OFFSET, address, offset, type=address.type)

    def _access(self, old: Op, access: Access) -> Value:
        address = self._as(Pointer(access.space, frozenset()), old.args[-1])
        moved = Basic.FLOAT if access.dtype.is_float else Basic.INT
        if old.opcode is opcodes.LOAD:
            return self.op(opcodes.LOAD, address, attribute=access, type=moved)
        return self.op(opcodes.STORE, self._as(moved, old.args[0]), address, attribute=access)
