"""Replaces every call by the callee's graph, and every token by its place in the file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.frontend.analysis import Analysis
from warpforth.frontend.events import Trace
from warpforth.frontend.lexer import Token
from warpforth.ir.nodes import Call, Const, Node, Site
from warpforth.ir.rewrite import Rewriter


def inline(analysis: Analysis) -> list[Node]:
    return _Inliner(analysis).rewrite(analysis.main.trace.body)


class _Frame(NamedTuple):
    rest: Iterator[Node]
    caller: Site | None
    call: Call | None


class _Inliner(Rewriter):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self._position = analysis.position
        self._traces = {each.word.name: each.unit.trace for each in analysis.definitions}
        self._caller: Site | None = None

    def new_site(self, old: Token) -> Site:
        return Site(*self._position(old), old.text, self._caller)

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        """Keeps its own stack, because calls may nest far deeper than Python's."""
        frames = [_Frame(iter(body), self._caller, None)]
        while frames:
            rest, self._caller, call = frames[-1]
            node = next(rest, None)
            if isinstance(node, Call):
                frames.append(_Frame(iter(self._enter(node).body), self.new_site(node.site), node))
            elif node is not None:
                yield node
            else:
                frames.pop()
                if call:
                    outputs = self._traces[call.callee.name].outputs
                    self.values.update(zip(call.results, map(self.value, outputs), strict=True))

    def _enter(self, call: Call) -> Trace:
        # There is no recursion, so the values of an earlier call to this word can be overwritten.
        trace = self._traces[call.callee.name]
        self.values.update(zip(trace.inputs, map(self.value, call.args), strict=True))
        self.values.update(dict.fromkeys(trace.spare, Const(0)))
        return trace
