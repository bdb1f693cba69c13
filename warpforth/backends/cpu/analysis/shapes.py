"""Finds how each value differs across a warp: not at all, by a fixed stride along each row, or in any way."""

from collections.abc import Collection, Sequence
from typing import Protocol

from warpforth.backends.cpu.analysis.block_tiles.opcodes import SAME_IN_EVERY_LANE, SUM_VECTOR_LOAD
from warpforth.backends.cpu.analysis.opcodes import ON_TILES, VECTOR_LOAD
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.dtypes import wrap
from warpforth.ir import opcodes
from warpforth.ir.analysis.dataflow import settle
from warpforth.ir.analysis.uniformity import Uniformity
from warpforth.ir.attributes import LANE, Access, Register, RegisterKind
from warpforth.ir.nodes import Block, Node, Op, Value, group_size, integer_of
from warpforth.ir.types import Pointer, Space
from warpforth.limits import WARP

# These are cheap, and safe to compute for a row in which no lane is active.
_ROW_WISE = (opcodes.MUL, opcodes.AND, opcodes.OR, opcodes.XOR, opcodes.SHL, opcodes.SHR)
_DENSE_STEPS = (1, -1, 2, 3, 4)  # in elements
_RESULT_FOR_EACH_LANE = {*opcodes.ATOMICS, *opcodes.MATRIX_LOADS, *ON_TILES, VECTOR_LOAD, SUM_VECTOR_LOAD}


def is_broadcast(op: Op) -> bool:
    """Whether an operation is a shuffle that gives every lane the value of one known lane."""
    is_whole = op.opcode is opcodes.SHFL and group_size(op) == WARP
    return is_whole and (lane := integer_of(op.args[1])) is not None and 0 <= lane < WARP


def is_dense(access: Access, stride: int) -> bool:
    """Whether accesses that are `stride` bytes apart can be made as whole vectors."""
    steps = _DENSE_STEPS if access.elements == 1 else (1,)
    return stride in (step * access.width for step in steps)


class Forms(Protocol):
    """Tells in which form each value is to be computed."""

    def is_uniform(self, value: Value) -> bool: ...

    def stride(self, value: Value) -> int | None: ...


class Shapes(Uniformity):
    """The uniformity analysis for one warp layout, with the strides of the values that are not uniform.

    A warp's tasks may make each of `varying_loads` at different times, and so get different values from one address.
    """

    def __init__(self, body: Sequence[Node], layout: WarpLayout, *, varying_loads: Collection[Op] = ()) -> None:
        super().__init__()
        self.varying_loads = varying_loads
        self._layout = layout
        self._strides: dict[Value, int | None] = {}
        self.analyse(body)
        settle(body, self._find_stride, self._join_strides, self.stride)

    def of_register(self, register: Register) -> int:
        if register == LANE:
            return int(self._layout.lanes > 1)
        return int(register.kind is RegisterKind.TID and self._layout.varies(register.axis))

    def of_effect(self, op: Op) -> int:
        if op in self.varying_loads:
            return 1
        address = op.args[-1].type if op.opcode is opcodes.LOAD else None  # a pointer only before they are split
        is_private = isinstance(address, Pointer) and address.space is Space.PRIVATE
        is_by_group = op.opcode is opcodes.BALLOT and group_size(op) < self._layout.lanes
        return int(self._layout.lanes > 1 and (is_private or is_by_group or op.opcode in _RESULT_FOR_EACH_LANE))

    def refine(self, op: Op, sources: int) -> int:
        return 0 if op.opcode is opcodes.BALLOT or is_broadcast(op) or op.opcode in SAME_IN_EVERY_LANE else sources

    def is_uniform(self, value: Value) -> bool:
        return not self.varies.get(value)

    def stride(self, value: Value) -> int | None:
        """The step in a value from each lane of a row to the next, or None if there is no one step."""
        return 0 if self.is_uniform(value) else self._strides.get(value)

    def _find_stride(self, node: Node) -> None:
        if isinstance(node, Op) and not self.is_uniform(node):
            self._strides[node] = self._stride_of(node)
        elif isinstance(node, Block) and self.blends(node):
            self._strides.update(dict.fromkeys(node.results))

    def _join_strides(self, bound: Sequence[Value], args: Sequence[Value]) -> bool:
        """Merges the strides that an edge passes into those of `bound`, and returns whether any changed."""
        changed = False
        for value, arg in zip(bound, args, strict=True):
            if self._strides.setdefault(value, self.stride(arg)) not in (None, self.stride(arg)):
                self._strides[value], changed = None, True
        return changed

    def _stride_of(self, op: Op) -> int | None:
        if op.opcode is opcodes.REGISTER:
            return 1 if op.attribute == LANE else self._layout.stride(op.attribute_as(Register).axis)
        if op.opcode is opcodes.BOUNDED:
            return self.stride(op.args[0])
        if len(op.args) != 2:
            return None
        (left, right), (left_number, right_number) = map(self.stride, op.args), map(integer_of, op.args)
        if left is None or right is None:
            return None
        if op.opcode is opcodes.ADD or op.opcode is opcodes.SUB:
            return wrap(left + right if op.opcode is opcodes.ADD else left - right)
        if op.opcode is opcodes.MUL and (left_number is not None or right_number is not None):
            return wrap(left * (right_number or 0) + right * (left_number or 0))
        if op.opcode is opcodes.SHL and right_number is not None and 0 <= right_number < 64:
            return wrap(left << right_number)
        return 0 if left == right == 0 and op.opcode in _ROW_WISE else None
