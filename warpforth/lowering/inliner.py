"""Replaces every call by the callee's graph, and every token by its place in its file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from warpforth.diagnostics.sites import Site
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.sites import site_of
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.attributes import Printout, Register, RegisterKind
from warpforth.ir.nodes import Call, Const, Node, Op, Value, integer_of
from warpforth.ir.observers import notify, observers
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.limits import Dim3
from warpforth.lowering.absent_params import without_absent_params

# Stands for the values below a word's inputs, which it never touches.
_UNTOUCHED = Const(0)
# A GPU's `printf` takes 32 values, six of which say which thread this is.
_MAX_VALUES_SHOWN = 24
_MAX_CALLERS = 32


def inline(analysis: Analysis, block: Dim3 | None, substitutes: Mapping[UnitGraph, UnitGraph] = {}) -> list[Node]:
    """The body of the whole kernel. `block` is the block's shape if the header fixes it, and is folded in.

    `substitutes` has graphs to use in place of some units' own, as an editor's probes need.
    """
    return Inliner(analysis, block, substitutes).inline(substitutes.get(analysis.main.graph, analysis.main.graph))


class _Stack(NamedTuple):
    """As much of the stack as `.S` shows."""

    depth: int = 0
    top: Sequence[Value] = ()

    def pushed(self, values: Iterable[Value]) -> "_Stack":
        added = [value for value in values if value is not _UNTOUCHED]
        return _Stack(self.depth + len(added), [*self.top, *added][-_MAX_VALUES_SHOWN:])


class _Frame(NamedTuple):
    """A word that is being inlined."""

    rest: Iterator[Node]
    caller: Site | None
    below: _Stack  # the stack below its inputs
    call: Call | None


class Inliner(Rewriter):
    stage = Stage.INLINED

    def __init__(self, analysis: Analysis, block: Dim3 | None, substitutes: Mapping[UnitGraph, UnitGraph]) -> None:
        super().__init__(analysis.header.precision)
        self._analysis = analysis
        self._block = block
        self._bodies = {each.origin: each.bodies for each in analysis.libraries}
        headers = (each.header for each in (analysis, *analysis.libraries))
        self._has_records = any(array.dtype.is_record for header in headers for array in header.arrays)
        self._substitutes = substitutes
        self._caller: Site | None = None
        self._below = _Stack()
        self._shown: set[int] = set()  # the ids of the words' graphs that the observers have seen

    def inline(self, main: UnitGraph) -> list[Node]:
        self.show_to_observers(main)
        body, header = self.rewrite(main.body), self._analysis.header
        return without_absent_params(body, header.precision) if header.absent else body

    def show_to_observers(self, graph: UnitGraph) -> None:
        if observers and id(graph) not in self._shown:
            self._shown.add(id(graph))
            notify(graph.body, Stage.WORD, [*graph.inputs, *graph.untouched_inputs], graph.outputs)

    def new_site(self, old: Token) -> Site:
        return site_of(old, self._analysis, self._caller)

    def _site_of_call(self, call: Call) -> Site:
        """The site of a call. A long chain of callers loses its middle, since a report shows only the outermost."""
        site, caller = self.new_site(call.site), self._caller
        if caller is None or caller.depth < _MAX_CALLERS:
            return site
        caller = caller.own
        while not site.file and caller.depth >= _MAX_CALLERS and caller.caller:
            caller = caller.caller
        return site_of(call.site, self._analysis, caller)

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        """Yields the callee's nodes in place of each call. It does not recurse, since calls may nest very deep."""
        frames = [_Frame(iter(body), self._caller, self._below, None)]
        while frames:
            rest, self._caller, self._below, call = frames[-1]
            node = next(rest, None)
            if isinstance(node, Call):
                below = self._below.pushed(map(self.value, node.below)) if node.below else self._below
                frames.append(_Frame(iter(self._enter(node).body), self._site_of_call(node), below, node))
            elif node is not None:
                yield node
            else:
                frames.pop()
                if call:
                    outputs = self._graph_of(call).outputs
                    self.values.update(zip(call.results, map(self.value, outputs), strict=True))

    def definition_of(self, call: Call) -> Definition:
        return self._bodies.get(call.callee.origin, self._analysis.bodies)[call.callee.identity]

    def _graph_of(self, call: Call) -> UnitGraph:
        graph = self.definition_of(call).unit.graph
        return self._substitutes.get(graph, graph)

    def _enter(self, call: Call) -> UnitGraph:
        # There is no recursion, so the values of an earlier call to this word can be overwritten.
        graph = self._graph_of(call)
        self.show_to_observers(graph)
        self.values.update(zip(graph.inputs, map(self.value, call.args), strict=True))
        self.values.update(dict.fromkeys(graph.untouched_inputs, _UNTOUCHED))
        return graph

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.REINTERPRET:
            address = self.value(old.args[0])
            return self.op(opcodes.LEAVE_FIELD, address) if self._has_records else address
        if old.opcode is opcodes.PRESENT and integer_of(old.args[0]):  # `absent_params` deals with a false one
            return old.args[0]
        if old.opcode is opcodes.ALLOT:
            return Const(0)  # which nothing uses
        if old.opcode is opcodes.PRINT and old.attribute_as(Printout).depth is not None:
            stack = self._below.pushed(map(self.value, old.args))
            return self.op(opcodes.PRINT, *stack.top, attribute=Printout(stack.depth))
        if old.opcode is opcodes.REGISTER and self._block:
            kind, axis = old.attribute_as(Register)
            if kind is RegisterKind.BDIM:
                return Const(self._block[axis])
            if kind is RegisterKind.TID and self._block[axis] == 1:
                return Const(0)
        return super().rewrite_op(old)
