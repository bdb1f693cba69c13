"""The kinds in one word's graph, as the checker sees them."""

import math
from collections.abc import Sequence

from warpforth.frontend.kinds import AS_CELL, AS_WIDE_CELL, Input, Kind, Kinds, element_of
from warpforth.frontend.walk.events import Trace
from warpforth.ir import opcodes
from warpforth.ir.nodes import Call, Node, Op, Value, is_op, operands

_FEW = 4  # alternatives in a kind
_COST_OF_A_PAIR = 8  # of alternatives in a sum, in values
_WIDENING = {opcodes.SELECT, *opcodes.INT_AND_FLOAT_FORMS}


class CheckedKinds(Kinds):
    """What `@` loads is what its array declares. The work is charged to the trace's `cells`."""

    def __init__(self, trace: Trace) -> None:
        self._cells = trace.cells
        self._role = AS_WIDE_CELL if trace.precision.is_single else AS_CELL
        self._uncharged_visits = 0
        self._has_many_alternatives = False
        inputs = {value: frozenset({Input(depth)}) for depth, value in enumerate(reversed(trace.inputs))}
        super().__init__(trace.body, inputs)

    def of_cell(self, address: Value) -> Kind:
        return element_of(self.of(address), self._role)

    def _visit(self, node: Node) -> None:
        self._uncharged_visits += 1
        if self._has_many_alternatives:
            self._cells.spend(self._cost(node))
        super()._visit(node)
        if isinstance(node, Op) and node.opcode in _WIDENING:
            self._notice([node])
        elif isinstance(node, Call):
            self._notice(node.results)

    def _join(self, bound: Sequence[Value], args: Sequence[Value]) -> bool:
        grew = super()._join(bound, args)
        self._cells.spend(self._uncharged_visits + self._notice(bound))
        self._uncharged_visits = 0
        return grew

    def _notice(self, values: Sequence[Value]) -> int:
        """Returns how many alternatives they have in all."""
        sizes = [len(self.of(value)) for value in values]
        self._has_many_alternatives |= max(sizes, default=0) > _FEW
        return sum(sizes)

    def _cost(self, node: Node) -> int:
        sizes = [len(self.of(arg)) for arg in operands(node)]
        if is_op(node, opcodes.ADD) or is_op(node, opcodes.SUB):
            return (math.prod(sizes) - 1) * _COST_OF_A_PAIR
        return (max(sizes, default=1) ** 2 - 1) * node.callee.summary.size if isinstance(node, Call) else sum(sizes)
