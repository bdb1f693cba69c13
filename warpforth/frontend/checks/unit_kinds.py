"""Infers the kinds in one unit's graph, and counts the cost of doing so."""

import math
from collections.abc import Sequence

from warpforth.frontend.kinds import AS_CELL, AS_WIDE_CELL, MERGING_OPCODES, Input, Kind, Kinds, element_of
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.nodes import Call, Node, Op, Value, is_op, operands

_FEW_ALTERNATIVES = 4
_COST_OF_A_PAIR = 8  # the cost of combining two alternatives in a sum


class UnitKinds(Kinds):
    """The kinds of a unit's values, in terms of its inputs.

    Unlike the compiler, the checker takes `@` to load what its array declares. The work is added to the graph's `cost`.
    """

    def __init__(self, graph: UnitGraph) -> None:
        self._cost = graph.cost
        self._role = AS_WIDE_CELL if graph.precision.is_single else AS_CELL
        self._uncharged_visits = 0
        self._has_many_alternatives = False
        inputs = {value: frozenset({Input(depth)}) for depth, value in enumerate(reversed(graph.inputs))}
        super().__init__(graph.body, inputs)

    def of_cell(self, address: Value) -> Kind:
        return element_of(self.of(address), self._role)

    def _visit(self, node: Node) -> None:
        self._uncharged_visits += 1
        if self._has_many_alternatives:
            self._cost.spend(self._cost_of(node))
        if isinstance(node, Op):
            self._known[node] = self.result_of(node)
            if node.opcode in MERGING_OPCODES:
                self._count_alternatives([node])
        elif isinstance(node, Call):
            super()._visit(node)
            self._count_alternatives(node.results)

    def _join(self, bound: Sequence[Value], args: Sequence[Value]) -> bool:
        grew = super()._join(bound, args)
        self._cost.spend(self._uncharged_visits + self._count_alternatives(bound))
        self._uncharged_visits = 0
        return grew

    def _count_alternatives(self, values: Sequence[Value]) -> int:
        """Returns how many alternatives the values' kinds have in all, and notes whether any has many."""
        total = 0
        for value in values:
            size = len(self.of(value))
            total += size
            if size > _FEW_ALTERNATIVES:
                self._has_many_alternatives = True
        return total

    def _cost_of(self, node: Node) -> int:
        """Estimates the work of inferring a node's kind, which grows with its operands' alternatives."""
        sizes = [len(self.of(arg)) for arg in operands(node)]
        if is_op(node, opcodes.ADD) or is_op(node, opcodes.SUB):
            return (math.prod(sizes) - 1) * _COST_OF_A_PAIR
        return (max(sizes, default=1) ** 2 - 1) * node.callee.summary.size if isinstance(node, Call) else sum(sizes)
