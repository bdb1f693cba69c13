"""The `constant-test` warning: a test of data that can go only one way."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.dtypes import CELL_MAX, TILES, DType
from warpforth.frontend.checks.spreads import THRESHOLDS
from warpforth.frontend.kinds import Kinds, dtype_of
from warpforth.frontend.summary import HOOK, UserWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.events import Trace, Use
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import ANY, Range, Ranges, exactly, range_of_type
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Const, Loop, Op, Value, integer_of, is_op, walk
from warpforth.ir.types import Scalar
from warpforth.text import quoted
from warpforth.words import VOCABULARY, control

_DEEPEST = 8  # operations between a test and the data
_EQUALITIES = (opcodes.EQ, opcodes.NE)
# Each one's answer from its threshold on.
_ORDERINGS = {opcodes.LT: False, opcodes.ULT: False, opcodes.LE: False, opcodes.GE: True, opcodes.GT: True}
# What these make of an index is data too: a test of it is no mere guard.
_MAKING_DATA = {opcodes.AND, opcodes.OR, opcodes.XOR, opcodes.REM, opcodes.FLAG}


class _Known(NamedTuple):
    range: Range = ANY
    is_data: bool = False
    # Whether a named constant has a say in the range. With another value, the test may go both ways.
    is_tunable: bool = False
    has_a_bit_set: bool = False

    def excludes(self, number: int) -> bool:
        low, high, zeros = self.range
        return not low <= number <= high or bool(number % 2**zeros) or (self.has_a_bit_set and not number)


class ConstantTests:
    def __init__(self, trace: Trace, kinds: Kinds) -> None:
        self._trace = trace
        self._kinds = kinds
        self._rules = Ranges(())
        self._tunable = set(trace.named_constants)
        self._known: dict[tuple[Value, int], _Known] = {}
        self._given: dict[Value, _Known] = {}
        self._testing: set[object] = set()
        self._joined: dict[Value, opcodes.Opcode] = {}  # for a comparison: what joins its flag to another
        for use in (event for event in trace.events if isinstance(event, Use)):
            if isinstance(use.word, UserWord):
                assert use.word.summary
                outputs, is_hook = zip(use.results, use.word.summary.outputs, strict=True), use.word.origin == HOOK
                self._given.update((value, _Known(each.range, True, is_hook)) for value, each in outputs if each.range)
                continue
            if "flag" in use.word.inputs or "flag" in use.word.outputs or use.word is control.OF:
                self._testing.add(use.token)
            if len(use.args) == 2 and all(is_op(arg, opcodes.FLAG) for arg in use.args) and use.results:
                self._note_halves(use.results[0])
            if self._tunable and not self._tunable.isdisjoint(map(trace.resolve, use.args)):
                self._tunable.update(result for result in use.results if isinstance(result, Const))

    def _note_halves(self, joined: Value) -> None:
        if isinstance(joined, Op):
            self._joined.update((flag.args[0], joined.opcode) for flag in joined.args if isinstance(flag, Op))

    def range_for_callers(self, value: Value) -> Range | None:
        known = self._of(value)
        return known.range if known.is_data and not known.is_tunable and known.range != ANY else None

    def problems(self) -> Iterator[Problem]:
        for node in walk(self._trace.body) if self._testing else ():
            if isinstance(node, Loop):
                self._visit_loop(node)
            elif isinstance(node, Op) and node.site in self._testing and (problem := self._check(node)):
                yield problem

    def _visit_loop(self, loop: Loop) -> None:
        """An index that counts up from a number that is not negative stays so, whatever its limit."""
        counter = counter_of(loop)
        if counter and (integer_of(counter.step) or 0) > 0 and self._of(counter.start).range.low >= 0:
            self._given[counter.variable] = _Known(Range(0, CELL_MAX))

    def _check(self, test: Op) -> Problem | None:
        if test.opcode not in _EQUALITIES and test.opcode not in _ORDERINGS:
            return None
        if test.opcode in _EQUALITIES and is_op(test.args[0], opcodes.FLAG) and integer_of(test.args[1]) == 0:
            return None  # as for nearly every `IF`
        sides = [self._of(arg) for arg in test.args]
        data = next((side for side in sides if side.is_data), None)
        if data is None or data.is_tunable or (holds := _verdict(test, *sides)) is None:
            return None
        if test.opcode in _ORDERINGS and self._joined.get(test) is (opcodes.AND if holds else opcodes.OR):
            return None  # one end of a range check, which the other end decides
        low, high, zeros = data.range
        name, label = quoted(test.site.text), f"the value is from {low:,} to {high:,}" if low < high else f"it is {low}"
        if high - low > CELL_MAX:
            label = f"the value is a multiple of {2**zeros:,}" if zeros else "the value has a bit set"
        note = ""
        if any(_is_inverted(self._trace.resolve(arg)) for arg in test.args):
            note = "`NOT` inverts every bit: for a logical not, write `0=`"
        elif (low, high) == (-1, 0):
            note = "a true flag is -1"
        elif low == 0 and any(side.range.high < 0 for side in sides):
            note = "an unsigned element is zero-extended, so it is never negative"
        word = VOCABULARY[test.site.key]
        if "flag" in word.inputs:  # which compares its flag with zero
            message = f"the flag of this {name} is always {str(holds == (test.opcode is opcodes.NE)).lower()}"
        elif word is control.OF:  # which skips its arm if the two differ
            message = f"this {name} {'never' if holds else 'always'} matches"
        else:
            message = f"this {name} is always {str(holds).lower()}"
        return Problem("constant-test", test.site, message, label, help=note)

    def _of(self, value: Value, depth: int = _DEEPEST) -> _Known:
        value = self._trace.resolve(value)
        if (number := integer_of(value)) is not None:
            return _Known(exactly(number), is_tunable=value in self._tunable)
        if not isinstance(value, Op) or not depth:
            return self._given.get(value) or _Known(is_data=True)
        if (value, depth) not in self._known:
            self._known[value, depth] = self._of_op(value, depth - 1)
        return self._known[value, depth]

    def _of_op(self, op: Op, depth: int) -> _Known:
        opcode = op.opcode
        if opcode is opcodes.PART:
            return self._of(op.args[0], depth)
        if opcode in opcodes.ACCESSES:
            return _element(op.attribute_as(Access).dtype or dtype_of(self._kinds.of(op.args[-1])))
        if opcode is opcodes.PARAM and not op.attribute_as(Scalar).is_dimension:
            return _element(op.attribute_as(Scalar).dtype)
        if opcode is opcodes.FLAG or opcode is opcodes.BALLOT:
            return _Known(self._rules.result(op, [ANY]), is_data=True)
        operands = [self._of(arg, depth) for arg in op.args]
        found = self._rules.result(op, [each.range for each in operands])
        unit = 2**found.zeros
        found = found._replace(low=-(-found.low // unit) * unit, high=found.high // unit * unit)
        if _is_inverted(op):
            low, high, _ = operands[0].range
            # What `NOT` makes of a masked value is never zero, whatever the mask.
            return _Known(Range(~high, ~low), True, operands[0].is_tunable and not 0 <= low < high)
        return _Known(
            found,
            opcode in _MAKING_DATA or any(each.is_data for each in operands),
            any(each.is_tunable for each in operands),
            opcode is opcodes.OR and any(each.excludes(0) for each in operands),
        )


def _element(dtype: DType | None) -> _Known:
    return _Known(range_of_type(dtype) if dtype and dtype not in TILES else ANY, is_data=True)


def _is_inverted(value: Value) -> bool:
    return isinstance(value, Op) and is_op(value, opcodes.XOR) and integer_of(value.args[1]) == -1


def _verdict(test: Op, left: _Known, right: _Known) -> bool | None:
    """What a comparison always gives, if anything. A named constant counts as a sentinel, but not as a bound."""
    a, b = left.range, right.range
    if test.opcode in _EQUALITIES:
        pairs = ((left, b), (right, a))
        differ = any(side.excludes(other.low) for side, other in pairs if other.low == other.high)
        if differ or a.high < b.low or b.high < a.low:
            return test.opcode is opcodes.NE
        return test.opcode is opcodes.EQ if a.low == a.high == b.low == b.high else None
    if left.is_tunable or right.is_tunable or (test.opcode is opcodes.ULT and min(a.low, b.low) < 0):
        return None
    threshold, answer = THRESHOLDS[test.opcode], _ORDERINGS[test.opcode]
    return answer if a.low - b.high >= threshold else not answer if a.high - b.low < threshold else None
