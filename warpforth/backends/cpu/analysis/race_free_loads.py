"""Finds the loads from shared memory that no write can race with, because barriers always lie between."""

from collections import defaultdict
from collections.abc import Sequence

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Loop, Node, Op
from warpforth.ir.types import Array, Space

_EVERY_ROUND = -1
_MAX_BITS = 1024  # past which barriers share them, and fewer loads count as race-free


def race_free_loads(body: Sequence[Node]) -> set[Op]:
    """The loads from shared memory that never run in the same round as a write to their array."""
    starts = _PrecedingBarriers(body).of_access
    written = defaultdict[Array, int](int)
    accesses = {op: op.attribute_as(ArrayAccess) for op in starts}
    for op, access in accesses.items():
        for array in access.arrays if op.opcode in opcodes.WRITES else ():
            written[array] |= _EVERY_ROUND if access.is_async else starts[op]
    loads = (op for op, access in accesses.items() if op.opcode is opcodes.LOAD and access.space is Space.SHARED)
    return {op for op in loads if not any(written[array] & starts[op] for array in accesses[op].arrays)}


class _PrecedingBarriers:
    """For each access, a bit for each barrier that can have been the last before it. Bit 0 is the kernel's start."""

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
                starts = self._bits.setdefault(node, 2 << len(self._bits) % _MAX_BITS)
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
