"""Prepares a graph for spans: each value is computed once, and a short choice between values needs no branch."""

from collections.abc import Hashable, Iterator, Sequence

from warpforth.ir import opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Block, Branch, Const, Node, Op, Value, integer_of, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Basic
from warpforth.limits import Dim3

_MOST_SPECULATED = 32  # nodes, of a block that becomes selects
_MOST_TESTS = 12  # of a guard that becomes a branch for each
_REPEATABLE = {opcodes.BOUNDED, *opcodes.DIVISIONS}  # besides the pure ones


def simplify(body: Sequence[Node], block: Dim3) -> list[Node]:
    """Rewrites a flat graph that has no loops, for blocks of this shape."""
    return _Simplifier(block).rewrite(body)


def _only_chooses(block: Block) -> bool:
    """Whether a block is short, has no effects, and is left only at its end."""
    nodes = list(walk([block]))
    return len(nodes) <= _MOST_SPECULATED and all(
        isinstance(node, Block)
        or (isinstance(node, Branch) and node.target in nodes)
        or (isinstance(node, Op) and node.opcode.pure and node.opcode not in opcodes.MATHS)
        for node in nodes
    )


def _all_required(condition: Value) -> list[Value]:
    """The tests, if a condition is that some of them fail, as when `IF` has a chain of `AND`s. Otherwise none."""
    if not (isinstance(condition, Op) and condition.opcode is opcodes.EQ and integer_of(condition.args[1]) == 0):
        return []
    tests: list[Value] = []
    pending = [condition.args[0]]
    while pending:
        flag = pending.pop()
        if not isinstance(flag, Op) or flag.opcode not in (opcodes.AND, opcodes.FLAG) or len(tests) > _MOST_TESTS:
            return []
        if flag.opcode is opcodes.AND:
            pending += reversed(flag.args)
        else:
            tests.append(flag.args[0])
    return tests if len(tests) > 1 else []


class _Simplifier(Rewriter):
    stage = Stage.FLAT

    def __init__(self, block: Dim3) -> None:
        super().__init__()
        self._block = block
        self._computed: dict[Hashable, Value] = {}
        # The edges to each block that is becoming selects: the condition for taking each, and what it passes.
        self._edges: dict[Node, list[tuple[Value, list[Value]]]] = {}

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        for node in body:
            if isinstance(node, Branch) and node.condition and (tests := _all_required(node.condition)):
                for test in tests:  # a span that one test turns away needs none of the others
                    yield (fails := Op(opcodes.NOT, [test], Basic.BOOL, None, node.site))
                    yield Branch(node.target, node.args, fails, node.site)
            elif not isinstance(node, Block):
                yield node
            elif _only_chooses(node):
                self._speculate(node, Const(True))
            else:
                outside = dict(self._computed)
                yield node
                self._computed = outside

    def rewrite_op(self, old: Op) -> Value:
        if isinstance(register := old.attribute, Register):
            if register.kind is RegisterKind.BDIM:
                return Const(self._block[register.axis])
            if register.kind is RegisterKind.TID and self._block[register.axis] == 1:
                return Const(0)
        if not (old.opcode.pure or old.opcode in _REPEATABLE):
            return super().rewrite_op(old)
        args = (repr(arg.value) if isinstance(arg, Const) else arg for arg in map(self.value, old.args))
        key = (old.opcode, old.attribute, *args)
        # Two NaNs print alike, whatever their bits are.
        if key not in self._computed or "nan" in key:
            self._computed[key] = super().rewrite_op(old)
        return self._computed[key]

    def _speculate(self, block: Block, reached: Value) -> Value:
        """Computes all of a block, and returns the condition for coming to its end."""
        edges = self._edges[block] = []
        for node in block.body:
            if isinstance(node, Block):
                reached = self._speculate(node, reached)
                continue
            assert isinstance(node, (Op, Branch))
            self.site = node.site
            if isinstance(node, Op):
                self.values[node] = self.rewrite_op(node)
                continue
            condition = self.value(node.condition) if node.condition else Const(True)
            self._edges[node.target].append((self._both(reached, condition), list(map(self.value, node.args))))
            reached = self._both(reached, self.op(opcodes.NOT, condition))
        arrived, results = edges[-1]
        for taken, args in reversed(edges[:-1]):
            arrived = self.op(opcodes.BOOL_OR, arrived, taken)
            choices = zip(block.results, args, results, strict=True)
            results = [self.op(opcodes.SELECT, taken, new, other, type=old.type) for old, new, other in choices]
        self.values.update(zip(block.results, results, strict=True))
        return arrived

    def _both(self, left: Value, right: Value) -> Value:
        return self.op(opcodes.BOOL_AND, left, right)
