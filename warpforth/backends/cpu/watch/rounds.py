"""Finds the loads from shared memory that no write can race with, because barriers always lie between."""

from collections import defaultdict
from collections.abc import Sequence

from warpforth.backends.cpu.pointers import Reach
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Loop, Node, Op
from warpforth.ir.types import Array, Space

_EVERY_ROUND = -1
_MOST_BITS = 1024  # past which barriers share them, and fewer loads count as quiet


def quiet_loads(body: Sequence[Node]) -> set[Op]:
    starts = _Starts(body).of_access
    written = defaultdict[Array, int](int)
    for op, rounds in starts.items():
        for array in op.attribute_as(Reach).arrays if op.opcode is not opcodes.LOAD else ():
            written[array] |= _EVERY_ROUND if op.attribute_as(Reach).is_async else rounds
    loads = (op for op in starts if op.opcode is opcodes.LOAD and op.attribute_as(Reach).space is Space.SHARED)
    return {op for op in loads if not any(written[array] & starts[op] for array in op.attribute_as(Reach).arrays)}


class _Starts:
    """For each access, the barriers that can have been the last before it, as bits. Bit 0 is the kernel's start."""

    def __init__(self, body: Sequence[Node]) -> None:
        self.of_access: dict[Op, int] = {}
        self._bits: dict[Op, int] = {}
        self._arriving = defaultdict[Block | Loop, int](int)
        self._changed = True
        while self._changed:
            self._changed = False
            self._visit(body, 1)

    def _visit(self, body: Sequence[Node], starts: int) -> None:
        for node in body:
            if isinstance(node, Op) and node.opcode is opcodes.BARRIER:
                starts = self._bits.setdefault(node, 2 << len(self._bits) % _MOST_BITS)
            elif isinstance(node, Op) and node.opcode in opcodes.ACCESSES:
                self.of_access[node] = starts
            elif isinstance(node, Block):
                self._visit(node.body, starts)
                starts = self._arriving[node]
            elif isinstance(node, Loop):
                self._visit(node.body, starts | self._arriving[node])
            elif isinstance(node, Branch):
                self._changed |= isinstance(node.target, Loop) and bool(starts & ~self._arriving[node.target])
                self._arriving[node.target] |= starts
