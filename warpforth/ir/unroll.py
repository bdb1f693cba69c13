"""Writes out each iteration of the loops that ask for it with `UNROLL`, where the trip count is constant."""

from warpforth.ir.loops import counter_of
from warpforth.ir.nodes import Const, Loop, Node, Value, walk
from warpforth.ir.rewrite import Rewriter


def unroll(body: list[Node], most_nodes: int) -> list[Node]:
    """A loop stays as it is if unrolling it, and those inside it, could make more than `most_nodes`."""
    if any(isinstance(node, Loop) and node.unrolls for node in walk(body)):
        return _Unroller(most_nodes).rewrite(body)
    return body


class _Unroller(Rewriter):
    def __init__(self, most_nodes: int) -> None:
        super().__init__()
        self._room = most_nodes  # for the body that is being copied

    def copy_loop(self, old: Loop) -> None:
        trips = self._trips(old)
        if trips is None or trips * sum(1 for _ in walk(old.body)) > self._room:
            super().copy_loop(old)
            return
        assert old.back_edge
        outer, self._room = self._room, self._room // trips
        args = old.inits
        # The test at the end of the body folds away, until the last time, when it leaves.
        for _ in range(trips):
            self.values.update(zip(old.params, [self.value(arg) for arg in args], strict=True))
            if not self.copy(old.body[:-1]):
                break
            args = old.back_edge.args
        self._room = outer

    def _trips(self, loop: Loop) -> int | None:
        counter = counter_of(loop) if loop.unrolls else None
        if counter is None:
            return None
        inside = {*loop.params, *walk(loop.body)}
        inside.update(result for node in walk(loop.body) for result in getattr(node, "results", ()))

        def known(old: Value) -> Value:
            return old if isinstance(old, Const) or old in inside else self.value(old)

        start, limit, step = map(known, (counter.start, counter.limit, counter.step))
        return counter._replace(start=start, limit=limit, step=step).trips()
