"""Makes a unit's outline, by cutting from its graph all that has no bearing on block tiles."""

from collections.abc import Iterator, Sequence

from warpforth.frontend.block_rules import OPERATIONS
from warpforth.frontend.kinds import Kinds, is_float, is_integer
from warpforth.frontend.outline import Outline, Step, outline_of
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Loop, Node, Op, Value, data_at
from warpforth.ir.passes.rewrite import Rewriter

# The operands of which only the kind matters, by their positions.
_ONLY_FOR_KINDS = {
    opcodes.END_EACH: (1,),
    opcodes.PANEL_LOAD: (0, 1),
    opcodes.PANEL_STORE: (0, 1, 2),
}
_UNUSED = Const(0)


def make_outline(graph: UnitGraph, kinds: Kinds, end: Token) -> tuple[Outline, list[Token]]:
    """Returns the outline, and the token of each of its steps. Step 0 is the unit's `end`."""
    slicer = _Slicer(graph, kinds)
    slicer.copy(graph.body)
    outputs = [slicer.values.get(each, each if isinstance(each, Const) else _UNUSED) for each in graph.outputs]
    return outline_of(slicer.body, slicer.inputs, outputs), [end, *slicer.steps]


class _Slicer(Rewriter):
    """Keeps the words of block tiles, those that threads run together, and the values and branches that they need."""

    def __init__(self, graph: UnitGraph, kinds: Kinds) -> None:
        super().__init__(graph.precision)
        self._kinds = kinds
        self.steps: dict[Token, Step] = {}
        self.inputs = [Value() for _ in graph.inputs]
        self.values.update(zip(graph.inputs, self.inputs, strict=True))
        self.values.update(dict.fromkeys(graph.untouched_inputs, _UNUSED))
        self._keeps_values = graph.input_names is None and not graph.changes_data
        self._kept: set[Node | Value] = set(graph.outputs if graph.input_names is not None else ())
        before = -1
        while before != len(self._kept):
            before = len(self._kept)
            graph.cost.spend(len(graph.nodes))
            self._mark(graph.body)

    def _mark(self, body: Sequence[Node]) -> bool:
        """Marks what is needed in a body. Returns whether anything is."""
        kept, has_any = self._kept, False
        for node in reversed(body):
            if isinstance(node, (Block, Loop)):
                if isinstance(node, Block) and not kept.isdisjoint(node.results):
                    kept.add(node)
                if self._mark(node.body):
                    kept.add(node)
                if isinstance(node, Loop):
                    kept.update(init for param, init in zip(node.params, node.inits, strict=True) if param in kept)
            elif isinstance(node, Branch):
                if node.target in kept:
                    kept.update(arg for bound, arg in zip(node.bound, node.args, strict=True) if bound in kept)
                    kept.update([node, node.condition or node])
            elif isinstance(node, Exit):
                kept.add(node)
            elif isinstance(node, Call):
                if _call_matters(node) or not kept.isdisjoint(node.results):
                    kept.update([node, *node.args])
            elif node in kept or self._matters(node):
                kept.update([node, *(arg for arg in self._operands(node) if not isinstance(arg, Const))])
            has_any |= node in kept
        return has_any

    def _matters(self, op: Op) -> bool:
        if op.opcode is opcodes.STORE:  # that gives a `VALUE` its one value
            return self._keeps_values and data_at(op.args[-1]) is not None
        return op.opcode in OPERATIONS or op.opcode in opcodes.COLLECTIVES

    def _operands(self, op: Op) -> list[Value]:
        """An operation's operands, with a constant in place of each whose kind is all that matters."""
        args = list(op.args)
        for position in _ONLY_FOR_KINDS.get(op.opcode, ()):
            kind = self._kinds.of(args[position])
            if not isinstance(args[position], Const):
                args[position] = Const(1.0) if is_float(kind) else Const(1) if is_integer(kind) else args[position]
        return args

    def new_site(self, old: Token) -> Step:
        return self.steps.setdefault(old, Step(len(self.steps) + 1, old.text))

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        for node in body:
            if node not in self._kept:
                continue
            if isinstance(node, Call):
                results = [Value() for _ in node.results]
                self.values.update(zip(node.results, results, strict=True))
                self.body.append(Call(node.callee, list(map(self.value, node.args)), results, self.new_site(node.site)))
            else:
                yield node

    def rewrite_op(self, old: Op) -> Value:
        return self.op(old.opcode, *map(self.value, self._operands(old)), attribute=old.attribute, type=old.type)

    def declare(self, old: Value) -> list[Value]:
        return super().declare(old) if old in self._kept else []

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return super().supply(bound, arg) if bound in self._kept else []

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        if old in self._kept:
            super().forward(old, supplied)


def _call_matters(call: Call) -> bool:
    summary = call.callee.summary
    return summary.outline is not None or summary.barrier is not None or bool(summary.collectives)
