"""Tighter ranges, from the conditions under which each operation runs and from a launch's assumptions.

They hold only for a thread that really reaches the operation, as on a GPU, and not for a vector's idle lanes.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from warpforth.dtypes import CELL_MAX, CELL_MIN, I32
from warpforth.ir import opcodes
from warpforth.ir.analysis.assumptions import SMALL, Assumptions
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import ANY, RULES, Range, Ranges, clipped
from warpforth.ir.attributes import Bound, Register, RegisterKind
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Op, Value, integer_of, is_op, ops_in, walk
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Scalar, ScalarKind
from warpforth.target import LaunchLimits

_OPPOSITES = {opcodes.LT: opcodes.GE, opcodes.LE: opcodes.GT, opcodes.EQ: opcodes.NE}
_OPPOSITES |= {opposite: test for test, opposite in _OPPOSITES.items()}
_TESTS = {*_OPPOSITES, opcodes.ULT}
# The operations that are value-numbered, so that a condition on one also bounds its repeats.
_REPEATABLE = {opcodes.REGISTER, opcodes.PARAM, opcodes.ADD, opcodes.SUB, opcodes.MUL}
_OF_THE_GRID_ALONG_X = (Register(RegisterKind.BID, 0), Register(RegisterKind.GDIM, 0))
_MAX_STEPS_IN_A_CONDITION = 64
_MAX_GUESSING_PASSES = 3
_NATURAL, _NARROW = Range(0, I32.integers[-1]), Range(I32.integers[0], I32.integers[-1])
_SMALL_DISTANCE = Range(1 - SMALL, SMALL - 1)  # between two elements of a small array

_Fact = tuple[Value, int, int]  # a value, and its least and greatest


class ConditionalRanges(Ranges):
    """Ranges that use conditions. Those from `of` hold wherever a value is used, and `of_operands` at one operation.

    The analysis guesses that each loop param which a comparison reads fits in 32 bits. It keeps the guesses only if a
    whole pass confirms them all, which proves them by induction.
    """

    def __init__(self, body: Sequence[Node], assumptions: Assumptions, launch_limits: LaunchLimits) -> None:
        self._assumptions = assumptions
        self._operands: dict[Op, Sequence[Range]] = {}
        self._tightened: set[Value] = set()  # whose ranges may have shrunk since their uses were visited
        self._facts: dict[Hashable, Range] = {}  # by value number, at the node being visited
        self._superseded: list[tuple[Hashable, Range]] = []
        # The same for values that are sure to be equal, as two uses of `GLOBAL-ID` are.
        self._value_numbers: dict[Value, int] = {}
        self._expressions: dict[Hashable, int] = {}
        self._edges = Counter(node.target for node in walk(body) if type(node) is Branch)
        self._guessable: set[Value] = set()
        self._guesses: dict[Value, Range] = {}
        self._starts: dict[Value, Range] = {}  # the initial range of each guessed param
        super().__init__(body, assumptions.block, launch_limits, trusts_shuffles=True)

    def of_operands(self, op: Op) -> Sequence[Range]:
        operands = self._operands[op]
        if self._tightened.isdisjoint(op.args):
            return operands
        pairs = zip(operands, map(self.of, op.args), strict=True)
        return [clipped(here, anywhere.low, anywhere.high) for here, anywhere in pairs]

    def tighten(self, found: Mapping[Value, Range]) -> None:
        self._tightened.update(found)
        super().tighten(found)

    def of_register(self, register: Register) -> Range:
        bounds = super().of_register(register)
        if register in _OF_THE_GRID_ALONG_X:
            most = self._assumptions.most_blocks
            return clipped(bounds, bounds.low, most if register.is_extent else most - 1)
        return bounds

    def _analyse(self, body: Sequence[Node]) -> None:
        tests = (op for op in ops_in(body) if op.opcode in _TESTS)
        self._guessable = {source for test in tests for arg in test.args for source in _with_addends(arg)}
        for passes in range(1, _MAX_GUESSING_PASSES + 2):
            self._forget()
            self._guesses.clear()
            self._visit_region(body)
            if not (wrong := {param for param, guess in self._guesses.items() if not _covers(guess, self.of(param))}):
                return
            self._guessable = self._guessable - wrong if passes < _MAX_GUESSING_PASSES else set()

    def _visit_region(self, body: Sequence[Node]) -> None:
        with self._scope():
            for node in body:
                if isinstance(node, Op):
                    self._visit_op(node)
                elif isinstance(node, Branch):
                    self._visit_branch(node)
                elif isinstance(node, (Block, Loop)):
                    self._visit(node)
                    self._visit_region(node.body)
                    # Nothing else leaves the block in `IF EXIT THEN`, so its condition holds from here on.
                    first = node.body[0]
                    if (
                        self._edges[node] == 1
                        and isinstance(first, Branch)
                        and first.target is node
                        and first.condition
                    ):
                        self._assume(first.condition, holds=True)

    def _visit_op(self, op: Op) -> None:
        operands, expression = [], [op.opcode, op.attribute]
        for arg in op.args:
            operands.append(self._here(arg))
            expression.append((arg.value,) if type(arg) is Const else self._value_numbers.get(arg, arg))
        self._operands[op] = operands
        if op.type is opcodes.INT:
            self._known[op] = self.result(op, operands)
        if op.opcode in _REPEATABLE:
            self._value_numbers[op] = self._expressions.setdefault(tuple(expression), op.serial)

    def _visit_branch(self, branch: Branch) -> None:
        with self._scope():
            if branch.condition and branch.args:
                self._assume(branch.condition, holds=True)
            self._visit(branch)
            if isinstance(loop := branch.target, Loop):
                for param, arg in zip(loop.params, branch.args, strict=True):
                    if param in self._guesses:
                        self._known[param] = self._starts[param].join(self._here(arg))
                        self._tightened.add(param)
        if branch.condition:
            self._assume(branch.condition, holds=False)

    def _visit_loop(self, loop: Loop) -> None:
        super()._visit_loop(loop)
        counter = counter_of(loop)
        for param, init in zip(loop.params, loop.inits, strict=True):
            if param in self._guessable and loop.back_edge and not (counter and param is counter.variable):
                start = self._starts[param] = self._here(init)
                if guess := next((each for each in (_NATURAL, _NARROW) if _covers(each, start)), None):
                    self._known[param] = self._guesses[param] = guess

    def result(self, op: Op, operands: Sequence[Range]) -> Range:
        if operands and type(op.attribute) is not Bound and (rule := RULES.get(op.opcode)):
            return rule(*operands)
        if op.opcode is opcodes.REGISTER:
            return self.of_register(op.attribute_as(Register))
        if op.opcode is opcodes.PARAM and op.attribute_as(Scalar).kind is ScalarKind.STRIDE:
            return _SMALL_DISTANCE if self._assumptions.is_small else ANY
        if op.opcode is opcodes.PARAM:
            param = op.attribute_as(Scalar)
            bounds = Range(1, SMALL) if param in self._assumptions.counts else super().result(op, operands)
            assumed = dict(self._assumptions.bounds).get(param)
            return clipped(bounds, assumed[0], assumed[-1]) if assumed else bounds
        if op.opcode is opcodes.LENGTH and self._assumptions.is_small:
            return Range(0, SMALL)
        result = super().result(op, operands)
        if op.attribute is Bound.STRIDED_POSITION and self._assumptions.is_small:
            return clipped(result, _SMALL_DISTANCE.low, _SMALL_DISTANCE.high)
        if op.opcode in (opcodes.ADD, opcodes.MUL) and op.attribute is Bound.ELEMENT_POSITION:
            return clipped(result, 0, SMALL - 1 if self._assumptions.is_small else CELL_MAX)
        return result

    def _here(self, value: Value) -> Range:
        bounds = self._known.get(value) or self.of(value)
        fact = self._facts.get(self._value_numbers.get(value, value), ANY)
        return bounds if fact is ANY else clipped(bounds, fact.low, fact.high)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        mark = len(self._superseded)
        yield
        while len(self._superseded) > mark:
            name, self._facts[name] = self._superseded.pop()

    def _assume(self, condition: Value, *, holds: bool) -> None:
        for test, left, right in implied_comparisons(condition, holds):
            for value, low, high in self._implied(test, left, right):
                name = self._value_numbers.get(value, value)
                self._superseded.append((name, self._facts.get(name, ANY)))
                self._facts[name] = clipped(self._here(value), low, high)

    def _implied(self, test: Opcode, left: Value, right: Value) -> list[_Fact]:
        if test is opcodes.GT or test is opcodes.GE:
            test, left, right = opcodes.LT if test is opcodes.GT else opcodes.LE, right, left
        a, b = self._here(left), self._here(right)
        if test is opcodes.EQ:
            return [(left, b.low, b.high), (right, a.low, a.high)]
        if test is opcodes.NE:
            return [_without(left, a, b), _without(right, b, a)]
        if test is opcodes.ULT:
            return [(left, 0, b.high - 1), (right, 1, CELL_MAX)] if b.low >= 0 else []
        gap = int(test is opcodes.LT)
        return [(left, CELL_MIN, b.high - gap), (right, a.low + gap, CELL_MAX)]


def _covers(outer: Range, inner: Range) -> bool:
    return outer.low <= inner.low and inner.high <= outer.high


def _without(value: Value, bounds: Range, other: Range) -> _Fact:
    excluded = other.low if other.low == other.high else None
    return value, bounds.low + (bounds.low == excluded), bounds.high - (bounds.high == excluded)


def _with_addends(value: Value) -> Sequence[Value]:
    return (value, *value.args) if isinstance(value, Op) and value.opcode in (opcodes.ADD, opcodes.SUB) else (value,)


def implied_comparisons(condition: Value, holds: bool) -> Iterator[tuple[Opcode, Value, Value]]:
    """The comparisons that follow if a condition holds, or if it fails. An integer holds if it is not zero."""
    pending = [(condition, holds)]
    for _ in range(_MAX_STEPS_IN_A_CONDITION):
        if not pending:
            return
        value, holds = pending.pop()
        if not isinstance(value, Op):
            continue
        if value.opcode in (opcodes.FLAG, opcodes.NOT):
            pending.append((value.args[0], holds == is_op(value, opcodes.FLAG)))
        elif value.opcode in ((opcodes.BOOL_AND, opcodes.AND) if holds else (opcodes.BOOL_OR, opcodes.OR)):
            pending += [(arg, holds) for arg in value.args]
        elif test := value.opcode if holds and value.opcode in _TESTS else _OPPOSITES.get(value.opcode):
            left, right = value.args
            yield test, left, right
            if test in (opcodes.EQ, opcodes.NE) and integer_of(right) == 0:
                pending.append((left, test is opcodes.NE))
