"""Propagates constants under several hypotheses at once, such as "the param `B` is absent".

Under each hypothesis it finds the values that are known, and the nodes that cannot be reached. The tables are sparse:
a hypothesis appears only where it decides something.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.builder import fold
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Loop, Node, Number, Op, Value

Known = Mapping[Hashable, Number]  # a value, under each hypothesis that decides it
Excluded = frozenset[Hashable]  # the hypotheses under which a place is never reached

# An operand that decides an operation's result, and is that result, whatever the other operand.
ABSORBING: dict[opcodes.Opcode, Number] = {
    opcodes.AND: 0,
    opcodes.MUL: 0,
    opcodes.OR: -1,
    opcodes.BOOL_AND: False,
    opcodes.BOOL_OR: True,
}


class _Edge(NamedTuple):
    args: Sequence[Value]
    excluded: Excluded


class HypothesisAnalysis:
    """One pass over a graph. A subclass says in `visit` where each hypothesis enters, and reads the results there.

    An operation on constants alone is evaluated only under the `standing` hypotheses.
    """

    def __init__(self, standing: Iterable[Hashable] = ()) -> None:
        self.known: dict[Value, Known] = {}
        self._standing = frozenset(standing)
        self._edges: dict[Block, list[_Edge]] = {}

    def visit(self, node: Op | Call, excluded: Excluded) -> None:
        """Is called for each operation and call in order, once its operands are known."""

    def spend(self, work: int) -> None:
        """Is told of the work that grows with the number of hypotheses."""

    def number(self, value: Value, hypothesis: Hashable) -> Number | None:
        return value.value if isinstance(value, Const) else self.known.get(value, {}).get(hypothesis)

    def analyse(self, body: Sequence[Node], excluded: Excluded = frozenset()) -> None:
        for node in body:
            if isinstance(node, Op):
                self._evaluate(node)
                self.visit(node, excluded)
            elif isinstance(node, Call):
                self.visit(node, excluded)
            elif isinstance(node, Block):
                self._edges[node] = []
                self.analyse(node.body, excluded)
                excluded = self._merge(node, self._edges.pop(node), excluded)
            elif isinstance(node, Loop):
                repeated = node.back_edge.args if node.back_edge else node.params
                for param, init, again in zip(node.params, node.inits, repeated, strict=False):
                    if again is param and init in self.known:
                        self.known[param] = self.known[init]
                self.analyse(node.body, excluded)
            elif not isinstance(node, Exit):
                excluded = self._branch(node, excluded)

    def _hypotheses_about(self, values: Iterable[Value]) -> frozenset[Hashable]:
        return self._standing.union(*(self.known.get(value, ()) for value in values))

    def _evaluate(self, op: Op) -> None:
        if op.opcode.fold is None or not (hypotheses := self._hypotheses_about(op.args)):
            return
        self.spend(len(hypotheses))
        known, absorbing = {}, ABSORBING.get(op.opcode)
        for hypothesis in hypotheses:
            numbers = [self.number(arg, hypothesis) for arg in op.args]
            constants = [Const(number) for number in numbers if number is not None]
            if absorbing is not None and absorbing in numbers:
                known[hypothesis] = absorbing
            elif len(constants) == len(numbers) and (result := fold(op.opcode, [*constants], None)):
                known[hypothesis] = result.value
        if known:
            self.known[op] = known

    def _branch(self, branch: Branch, excluded: Excluded) -> Excluded:
        """Records a branch's edge, and returns what is excluded where it falls through."""
        outcomes = self.known.get(branch.condition, {}) if branch.condition else {}
        taken = passed = excluded
        if outcomes:
            self.spend(len(excluded) + len(outcomes))
            taken = excluded.union(each for each, holds in outcomes.items() if not holds)
            passed = excluded.union(each for each, holds in outcomes.items() if holds)
        if isinstance(branch.target, Block) and branch.target in self._edges:
            self._edges[branch.target].append(_Edge(branch.args, taken))
        return passed

    def _merge(self, block: Block, edges: Sequence[_Edge], on_entry: Excluded) -> Excluded:
        """Works out a block's results, and returns what is excluded after it."""
        exclusions = {edge.excluded for edge in edges} or {on_entry}
        self.spend(sum(map(len, exclusions)))
        excluded = frozenset.intersection(*exclusions)
        deciding = frozenset.union(*exclusions) - excluded  # each of these rules out some edges, and not all
        for result, *incoming in zip(block.results, *(edge.args for edge in edges), strict=False):
            known, hypotheses = {}, (deciding | self._hypotheses_about(incoming)) - excluded
            self.spend(len(hypotheses) * len(edges))
            for hypothesis in hypotheses:
                live = (arg for arg, edge in zip(incoming, edges, strict=True) if hypothesis not in edge.excluded)
                first, *others = (self.number(arg, hypothesis) for arg in live)
                if type(first) is int and all(type(each) is int and each == first for each in others):
                    known[hypothesis] = first
            if known:
                self.known[result] = known
        return excluded
