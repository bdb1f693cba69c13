"""Finds the uses of optional params that their flags do not guard.

A use of `B` is guarded if it cannot be reached once `B?` is taken to be false. That does not depend on whether `B` is
present. A word may leave its uses for its callers to guard, so only top-level code and the header have errors.
"""

from collections.abc import Hashable
from typing import NamedTuple

from warpforth.frontend.summary import Guards, InputIs, UnguardedUse, UserWord
from warpforth.frontend.syntax.parser import Parse
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.analysis.hypotheses import Excluded, HypothesisAnalysis, Known
from warpforth.ir.nodes import Call, Const, Op
from warpforth.ir.types import optional_param_in
from warpforth.text import quoted
from warpforth.words import presence
from warpforth.words.arrays import ArrayWord

_FLAGS = (0, -1)


class Unguarded(NamedTuple):
    """An operation or a call that uses an optional param, and may be reached without it."""

    param: str
    node: Op | Call

    def problem(self, *related: Label) -> Problem:
        token, name, flag = self.node.site, quoted(self.param), self.param + presence.SUFFIX
        what = f"{quoted(token.text)} uses the optional param {name}, which may be absent here"
        if token.key == self.param.casefold():
            what = f"the optional param {name} may be absent here"
        note = f"guard it with the param's flag: {quoted(f'{flag} IF .. THEN')}"
        return Problem("unguarded-optional", token, what, related=related, help=note)


def concerns(parse: Parse) -> bool:
    """Whether a unit names an optional param or a flag, itself or through a word."""
    return any(
        each.summary and each.summary.guards
        if isinstance(each, UserWord)
        else isinstance(each, presence.PresenceFlag)
        or optional_param_in(each.array if isinstance(each, ArrayWord) else each)
        for each in parse.found.values()
    )


class GuardAnalysis(HypothesisAnalysis):
    """Follows one unit under the hypothesis that a param is absent, for each param, and that an input is a flag."""

    def __init__(self, graph: UnitGraph) -> None:
        super().__init__()
        self._graph = graph
        self._uses: dict[str, frozenset[InputIs]] = {}
        self.unguarded: list[Unguarded] = []
        for depth, value in enumerate(reversed(graph.inputs)):
            self.known[value] = {InputIs(depth, flag): flag for flag in _FLAGS}
        self.analyse(graph.body)

    def guards(self) -> Guards | None:
        """The unit's part of its summary, unless callers can learn nothing from it."""
        outputs = tuple(frozenset(self.known.get(value, {}).items()) for value in self._graph.outputs)
        if not self._uses and not any(isinstance(each, str) for output in outputs for each, _ in output):
            return None
        return Guards(tuple(UnguardedUse(*each) for each in sorted(self._uses.items())), outputs)

    def spend(self, work: int) -> None:
        self._graph.cost.spend(work // 4)

    def visit(self, node: Op | Call, excluded: Excluded) -> None:
        if isinstance(node, Call):
            self._visit_call(node, excluded)
        elif node.opcode is opcodes.PRESENT:
            self.known[node] = {node.attribute: 0}
        elif param := optional_param_in(node.attribute):
            self._use(param, node, excluded)

    def _visit_call(self, call: Call, excluded: Excluded) -> None:
        guards: Guards | None = call.callee.summary.guards
        if guards is None:
            return
        for param, unless in guards.uses:
            self.spend(4 + len(excluded) + len(unless))
            args = [(call.args[-1 - each.depth], each.flag) for each in unless]
            if not any(isinstance(arg, Const) and arg.value == flag for arg, flag in args):
                self._use(param, call, excluded.union(*(self._implying(each, call) for each in unless)))
        for result, output in zip(call.results, guards.outputs, strict=True):
            self.spend(len(output))
            known: Known = {own: number for each, number in output for own in self._implying(each, call)}
            if known:
                self.known[result] = known

    def _implying(self, hypothesis: Hashable, call: Call) -> list[Hashable]:
        """The caller's hypotheses under which one of the callee's holds."""
        if not isinstance(hypothesis, InputIs):
            return [hypothesis]
        known = self.known.get(call.args[-1 - hypothesis.depth], {})
        self.spend(len(known))
        return [each for each, number in known.items() if number == hypothesis.flag]

    def _use(self, param: str, node: Op | Call, excluded: Excluded) -> None:
        if param not in excluded:
            self.spend(len(excluded))
            unless = frozenset(each for each in excluded if isinstance(each, InputIs))
            self._uses[param] = self._uses.get(param, unless) & unless
            self.unguarded.append(Unguarded(param, node))
