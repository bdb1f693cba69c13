"""Infers the kinds of an inlined kernel's values, within a budget."""

from collections.abc import Sequence
from typing import Any

from warpforth.frontend.kinds import Kind, Kinds
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.nodes import Branch, Node, Op, Value, walk
from warpforth.meter import Meter

_FREE_ALTERNATIVES = 8
_MAX_ALTERNATIVES = 1_000_000


class KernelKinds(Kinds):
    """Kinds with a limit on addresses that may point into many arrays, since every later pass spends time on each."""

    def __init__(self, body: Sequence[Node]) -> None:
        self._alternatives = Meter(_MAX_ALTERNATIVES)
        self._site: Any = next((node.site for node in walk(body) if isinstance(node, (Op, Branch))), None)
        super().__init__(body, {})

    def of(self, value: Value) -> Kind:
        kind = self._known.get(value) or super().of(value)
        if len(kind) > _FREE_ALTERNATIVES:
            self._spend(len(kind))
        return kind

    def result_of(self, op: Op) -> Kind:
        self._site = op.site
        if op.opcode is opcodes.ADD or op.opcode is opcodes.SUB:
            self._spend(len(self.of(op.args[0])) * len(self.of(op.args[1])))
        return super().result_of(op)

    def _spend(self, alternatives: int) -> None:
        if alternatives > _FREE_ALTERNATIVES:
            self._alternatives.add(alternatives)
            if self._alternatives.is_exhausted:
                raise TooLargeError(self._site, "the kernel makes too much use of addresses that may be in many arrays")
