"""Liveness analysis for sums, which says whose buffers an operation's result must leave alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from warpforth.ir.block_tiles import WideSum
from warpforth.ir.nodes import Block, Branch, Exit, Loop, Node, Op, Value


def sums_live_after(body: Sequence[Node]) -> dict[Op, frozenset[Value]]:
    """For each operation that makes a sum, the other sums that are used after it."""
    return _Liveness(body).after


def _sums(values: Iterable[Value]) -> set[Value]:
    return {value for value in values if isinstance(value.type, WideSum)}


class _Liveness:
    def __init__(self, body: Sequence[Node]) -> None:
        self.after: dict[Op, frozenset[Value]] = {}
        # What is live where the branches to each structure arrive, with the values that they bind.
        self._at_target = defaultdict[Block | Loop, frozenset[Value]](frozenset)
        self._changed = True
        while self._changed:
            self._changed = False
            self._before(body)

    def _before(self, body: Sequence[Node]) -> frozenset[Value]:
        live = frozenset[Value]()
        for node in reversed(body):
            if isinstance(node, Op):
                if isinstance(node.type, WideSum):
                    live = self.after[node] = live - {node}
                live |= _sums(node.args)
            elif isinstance(node, Block):
                self._at_target[node] = live
                live = self._before(node.body)
            elif isinstance(node, Loop):
                live = self._before(node.body)
                self._changed |= live != self._at_target[node]
                self._at_target[node] = live
                live = self._along_edge(node, node.params, node.inits)
            elif isinstance(node, Branch):
                taken = self._along_edge(node.target, node.bound, node.args)
                live = taken if node.condition is None else live | taken
            else:
                assert isinstance(node, Exit)
                live = frozenset()
        return live

    def _along_edge(self, target: Block | Loop, bound: Sequence[Value], args: Sequence[Value]) -> frozenset[Value]:
        live = self._at_target[target]
        return live.difference(bound).union(arg for value, arg in zip(bound, args, strict=True) if value in live)
