"""Runs a dataflow analysis to its fixed point, revisiting only what a change can reach."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from warpforth.ir.nodes import Branch, Call, Loop, Node, Op, Value, passed_along, walk

# Takes an edge's bound values and its arguments, and gives something true if that changed anything.
Join = Callable[[Sequence[Value], Sequence[Value]], object]
# Gives what the analysis knows of a value so far.
State = Callable[[Value], object]


def settle(body: Sequence[Node], visit: Callable[[Node], None], join: Join, state: State = lambda _: object()) -> None:
    """Iterates to a fixed point. `join` gets every branch and loop entry, and `visit` every other node.

    Without `state`, each visit is taken to change its results.
    """
    changed: list[Value] = []
    for node in walk(body):
        if type(node) is Op:
            visit(node)
        elif isinstance(node, Loop):
            join(node.params, node.inits)
        elif not isinstance(node, Branch):
            visit(node)
        elif join(node.bound, node.args) and isinstance(node.target, Loop):
            changed += node.bound
    if changed:
        Worklist(body, visit, join, state).spread(changed)


class Worklist:
    """Follows changes from values to their uses."""

    def __init__(self, body: Sequence[Node], visit: Callable[[Node], None], join: Join, state: State) -> None:
        self._visit, self._join, self._state = visit, join, state
        # In the order of the source: each operation, each call, and each pair of a bound value and an edge's argument.
        self._steps: list[Op | Call | tuple[Value, Value]] = []
        self._uses: dict[Value, list[int]] = defaultdict(list)
        steps, uses = self._steps, self._uses
        for node in walk(body):
            if isinstance(node, (Op, Call)):
                for arg in node.args:
                    uses[arg].append(len(steps))
                steps.append(node)
            elif isinstance(node, (Branch, Loop)):
                for bound, arg in passed_along(node):
                    uses[arg].append(len(steps))
                    steps.append((bound, arg))

    def spread(self, changed: Iterable[Value]) -> None:
        """Revisits the uses of changed values. It sweeps in source order, so changes that meet cost one visit."""
        uses = self._uses
        queued = {use for value in changed for use in uses.get(value, ())}
        pending = [(0, position) for position in sorted(queued)]
        while pending:
            sweep, position = heapq.heappop(pending)
            queued.remove(position)
            for value in self._take(self._steps[position]):
                for use in uses.get(value, ()):
                    if use not in queued:
                        queued.add(use)
                        heapq.heappush(pending, (sweep + (use <= position), use))

    def _take(self, step: Op | Call | tuple[Value, Value]) -> Sequence[Value]:
        """Visits one step, and returns the values that this changes."""
        if isinstance(step, Op):
            earlier = self._state(step)
            self._visit(step)
            return (step,) if self._state(step) != earlier else ()
        if isinstance(step, tuple):
            return step[:1] if self._join(step[:1], step[1:]) else ()
        before = list(map(self._state, step.results))
        self._visit(step)
        return [result for result, old in zip(step.results, before, strict=True) if self._state(result) != old]
