"""Finds the checks that cannot fail, given the guards, the loops and the earlier checks that a thread has passed.

Ranges compare a value with numbers, and this compares it with other values: `i N <` makes `i X[]@` safe, whatever
`N` is. What it shows holds for the lanes that are active at a check, which are those that the check looks at.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.analysis.conditional_ranges import implied_comparisons
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Block, Branch, Loop, Node, Op, Value, integer_of, walk
from warpforth.ir.opcodes import Opcode

_CANNOT_WRAP = range(-(2**62), 2**62)  # when two are added
_MOST_TERMS, _MOST_FACTS, _MOST_CASES = 6, 6, 2  # of a sum; tried for each term; nested in one proof


class _Sum(NamedTuple):
    """A constant plus multiples of values, in integers that do not wrap."""

    terms: Mapping[Value, int]
    constant: int = 0

    def plus(self, other: "_Sum", factor: int = 1) -> "_Sum":
        terms = dict(self.terms)
        for value, times in other.terms.items():
            terms[value] = terms.get(value, 0) + factor * times
        return _Sum({value: times for value, times in terms.items() if times}, self.constant + factor * other.constant)

    def minus(self, other: "_Sum", gap: int = 0) -> "_Sum":
        return _Sum(self.terms, self.constant - gap).plus(other, -1)


_ZERO = _Sum({})


def needless_checks(body: Sequence[Node], ranges: Ranges) -> set[Op]:
    """The index checks and the conditional faults of a flat graph that no thread can fail."""
    return _Prover(body, ranges).needless


class _Prover:
    def __init__(self, body: Sequence[Node], ranges: Ranges) -> None:
        self.needless: set[Op] = set()
        self._ranges = ranges
        self._edges = Counter(node.target for node in walk(body) if isinstance(node, Branch))
        self._sums: dict[Value, _Sum] = {}
        self._equals: dict[Value, Value] = {}  # the first operation that computes the same
        self._expressions: dict[Hashable, Value] = {}
        self._facts: dict[Value, list[_Sum]] = defaultdict(list)  # sums that are not negative here, by each term
        self._added: list[Value] = []
        self._visit(body)

    def _visit(self, body: Sequence[Node]) -> None:
        for node in body:
            if isinstance(node, Op):
                self._visit_op(node)
            elif isinstance(node, Branch) and node.condition:
                self._assume(node.condition, holds=False)
            elif isinstance(node, Loop):
                with self._scope():
                    if (counter := counter_of(node)) and self._ranges.counts_up(counter.variable):
                        self._note(self._sum(counter.limit).minus(self._sum(counter.variable), 1))
                    self._visit(node.body)
            elif isinstance(node, Block):
                with self._scope():
                    self._visit(node.body)
                # Nothing else leaves the block in `IF EXIT THEN`, so its condition holds from here on.
                first = node.body[0]
                if self._edges[node] == 1 and isinstance(first, Branch) and first.target is node and first.condition:
                    self._assume(first.condition, holds=True)

    def _visit_op(self, op: Op) -> None:
        if op.opcode is opcodes.BOUNDED:
            index, extent = map(self._sum, op.args)
            self._sums[op] = index
            unproved = [each for each in (index, extent.minus(index, 1)) if not self._is_natural(each)]
            if not unproved:
                self.needless.add(op)
            for each in unproved:
                self._note(each)
        elif op.opcode is opcodes.FAULT_IF:
            if isinstance(test := op.args[0], Op) and test.opcode is opcodes.EQ:
                left, right = map(self._sum, test.args)
                self.needless.update([op] if self._is_natural(left.minus(right, 1)) else [])
            self._assume(op.args[0], holds=False)
        elif op.opcode.pure or op.opcode in opcodes.DIVISIONS:
            args = (self._equals.get(arg, arg) if (n := integer_of(arg)) is None else n for arg in op.args)
            self._equals[op] = self._expressions.setdefault((op.opcode, op.attribute, *args), op)
            if (total := self._linear(op)) and len(total.terms) <= _MOST_TERMS:
                self._sums[op] = total

    def _linear(self, op: Op) -> _Sum | None:
        if op.opcode is opcodes.ADD or op.opcode is opcodes.SUB:
            if all(self._ranges.of(arg).within(_CANNOT_WRAP) for arg in op.args):
                return self._sum(op.args[0]).plus(self._sum(op.args[1]), 1 if op.opcode is opcodes.ADD else -1)
        elif op.opcode is opcodes.MUL and (factor := integer_of(op.args[1])) is not None:
            bounds = self._ranges.of(op.args[0])
            if bounds.low * factor in _CANNOT_WRAP and bounds.high * factor in _CANNOT_WRAP:
                return _ZERO.plus(self._sum(op.args[0]), factor)
        return None

    def _sum(self, value: Value) -> _Sum:
        if (number := integer_of(value)) is not None:
            return _Sum({}, number)
        return self._sums.get(value) or _Sum({self._equals.get(value, value): 1})

    @contextmanager
    def _scope(self) -> Iterator[None]:
        mark = len(self._added)
        yield
        while len(self._added) > mark:
            self._facts[self._added.pop()].pop()

    def _note(self, fact: _Sum) -> None:
        facts = [fact]
        for value, times in fact.terms.items():  # what is below a minimum is below both of its operands
            if isinstance(value, Op) and value.opcode is opcodes.MIN and times > 0:
                facts += [self._replaced(fact, value, self._sum(arg)) for arg in value.args]
        for each in facts:
            for value in each.terms:
                self._facts[value].append(each)
                self._added.append(value)

    def _assume(self, condition: Value, *, holds: bool) -> None:
        for test, left, right in implied_comparisons(condition, holds):
            for fact in self._implied(test, self._sum(left), self._sum(right)):
                self._note(fact)

    def _implied(self, test: Opcode, left: _Sum, right: _Sum) -> list[_Sum]:
        if test is opcodes.GT or test is opcodes.GE:
            return [left.minus(right, int(test is opcodes.GT))]
        if test is opcodes.LT or test is opcodes.LE:
            return [right.minus(left, int(test is opcodes.LT))]
        if test is opcodes.ULT:
            return [left, right.minus(left, 1)] if self._is_natural(right, 0) else []
        gaps = [left.minus(right), right.minus(left)]
        return gaps if test is opcodes.EQ else [gap.minus(_ZERO, 1) for gap in gaps if self._is_natural(gap, 0)]

    def _is_natural(self, goal: _Sum, cases: int = _MOST_CASES) -> bool:
        """Whether a sum is sure not to be negative here."""
        if self._least(goal) >= 0:
            return True
        for value, times in goal.terms.items():
            useful = [fact for fact in self._facts[value][-_MOST_FACTS:] if fact.terms[value] * times > 0]
            if any(self._least(goal.minus(fact)) >= 0 for fact in useful):
                return True
        return cases > 0 and any(self._holds_by_cases(goal, op, cases - 1) for op in goal.terms if isinstance(op, Op))

    def _holds_by_cases(self, goal: _Sum, op: Op, cases: int) -> bool:
        """Tries to prove a goal with what one of its terms chooses between, or is bounded by, in the term's place."""
        is_added = goal.terms[op] > 0

        def holds_with(replacement: _Sum) -> bool:
            return self._is_natural(self._replaced(goal, op, replacement), cases)

        def holds_if_chosen(choice: Value, *, holds: bool) -> bool:
            with self._scope():
                self._assume(op.args[0], holds=holds)
                return holds_with(self._sum(choice))

        if op.opcode is opcodes.MIN or op.opcode is opcodes.MAX:
            needs_both = is_added == (op.opcode is opcodes.MIN)
            return (all if needs_both else any)(holds_with(self._sum(arg)) for arg in op.args)
        if op.opcode is opcodes.SELECT:
            return holds_if_chosen(op.args[1], holds=True) and holds_if_chosen(op.args[2], holds=False)
        if op.opcode is opcodes.REM:
            dividend, divisor = map(self._sum, op.args)
            if is_added:
                return self._is_natural(dividend, cases) and holds_with(_ZERO)
            return self._least(divisor) >= 0 and holds_with(divisor.minus(_ZERO, 1))
        return False

    def _replaced(self, total: _Sum, value: Value, replacement: _Sum) -> _Sum:
        return total.plus(replacement.minus(_Sum({value: 1})), total.terms[value])

    def _least(self, total: _Sum) -> int:
        ends = ((times, self._ranges.of(value)) for value, times in total.terms.items())
        return total.constant + sum(times * (bounds.low if times > 0 else bounds.high) for times, bounds in ends)
