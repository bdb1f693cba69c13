"""Turns each access to an array of bools into one of bytes, so that no back end has to know that type.

A load gives a flag for any byte, and a store writes 1 or 0.
"""

import dataclasses

from warpforth.dtypes import BOOL, U8
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Part
from warpforth.ir.nodes import Node, Op, Value, ops_in
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Basic


def store_bools_as_bytes(body: list[Node]) -> list[Node]:
    return _BoolsAsBytes().rewrite(body) if any(map(_accesses_bools, ops_in(body))) else body


def _accesses_bools(op: Op) -> bool:
    return type(op.attribute) is Access and op.attribute.dtype == BOOL


class _BoolsAsBytes(Rewriter):
    stage = Stage.TYPED

    def __init__(self) -> None:
        super().__init__()
        self._flags: dict[Value, list[Value]] = {}  # of each wide load

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.PART and old.args[0] in self._flags:
            return self._flags[old.args[0]][old.attribute_as(Part).number]
        if not _accesses_bools(old):
            return super().rewrite_op(old)
        *values, address = map(self.value, old.args)
        access = dataclasses.replace(old.attribute_as(Access), dtype=U8)
        opcode = opcodes.ATOMIC_MAX if old.opcode is opcodes.ATOMIC_ADD else old.opcode  # a sum of trues is true
        result = self.op(opcode, *map(self._byte, values), address, attribute=access, type=old.type)
        if old.type is not Basic.INT:
            return result
        if access.elements == 1:
            return self._flag(result)
        self._flags[old] = list(map(self._flag, self.parts(result, access.elements)))
        return result

    def _flag(self, byte: Value) -> Value:
        return self.op(opcodes.FLAG, self.op(opcodes.NE, byte, 0))

    def _byte(self, cell: Value) -> Value:
        return self.op(opcodes.AND, self._flag(cell), 1)
