"""Follows the stack along every path through a unit, and builds the blocks and loops where the paths meet.

As in any Forth compiler, a forward jump is made before its target is known. Nodes go into one flat list, and a control
structure wraps its part of the list when it closes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from warpforth.frontend.syntax.resolved_tokens import Local
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UNKNOWN, Merge, UnitGraph
from warpforth.frontend.walk.stack_errors import Path, StackError, UnequalIteration, UnequalPaths
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Const, Loop, Value, next_serial


@dataclass(eq=False, frozen=True)
class DepthBaseline:
    """Identifies what a stack's depth is measured from.

    An error makes the depth unreliable, so each error starts a new baseline. Two depths are compared only if they share
    one, which keeps one error from causing others.
    """

    is_unknown: bool = False  # nothing is known of the depth, so nothing can underflow


@dataclass(eq=False)
class Edge:
    """A forward jump, with the stack and the assigned locals at the point where it is taken."""

    branch: Branch
    path: Path
    baseline: DepthBaseline
    variables: dict[Local, Value]
    serial: int = field(default_factory=next_serial)


@dataclass(eq=False)
class JumpTarget:
    """A point that is still ahead, and the jumps to it so far."""

    start: int  # where its block starts in the list of nodes
    first_serial: int  # values with a lower serial were made before the block
    variables: Sequence[Local]  # the locals from outside the block that it assigns
    block: Block = field(default_factory=Block)
    edges: list[Edge] = field(default_factory=list)

    def sibling(self) -> "JumpTarget":
        """Returns a new target further on, whose block starts where this one's does."""
        return JumpTarget(self.start, self.first_serial, self.variables)


@dataclass(eq=False)
class OpenLoop:
    """A loop whose closing word has not come yet."""

    opener: Token
    exit: JumpTarget  # just after the loop
    loop: Loop | None  # None in unreachable code
    entry_stack: list[Value]
    baseline: DepthBaseline
    variables: list[Local] = field(default_factory=list)  # the locals that it carries
    entry_returns: list[Value] = field(default_factory=list)


class ControlFlowBuilder(Builder):
    """An IR builder that holds the symbolic stack, and merges it where paths meet."""

    def __init__(self, graph: UnitGraph, stack: list[Value]) -> None:
        super().__init__(graph.precision)
        self.body = graph.body
        self.graph = graph
        self.stack = stack
        self.returns: list[Value] = []  # the return stack
        self.knows_returns = True  # False after an error, which keeps it from causing others
        self.baseline = self.first_baseline = DepthBaseline()
        self.reachable = True
        # The locals that `TO` changes. Like the stack, they go along the edges.
        self.variables: dict[Local, Value] = {}
        self.inits: dict[Value, Value] = {}  # each loop param's initial value

    def forget_stack(self) -> None:
        """Gives up on the stack's depth and contents, after something whose effect is unknown."""
        self.stack, self.baseline = [], DepthBaseline(is_unknown=True)

    def report_returns(self, error: StackError) -> None:
        """Reports a misuse of the return stack, unless an earlier error may have caused it."""
        if self.knows_returns:
            self.graph.errors.append(error)
        self.knows_returns = False

    def new_target(self, assigned: Collection[Local]) -> JumpTarget:
        """Starts a block here, for jumps to its end. `assigned` are the locals that the block assigns."""
        self.graph.cost.spend(len(assigned))
        return JumpTarget(len(self.body), next_serial(), [local for local in assigned if local in self.variables])

    def jump(self, target: JumpTarget, origin: Token, description: str, condition: Value | None = None) -> None:
        """Jumps to a target, always or on a condition. `origin` and `description` are as in `Path`."""
        if self.reachable:
            self.graph.cost.spend(len(self.stack) + len(self.returns) + len(target.variables))
            branch = Branch(target.block, [], condition, self.site)
            self.body.append(branch)
            variables = {local: self.variables[local] for local in target.variables}
            path = Path(origin, description, self.stack.copy(), tuple(self.returns))
            target.edges.append(Edge(branch, path, self.baseline, variables))
            self.reachable = condition is not None

    def join(
        self, target: JumpTarget, token: Token, origin: Token, description: str, *, blame_jumps: bool = False
    ) -> None:
        """Places a target here, and merges its jumps with the path that falls through.

        `origin` and `description` describe that path. Unequal depths are reported at `token`, or with `blame_jumps` at
        the jump that differs.
        """
        if not target.edges:
            return
        self.jump(target, origin, description)
        target.block.body = self.body[target.start :]
        self.body[target.start :] = [target.block]
        self.reachable = True
        last = target.edges[-1].path
        uneven = next((edge.path for edge in target.edges if len(edge.path.returns) != len(last.returns)), None)
        if uneven:  # which is the likely cause of any difference between the data stacks
            self.report_returns(UnequalPaths(uneven.origin if blame_jumps else token, uneven, last, of_returns=True))
            self.forget_stack()
        else:
            self.baseline = self._compare_depths(target.edges, token, blame_jumps)
        depth = max(len(edge.path.stack) for edge in target.edges)
        if self.baseline is not target.edges[0].baseline:  # the shorter stacks are padded
            self.graph.cost.spend(depth * len(target.edges))
        columns = zip(*(_padded(list(edge.path.stack), depth) for edge in target.edges), strict=True)
        self.stack = [self._merge(target, list(map(self.graph.resolve, column)), token) for column in columns]
        if uneven:
            self.returns = []
        elif self.returns or last.returns:
            columns = zip(*(edge.path.returns for edge in target.edges), strict=True)
            self.returns = [self._merge(target, list(map(self.graph.resolve, column)), token) for column in columns]
        for local in target.variables:
            incoming = [self.graph.resolve(edge.variables[local]) for edge in target.edges]
            self.variables[local] = self._merge(target, incoming, token)

    def _compare_depths(self, edges: list[Edge], token: Token, blame_jumps: bool) -> DepthBaseline:
        """Reports the edges whose depths differ, and returns the baseline for the code after they meet."""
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

    def _merge(self, target: JumpTarget, incoming: list[Value], token: Token) -> Value:
        """Returns the value that one stack slot or local has after the paths meet, adding a block result if needed."""
        first = incoming[0]
        if UNKNOWN in incoming:
            return UNKNOWN
        if first.serial < target.first_serial and all(_same(value, first) for value in incoming):
            return first
        if self.baseline is not target.edges[0].baseline:  # the paths' stacks may not line up
            return UNKNOWN
        result = Value()
        target.block.results.append(result)
        for edge, value in zip(target.edges, incoming, strict=True):
            edge.branch.args.append(value)
        self._inherit_name(result, incoming)
        self.graph.uses_and_merges.append(Merge(token, result, incoming, is_loop=False))
        return result

    def _inherit_name(self, value: Value, origins: list[Value]) -> None:
        names = {self.graph.names.get(origin) for origin in origins}
        if len(names) == 1 and (name := names.pop()):
            self.graph.names[value] = name

    def open_loop(self, opener: Token, assigned: Collection[Local]) -> OpenLoop:
        """Starts a loop, with a param for each value on the stack and each local that the loop assigns."""
        opened = OpenLoop(opener, exit=self.new_target(assigned), loop=None, entry_stack=[], baseline=self.baseline)
        if self.reachable:
            opened.loop = Loop([], [], opener)
            self.stack = [value if value is UNKNOWN else self.carry(opened.loop, value) for value in self.stack]
            opened.entry_stack = self.stack.copy()
            opened.variables = [local for local in opened.exit.variables if self.variables[local] is not UNKNOWN]
            self.variables.update({local: self.carry(opened.loop, self.variables[local]) for local in opened.variables})
            self.returns = [value if value is UNKNOWN else self.carry(opened.loop, value) for value in self.returns]
            opened.entry_returns = self.returns.copy()
        return opened

    def carry(self, loop: Loop, init: Value) -> Value:
        """Adds a param to a loop, which is `init` in the first iteration."""
        self.graph.cost.spend(2)  # the value is passed on entry, and on the back edge
        param = Value()
        loop.params.append(param)
        loop.inits.append(init)
        self.inits[param] = init
        self._inherit_name(param, [init])
        return param

    def close_loop(self, opened: OpenLoop, token: Token, next_index: Value | None = None) -> None:
        """Adds the back edge, and wraps the loop's nodes. The code after it is unreachable until a `join`."""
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
        loop.body = self.body[opened.exit.start :]
        self.body[opened.exit.start :] = [loop]
        self.reachable = False

    def _repeated_values(self, opened: OpenLoop, token: Token) -> list[Value]:
        """Returns the values that the back edge passes, and reports a body that changed the depth."""
        if len(self.returns) != len(opened.entry_returns):
            error = UnequalIteration(token, opened.opener, opened.entry_returns, self.returns, of_returns=True)
            self.report_returns(error)
            self.returns = [UNKNOWN] * len(opened.entry_returns)
            self.forget_stack()
        if self.baseline is not opened.baseline or len(self.stack) != len(opened.entry_stack):
            if self.baseline is opened.baseline:
                self.graph.errors.append(UnequalIteration(token, opened.opener, opened.entry_stack, self.stack))
            self.forget_stack()
        pairs = zip(opened.entry_stack, _padded(self.stack, len(opened.entry_stack)), strict=True)
        values = [value for param, value in pairs if param is not UNKNOWN]
        values += [self.variables[local] for local in opened.variables]
        values += [
            value for param, value in zip(opened.entry_returns, self.returns, strict=True) if param is not UNKNOWN
        ]
        return list(map(self.graph.resolve, values))


def _padded(stack: list[Value], depth: int) -> list[Value]:
    return [UNKNOWN] * (depth - len(stack)) + stack


def _same(a: Value, b: Value) -> bool:
    return a is b or (isinstance(a, Const) and isinstance(b, Const) and repr(a.value) == repr(b.value))
