"""Makes a loop carry a sum already rounded, if it only multiplies it. Halves take half the registers of floats."""

from collections import defaultdict
from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.block_tiles import WideSum
from warpforth.ir.nodes import Branch, Loop, Node, Op, Value, operands, passed_along, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Type


def carry_rounded_sums(body: list[Node]) -> list[Node]:
    """Rewrites a typed body."""
    rounded = _only_rounded(body)
    return _Rounder(rounded).rewrite(body) if rounded else body


def _only_rounded(body: Sequence[Node]) -> dict[Value, Type]:
    """The loops' params and the blocks' results that go nowhere but to roundings of one type, each with that type."""
    uses: defaultdict[Value, set[Type | None]] = defaultdict(set)  # None is any other use
    passed: list[tuple[Value, Value]] = []
    for node in walk(body):
        if isinstance(node, (Branch, Loop)):
            passed += [(bound, arg) for bound, arg in passed_along(node) if isinstance(arg.type, WideSum)]
        elif isinstance(node, Op):
            for arg in operands(node):
                if isinstance(arg.type, WideSum):
                    uses[arg].add(node.type if node.opcode is opcodes.SUM_ROUND else None)
    while grown := [(bound, arg) for bound, arg in passed if not uses[bound] <= uses[arg]]:
        for bound, arg in grown:
            uses[arg] |= uses[bound]
    return {bound: type for bound, _ in passed if len(uses[bound]) == 1 for type in uses[bound] if type}


class _Rounder(Rewriter):
    stage = Stage.TYPED

    def __init__(self, rounded: dict[Value, Type]) -> None:
        super().__init__()
        self._rounded = rounded

    def declare(self, old: Value) -> list[Value]:
        self.values[old] = Value(self._rounded.get(old, old.type))
        return [self.values[old]]

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        if bound in self._rounded and arg not in self._rounded:
            return [self.op(opcodes.SUM_ROUND, self.value(arg), type=self._rounded[bound])]
        if arg in self._rounded and bound not in self._rounded:  # which nothing uses
            return [self.op(opcodes.SUM_FILL, 0.0, type=bound.type)]
        return [self.value(arg)]

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.SUM_ROUND and old.args[0] in self._rounded:
            return self.value(old.args[0])
        return super().rewrite_op(old)
