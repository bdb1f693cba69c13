"""Finds tests of data that can have only one outcome, for the `constant-test` warning."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.dtypes import CELL_MAX, TILES, DType
from warpforth.frontend.checks.block_ranges import THRESHOLDS
from warpforth.frontend.kinds import Kinds, dtype_of
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.graph import UnitGraph, Use
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import ANY, Range, Ranges, exactly, range_of_type
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Const, Loop, Op, Value, integer_of, is_op
from warpforth.ir.types import Scalar
from warpforth.text import quoted
from warpforth.words import VOCABULARY, control

_MAX_DEPTH = 8  # operations between a test and the data
_EQUALITIES = (opcodes.EQ, opcodes.NE)
# Each ordering's outcome once `left - right` has reached its threshold.
_ORDERINGS = {opcodes.LT: False, opcodes.ULT: False, opcodes.LE: False, opcodes.GE: True, opcodes.GT: True}
# The result of one of these counts as data even if it comes from an index, since a test of it is not a bounds check.
_DATA_OPERATIONS = {opcodes.AND, opcodes.OR, opcodes.XOR, opcodes.REM, opcodes.UREM, opcodes.FLAG}


class _Facts(NamedTuple):
    """What is known about an integer value."""

    range: Range = ANY
    is_data: bool = False  # rather than an index, whose tests are guards and are never reported
    # Whether the range depends on a named constant. With another value for it, the test may go both ways.
    uses_a_named_constant: bool = False
    has_a_bit_set: bool = False

    def excludes(self, number: int) -> bool:
        """Whether the value can never equal this number."""
        low, high, zeros = self.range
        return not low <= number <= high or bool(number % 2**zeros) or (self.has_a_bit_set and not number)


class ConstantTests:
    """Bounds the values that a unit's tests compare, by following each back through a few operations."""

    def __init__(self, graph: UnitGraph, kinds: Kinds) -> None:
        self._graph = graph
        self._kinds = kinds
        self._rules = Ranges(())
        self._named_constants = set(graph.named_constants)
        self._cache: dict[tuple[Value, int], _Facts] = {}
        self._given: dict[Value, _Facts] = {}
        self._test_tokens: set[object] = set()
        self._joined: dict[Value, opcodes.Opcode] = {}  # by comparison: the opcode that joins its flag to another
        self._negations: dict[Value, Value] = {}  # by comparison, for a word such as `U<=` that gives its opposite
        for use in (event for event in graph.uses_and_merges if isinstance(event, Use)):
            if isinstance(use.word, UserWord):
                assert use.word.summary
                outputs, is_hook = zip(use.results, use.word.summary.outputs, strict=True), use.word.is_hook
                self._given.update(
                    (value, _Facts(each.range, is_data=True, uses_a_named_constant=is_hook))
                    for value, each in outputs
                    if each.range
                )
                continue
            if "flag" in use.word.inputs or "flag" in use.word.outputs or use.word is control.OF:
                self._test_tokens.add(use.token)
            if use.results and is_op(use.results[0], opcodes.FLAG):
                self._record_negation(use.results[0])
            args = use.args
            if len(args) == 2 and is_op(args[0], opcodes.FLAG) and is_op(args[1], opcodes.FLAG) and use.results:
                self._record_joined_flags(use.results[0])
            if self._named_constants and not self._named_constants.isdisjoint(map(graph.resolve, args)):
                self._named_constants.update(result for result in use.results if isinstance(result, Const))

    def _record_negation(self, flag: Value) -> None:
        if isinstance(flag, Op) and isinstance(condition := flag.args[0], Op) and condition.opcode is opcodes.NOT:
            self._negations[condition.args[0]] = condition

    def _record_joined_flags(self, joined: Value) -> None:
        """Records that two comparisons' flags are the operands of one operation, such as `AND`."""
        if isinstance(joined, Op):
            self._joined.update((flag.args[0], joined.opcode) for flag in joined.args if isinstance(flag, Op))

    def range_for_callers(self, value: Value) -> Range | None:
        """Returns the range of an output for the word's summary, if it says anything about data."""
        facts = self._of(value)
        return facts.range if facts.is_data and not facts.uses_a_named_constant and facts.range != ANY else None

    def problems(self) -> Iterator[Problem]:
        for node in self._graph.nodes if self._test_tokens else ():
            if isinstance(node, Loop):
                self._visit_loop(node)
            elif isinstance(node, Op) and node.site in self._test_tokens and (problem := self._check(node)):
                yield problem

    def _visit_loop(self, loop: Loop) -> None:
        """Records that an index that counts up from 0 or more is never negative, whatever its limit."""
        counter = counter_of(loop)
        if counter and (integer_of(counter.step) or 0) > 0 and self._of(counter.start).range.low >= 0:
            self._given[counter.variable] = _Facts(Range(0, CELL_MAX))

    def _check(self, test: Op) -> Problem | None:
        if test.opcode not in _EQUALITIES and test.opcode not in _ORDERINGS:
            return None
        if test.opcode in _EQUALITIES and is_op(test.args[0], opcodes.FLAG) and integer_of(test.args[1]) == 0:
            return None  # a flag compared with zero, as in nearly every `IF`
        sides = [self._of(arg) for arg in test.args]
        data = next((side for side in sides if side.is_data), None)
        if data is None or data.uses_a_named_constant or (holds := _constant_outcome(test, *sides)) is None:
            return None
        condition = self._negations.get(test, test)
        holds = holds == (condition is test)
        if test.opcode in _ORDERINGS and self._joined.get(condition) is (opcodes.AND if holds else opcodes.OR):
            return None  # one end of a range check, which the other end decides
        low, high, zeros = data.range
        name, label = quoted(test.site.text), f"the value is from {low:,} to {high:,}" if low < high else f"it is {low}"
        if high - low > CELL_MAX:
            label = f"the value is a multiple of {2**zeros:,}" if zeros else "the value has a bit set"
        note = ""
        if any(_is_inverted(self._graph.resolve(arg)) for arg in test.args):
            note = "`NOT` inverts every bit: for a logical not, write `0=`"
        elif (low, high) == (-1, 0):
            note = "a true flag is -1"
        elif low == 0 and any(side.range.high < 0 for side in sides):
            note = "an unsigned element is zero-extended, so it is never negative"
        word = VOCABULARY[test.site.key]
        if "flag" in word.inputs:  # such a word compares its flag with zero
            message = f"the flag of this {name} is always {str(holds == (test.opcode is opcodes.NE)).lower()}"
        elif word is control.OF:  # it skips its arm if the two differ
            message = f"this {name} {'never' if holds else 'always'} matches"
        else:
            message = f"this {name} is always {str(holds).lower()}"
        return Problem("constant-test", test.site, message, label=label, help=note)

    def _of(self, value: Value, depth: int = _MAX_DEPTH) -> _Facts:
        value = self._graph.resolve(value)
        if (number := integer_of(value)) is not None:
            return _Facts(exactly(number), uses_a_named_constant=value in self._named_constants)
        if not isinstance(value, Op) or not depth:
            return self._given.get(value) or _Facts(is_data=True)
        if (value, depth) not in self._cache:
            self._cache[value, depth] = self._of_op(value, depth - 1)
        return self._cache[value, depth]

    def _of_op(self, op: Op, depth: int) -> _Facts:
        opcode = op.opcode
        if opcode is opcodes.PART:
            return self._of(op.args[0], depth)
        if opcode in opcodes.ACCESSES:
            return _facts_of_element(op.attribute_as(Access).dtype or dtype_of(self._kinds.of(op.args[-1])))
        if opcode is opcodes.PARAM and not op.attribute_as(Scalar).is_dimension:
            return _facts_of_element(op.attribute_as(Scalar).dtype)
        if opcode is opcodes.FLAG or opcode is opcodes.BALLOT:
            return _Facts(self._rules.result(op, [ANY]), is_data=True)
        operands = [self._of(arg, depth) for arg in op.args]
        found = self._rules.result(op, [each.range for each in operands])
        multiple = 2**found.zeros
        found = found._replace(low=-(-found.low // multiple) * multiple, high=found.high // multiple * multiple)
        if _is_inverted(op):
            low, high, _ = operands[0].range
            # What `NOT` makes of a masked value is never zero, whatever the mask.
            is_named = operands[0].uses_a_named_constant and not 0 <= low < high
            return _Facts(Range(~high, ~low), is_data=True, uses_a_named_constant=is_named)
        return _Facts(
            found,
            is_data=opcode in _DATA_OPERATIONS or any(each.is_data for each in operands),
            uses_a_named_constant=any(each.uses_a_named_constant for each in operands),
            has_a_bit_set=opcode is opcodes.OR and any(each.excludes(0) for each in operands),
        )


def _facts_of_element(dtype: DType | None) -> _Facts:
    return _Facts(range_of_type(dtype) if dtype and dtype not in TILES else ANY, is_data=True)


def _is_inverted(value: Value) -> bool:
    return isinstance(value, Op) and is_op(value, opcodes.XOR) and integer_of(value.args[1]) == -1


def _constant_outcome(test: Op, left: _Facts, right: _Facts) -> bool | None:
    """Returns a comparison's outcome if it is always the same.

    A named constant counts in a test for equality, where it is a sentinel, but not in an ordering, where it is a bound
    that may be tuned.
    """
    a, b = left.range, right.range
    if test.opcode in _EQUALITIES:
        pairs = ((left, b), (right, a))
        differ = any(side.excludes(other.low) for side, other in pairs if other.low == other.high)
        if differ or a.high < b.low or b.high < a.low:
            return test.opcode is opcodes.NE
        return test.opcode is opcodes.EQ if a.low == a.high == b.low == b.high else None
    if (
        left.uses_a_named_constant
        or right.uses_a_named_constant
        or (test.opcode is opcodes.ULT and min(a.low, b.low) < 0)
    ):
        return None
    threshold, outcome = THRESHOLDS[test.opcode], _ORDERINGS[test.opcode]
    if a.low - b.high >= threshold:
        return outcome
    return not outcome if a.high - b.low < threshold else None
