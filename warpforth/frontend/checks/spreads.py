"""How far a value spreads over the threads of a block whose shape is fixed, and what therefore comes out the same.

In a block of 256, `GLOBAL-ID` is a multiple of 256 plus 0 to 255, so all threads agree on `GLOBAL-ID 256 /`.
"""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

from warpforth.frontend.checks.linear import BlockStart, Linear, LinearForms
from warpforth.ir import opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Op, is_op
from warpforth.limits import Dim3

# For `left - right`: the least value at which a comparison has changed its answer.
THRESHOLDS = {opcodes.LT: 0, opcodes.GE: 0, opcodes.ULT: 0, opcodes.CROSSES_LIMIT: 0, opcodes.LE: 1, opcodes.GT: 1}
_MOST_TERMS_FOLLOWED = 64


class _Spread(NamedTuple):
    """A multiple of `unit` on which the block agrees, plus something from `low` to `high`."""

    low: int
    high: int
    unit: int

    def plus(self, other: "_Spread", factor: int = 1) -> "_Spread":
        low, high = sorted((other.low * factor, other.high * factor))
        return _Spread(self.low + low, self.high + high, math.gcd(self.unit, other.unit * factor))

    def straddles(self, threshold: int, period: int = 0) -> bool:
        """Whether threads can lie on both sides of the threshold, or of any whole number of periods from it."""
        low, high, unit = self.low - threshold, self.high - threshold, math.gcd(self.unit, period)
        return low // unit != high // unit if unit else low < 0 <= high


class _UnknownError(Exception):
    pass


class Spreads:
    """`varies` says whether threads may disagree on a term."""

    def __init__(self, forms: LinearForms, block: Dim3, varies: Callable[[Hashable], int]) -> None:
        self._forms = forms
        self._block = block
        self._varies = varies
        self._terms_left = 0

    def evens_out(self, op: Op) -> bool:
        """Whether the whole block is sure to get one answer."""
        self._terms_left = _MOST_TERMS_FOLLOWED
        try:
            return self._is_one_verdict(op) if op.opcode in THRESHOLDS else self._is_one_quotient(op)
        except _UnknownError:
            return False

    def _is_one_verdict(self, test: Op) -> bool:
        left, right, *step = map(self._forms.of, test.args)
        if test.opcode is opcodes.ULT and any(self._of(side).straddles(0) for side in (left, right)):
            return False  # an unsigned number wraps there
        difference = left.plus(right, -1)
        ends = [difference, *map(difference.plus, step)]  # a loop's test looks before and after the step
        return not any(self._of(end).straddles(THRESHOLDS[test.opcode]) for end in ends)

    def _is_one_quotient(self, op: Op) -> bool:
        if op.opcode not in (opcodes.DIV, opcodes.AND, opcodes.SHR, opcodes.ASHR):
            return False
        dividend, operand = (self._of(self._forms.of(arg)) for arg in op.args)
        number = operand.low
        if operand != (number, number, 0):
            return False
        if op.opcode is opcodes.DIV:  # which rounds a negative number the other way
            return dividend.low >= 0 and not dividend.straddles(0, number)
        if op.opcode is opcodes.AND:
            return not dividend.straddles(0, number & -number)
        return number in range(64) and not dividend.straddles(0, 1 << number)

    def _of(self, form: Linear) -> _Spread:
        spread = _Spread(form.constant, form.constant, 0)
        for term, factor in form.terms.items():
            spread = spread.plus(self._of_term(term), factor)
        return spread

    def _of_term(self, term: Hashable) -> _Spread:
        self._terms_left -= 1
        if self._terms_left < 0:
            raise _UnknownError
        if isinstance(term, Register) and term.kind in (RegisterKind.TID, RegisterKind.BDIM):
            extent = self._block[term.axis]
            return _Spread(0, extent - 1, 0) if term.kind is RegisterKind.TID else _Spread(extent, extent, 0)
        if isinstance(term, BlockStart):
            return _Spread(0, 0, self._block[term.axis])
        if counter := self._forms.counters.get(term):
            step = self._of(self._forms.of(counter.step))
            if step.low == step.high:
                return self._of(self._forms.of(counter.start)).plus(_Spread(0, 0, math.gcd(step.low, step.unit)))
        if self._varies(term):
            raise _UnknownError
        if isinstance(term, Op) and is_op(term, opcodes.MUL):  # as the step of a grid-stride loop is
            factors = (self._of(self._forms.of(arg)) for arg in term.args)
            return _Spread(
                0, 0, math.prod(math.gcd(each.low, each.unit) if each.low == each.high else 1 for each in factors)
            )
        return _Spread(0, 0, 1)
