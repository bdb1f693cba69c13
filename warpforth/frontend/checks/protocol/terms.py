"""Numbers the values of expansions, so that two which are computed alike have one number, in any role."""

from collections.abc import Hashable, Sequence

from warpforth.frontend.checks.protocol.expansion import Expansion
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.nodes import Block, Call, Const, Loop, Node, Op, Value, integer_of


class Terms:
    """A term stands for a value within one iteration of the loops around it."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._terms: dict[object, int] = {}

    def add(self, expansion: Expansion) -> None:
        self._add(expansion, expansion.graph.body, 0)

    def named(self, *description: Hashable) -> int:
        return self._numbers.setdefault(description, len(self._numbers))

    def of(self, thing: Hashable) -> int:
        """The term of a value, or of anything else that a linear form may hold."""
        if isinstance(thing, Const):
            return self.named(repr(thing.value))
        known = self._terms.get(thing)
        return self.named(thing) if known is None else known

    def of_condition(self, condition: Value) -> tuple[int, bool]:
        """The term that a condition tests, and whether the condition holds where that term is not zero."""
        holds = True
        while isinstance(condition, Op):
            is_test = condition.opcode in (opcodes.EQ, opcodes.NE) and integer_of(condition.args[1]) == 0
            if not (is_test or condition.opcode in (opcodes.FLAG, opcodes.NOT)):
                break
            holds ^= condition.opcode in (opcodes.EQ, opcodes.NOT)
            condition = condition.args[0]
        if isinstance(condition, Op) and condition.opcode in _OPPOSITES:
            return self.named(_OPPOSITES[condition.opcode], None, *map(self.of, condition.args)), not holds
        return self.of(condition), holds

    def _add(self, expansion: Expansion, body: Sequence[Node], depth: int) -> None:
        terms = self._terms
        for node in body:
            if isinstance(node, Op):
                # What memory holds is taken to be the same for every role that reads it at one place in the code.
                is_computed = node.opcode.pure or node.opcode.fold is not None
                where = () if is_computed else (node.site.path, expansion.is_data_constant or expansion.role)
                terms[node] = self.named(node.opcode, node.attribute, *map(self.of, node.args), *where)
            elif isinstance(node, Call):
                is_computed = node.callee.summary.is_pure or expansion.is_data_constant
                call = self.named(node.callee.identity, *map(self.of, node.args)) if is_computed else node
                terms.update((result, self.named(call, position)) for position, result in enumerate(node.results))
            elif isinstance(node, Block):
                self._add(expansion, node.body, depth)
            elif isinstance(node, Loop):
                for position, (param, init) in enumerate(zip(node.params, node.inits, strict=True)):
                    terms[param] = self.named(node.site.path, position, self.of(init))
                if counter := counter_of(node):
                    bounds = (self.of(counter.start), self.of(counter.limit), self._step(counter.step), depth)
                    terms[node], terms[counter.variable] = self.named("iteration", *bounds), self.named("I", *bounds)
                self._add(expansion, node.body, depth + 1)

    def _step(self, step: Value) -> Hashable:
        """A loop's step is computed inside it, so it has no term yet. It is nearly always a constant or a register."""
        is_a_leaf = isinstance(step, Op) and not step.args and step.opcode.pure
        return self.named(step.opcode, step.attribute) if isinstance(step, Op) and is_a_leaf else self.of(step)


_OPPOSITES = {opcodes.NE: opcodes.EQ, opcodes.GE: opcodes.LT, opcodes.GT: opcodes.LE}
