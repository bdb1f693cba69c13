"""Estimates where each sum is needed, as one interval of the nodes in the order of the source."""

from collections import Counter
from collections.abc import Sequence

from warpforth.backends.nvptx.block_tiles.sums import registers
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BlockRole, WideSum
from warpforth.ir.nodes import Block, Loop, Node, Op, Value, operands


class Liveness:
    def __init__(self, body: Sequence[Node]) -> None:
        self._positions: dict[Node, int] = {}
        self._starts: dict[Value, int] = {}
        self._ends: dict[Value, int] = {}
        self._roles: dict[int, BlockRole] = {}  # by the position of each one's start
        self._visit(body)

    def is_needed_after(self, sum: Value, node: Node) -> bool:
        return self._ends.get(sum, 0) > self._positions[node]

    def most_registers(self) -> dict[BlockRole, int]:
        """The most that each role's sums take at once, in a thread."""
        changes: Counter[int] = Counter()
        for sum, end in self._ends.items():
            changes[self._starts[sum]] += registers.count(registers.sum_type(sum))
            changes[end] -= registers.count(registers.sum_type(sum))
        most, held, role = dict.fromkeys(self._roles.values(), 0), 0, None
        for position in sorted({*changes, *self._roles}):
            held, role = held + changes[position], self._roles.get(position, role)
            if role:
                most[role] = max(most[role], held)
        return most

    def _visit(self, body: Sequence[Node]) -> None:
        for node in body:
            here = self._positions[node] = len(self._positions)
            if not (isinstance(node, Op) and node.opcode is opcodes.END_EACH):
                self._ends.update((value, here) for value in operands(node) if isinstance(value.type, WideSum))
            if isinstance(node, Op):
                self._starts[node] = here
                if node.opcode is opcodes.ROLE_START:
                    self._roles[here] = node.attribute_as(BlockRole)
            elif isinstance(node, Block):
                self._visit(node.body)
                self._starts.update(dict.fromkeys(node.results, len(self._positions) - 1))
            elif isinstance(node, Loop):
                self._starts.update(dict.fromkeys(node.params, here))
                self._visit(node.body)
                for sum, end in self._ends.items():
                    if self._starts[sum] < here < end:  # every iteration needs it
                        self._ends[sum] = len(self._positions) - 1
