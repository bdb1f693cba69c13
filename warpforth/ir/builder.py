"""Appends operations to a body, folding those whose operands are constants."""

from typing import Any

from warpforth.ir.nodes import Const, Node, Number, Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Type


class Builder:
    def __init__(self) -> None:
        self.body: list[Node] = []
        self.site: Any = None

    def op(self, opcode: Opcode, *operands: Value | Number, attribute: Any = None, type: Type | None = None) -> Value:
        args = [operand if isinstance(operand, Value) else Const(operand) for operand in operands]
        if (folded := fold(opcode, args)) is not None:
            return folded
        node = Op(opcode, args, type or opcode.result, attribute, self.site)
        self.body.append(node)
        return node


def fold(opcode: Opcode, args: list[Value]) -> Const | None:
    if opcode.fold is None:
        return None
    numbers = []
    for arg, wanted in zip(args, opcode.operands, strict=True):
        if not isinstance(arg, Const) or arg.type is not wanted:
            return None
        numbers.append(arg.value)
    value = opcode.fold(*numbers)
    return None if value is None else Const(value)
