"""The stack along every path through a word, and the blocks and loops where the paths meet.

As in any Forth compiler, a forward jump is made before its target is known. Nodes go into one
flat list, and a structure wraps its part of the list when it closes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from warpforth.frontend.syntax.resolved_tokens import Local
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UNKNOWN, Merge, UnitGraph
from warpforth.frontend.walk.stack_errors import Path, UnequalIteration, UnequalPaths
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Const, Loop, Value, next_serial


@dataclass(eq=False, frozen=True)
class DepthBaseline:
    """Each error starts a new era. Depths are compared only within one, so that no error causes another."""

    is_unknown: bool = False  # nothing is known of the depth, so nothing can underflow


@dataclass(eq=False)
class Edge:
    branch: Branch
    path: Path
    baseline: DepthBaseline
    variables: dict[Local, Value]
    serial: int = field(default_factory=next_serial)


@dataclass(eq=False)
class JumpTarget:
    """The jumps to one point that is still ahead."""

    start: int
    first_serial: int
    variables: Sequence[Local]  # those from outside that the structure changes
    block: Block = field(default_factory=Block)
    edges: list[Edge] = field(default_factory=list)

    def sibling(self) -> "JumpTarget":
        """For another point further on, that the same code can jump to."""
        return JumpTarget(self.start, self.first_serial, self.variables)


@dataclass(eq=False)
class OpenLoop:
    opener: Token
    region: JumpTarget
    loop: Loop | None  # None in unreachable code
    entry: list[Value]
    baseline: DepthBaseline
    variables: list[Local] = field(default_factory=list)  # those that it carries


class ControlFlowBuilder(Builder):
    def __init__(self, graph: UnitGraph, stack: list[Value]) -> None:
        super().__init__(graph.precision)
        self.body = graph.body
        self.graph = graph
        self.stack = stack
        self.baseline = self.first_baseline = DepthBaseline()
        self.reachable = True
        # The locals that `TO` changes. Like the stack, they go along the edges.
        self.variables: dict[Local, Value] = {}
        self.inits: dict[Value, Value] = {}

    def forget_stack(self) -> None:
        self.stack, self.baseline = [], DepthBaseline(is_unknown=True)

    def exits(self, assigned: Collection[Local]) -> JumpTarget:
        self.graph.cost.spend(len(assigned))
        return JumpTarget(len(self.body), next_serial(), [local for local in assigned if local in self.variables])

    def jump(self, exits: JumpTarget, origin: Token, role: str, condition: Value | None = None) -> None:
        if self.reachable:
            self.graph.cost.spend(len(self.stack) + len(exits.variables))
            branch = Branch(exits.block, [], condition, self.site)
            self.body.append(branch)
            variables = {local: self.variables[local] for local in exits.variables}
            exits.edges.append(Edge(branch, Path(origin, role, self.stack.copy()), self.baseline, variables))
            self.reachable = condition is not None

    def arrive(self, exits: JumpTarget, token: Token, origin: Token, role: str, *, blame_jumps: bool = False) -> None:
        """Joins the jumps with the path that falls through, which `origin` and `role` describe."""
        if not exits.edges:
            return
        self.jump(exits, origin, role)
        exits.block.body = self.body[exits.start :]
        self.body[exits.start :] = [exits.block]
        self.reachable = True
        self.baseline = self._compare_depths(exits.edges, token, blame_jumps)
        depth = max(len(edge.path.stack) for edge in exits.edges)
        if self.baseline is not exits.edges[0].baseline:  # the shorter stacks are padded
            self.graph.cost.spend(depth * len(exits.edges))
        columns = zip(*(_padded(list(edge.path.stack), depth) for edge in exits.edges), strict=True)
        self.stack = [self._merge(exits, list(map(self.graph.resolve, column)), token) for column in columns]
        for local in exits.variables:
            incoming = [self.graph.resolve(edge.variables[local]) for edge in exits.edges]
            self.variables[local] = self._merge(exits, incoming, token)

    def _compare_depths(self, edges: list[Edge], token: Token, blame_jumps: bool) -> DepthBaseline:
        by_baseline: dict[DepthBaseline, dict[int, Edge]] = {}
        for edge in (edges[-1], *edges[:-1]):
            seen = by_baseline.setdefault(edge.baseline, {})
            if seen.setdefault(len(edge.path.stack), edge) is edge and len(seen) > 1:
                expected = next(iter(seen.values()))
                blamed = edge.path.origin if blame_jumps else token
                self.graph.errors.append(UnequalPaths(blamed, edge.path, expected.path))
        if len(by_baseline) == 1 and len(by_baseline[edges[0].baseline]) == 1:
            return edges[0].baseline
        return DepthBaseline(any(baseline.is_unknown for baseline in by_baseline))

    def _merge(self, exits: JumpTarget, incoming: list[Value], token: Token) -> Value:
        first = incoming[0]
        if UNKNOWN in incoming:
            return UNKNOWN
        if first.serial < exits.first_serial and all(_same(value, first) for value in incoming):
            return first
        if self.baseline is not exits.edges[0].baseline:  # the paths' stacks may not line up
            return UNKNOWN
        result = Value()
        exits.block.results.append(result)
        for edge, value in zip(exits.edges, incoming, strict=True):
            edge.branch.args.append(value)
        self._inherit_name(result, incoming)
        self.graph.uses_and_merges.append(Merge(token, result, incoming, is_loop=False))
        return result

    def _inherit_name(self, value: Value, origins: list[Value]) -> None:
        names = {self.graph.names.get(origin) for origin in origins}
        if len(names) == 1 and (name := names.pop()):
            self.graph.names[value] = name

    def open_loop(self, opener: Token, assigned: Collection[Local]) -> OpenLoop:
        opened = OpenLoop(opener, self.exits(assigned), None, [], self.baseline)
        if self.reachable:
            opened.loop = Loop([], [], opener)
            self.stack = [value if value is UNKNOWN else self.carry(opened.loop, value) for value in self.stack]
            opened.entry = self.stack.copy()
            opened.variables = [local for local in opened.region.variables if self.variables[local] is not UNKNOWN]
            self.variables.update({local: self.carry(opened.loop, self.variables[local]) for local in opened.variables})
        return opened

    def carry(self, loop: Loop, init: Value) -> Value:
        self.graph.cost.spend(2)  # into the loop, and round it
        param = Value()
        loop.params.append(param)
        loop.inits.append(init)
        self.inits[param] = init
        self._inherit_name(param, [init])
        return param

    def close_loop(self, opened: OpenLoop, token: Token, next_index: Value | None = None) -> None:
        loop = opened.loop
        if loop is None:
            return
        repeated: list[Value] = loop.params
        if self.reachable:
            repeated = self._repeated_values(opened, token) + ([next_index] if next_index else [])
            self.body.append(Branch(loop, repeated, None, token))
        for param, init, value in zip(loop.params, loop.inits, repeated, strict=True):
            if value is param:
                self.graph.unchanged[param] = init
            else:
                self.graph.uses_and_merges.append(Merge(token, param, (init, value), is_loop=True))
        loop.body = self.body[opened.region.start :]
        self.body[opened.region.start :] = [loop]
        self.reachable = False

    def _repeated_values(self, opened: OpenLoop, token: Token) -> list[Value]:
        if self.baseline is not opened.baseline or len(self.stack) != len(opened.entry):
            if self.baseline is opened.baseline:
                self.graph.errors.append(UnequalIteration(token, opened.opener, opened.entry, self.stack))
            self.forget_stack()
        pairs = zip(opened.entry, _padded(self.stack, len(opened.entry)), strict=True)
        values = [value for param, value in pairs if param is not UNKNOWN]
        return [
            self.graph.resolve(value) for value in (*values, *(self.variables[local] for local in opened.variables))
        ]


def _padded(stack: list[Value], depth: int) -> list[Value]:
    return [UNKNOWN] * (depth - len(stack)) + stack


def _same(a: Value, b: Value) -> bool:
    return a is b or (isinstance(a, Const) and isinstance(b, Const) and repr(a.value) == repr(b.value))
