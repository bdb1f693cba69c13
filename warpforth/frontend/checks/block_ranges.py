"""Bounds how far a value varies within a block of fixed shape, to prove that all its threads get one result.

In a block of 256, `GLOBAL-ID` is a multiple of 256 plus 0 to 255, so all threads agree on `GLOBAL-ID 256 /`.
"""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

from warpforth.frontend.checks.linear_forms import BlockStart, LinearForm, LinearForms
from warpforth.ir import opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Op, is_op
from warpforth.limits import Dim3

# For each comparison, the least value of `left - right` at which its outcome has flipped.
THRESHOLDS = {opcodes.LT: 0, opcodes.GE: 0, opcodes.ULT: 0, opcodes.CROSSES_LIMIT: 0, opcodes.LE: 1, opcodes.GT: 1}
_MAX_TERMS_FOLLOWED = 64


class _BlockRange(NamedTuple):
    """A value as a multiple of `modulus` on which the whole block agrees, plus an offset from `low` to `high`."""

    low: int
    high: int
    modulus: int

    def plus(self, other: "_BlockRange", factor: int = 1) -> "_BlockRange":
        low, high = sorted((other.low * factor, other.high * factor))
        return _BlockRange(self.low + low, self.high + high, math.gcd(self.modulus, other.modulus * factor))

    def straddles(self, threshold: int, period: int = 0) -> bool:
        """Whether threads can lie on both sides of the threshold, or of any whole number of periods from it."""
        low, high, modulus = self.low - threshold, self.high - threshold, math.gcd(self.modulus, period)
        return low // modulus != high // modulus if modulus else low < 0 <= high


class _UnboundedError(Exception):
    """A term varies between threads in a way that cannot be bounded, or is too complex to follow."""


class BlockRanges:
    """Proves comparisons and divisions uniform in a block. `varies` says whether threads may disagree on a term."""

    def __init__(self, forms: LinearForms, block: Dim3, varies: Callable[[Hashable], int]) -> None:
        self._forms = forms
        self._block = block
        self._varies = varies
        self._terms_left = 0

    def is_uniform(self, op: Op) -> bool:
        """Whether every thread of the block is sure to get the same result from an operation."""
        self._terms_left = _MAX_TERMS_FOLLOWED
        try:
            return self._is_uniform_test(op) if op.opcode in THRESHOLDS else self._is_uniform_quotient(op)
        except _UnboundedError:
            return False

    def _is_uniform_test(self, test: Op) -> bool:
        left, right, *step = map(self._forms.of, test.args)
        if test.opcode is opcodes.ULT and any(self._of(side).straddles(0) for side in (left, right)):
            return False  # an unsigned number wraps there
        difference = left.plus(right, -1)
        ends = [difference, *map(difference.plus, step)]  # a loop's test looks before and after the step
        return not any(self._of(end).straddles(THRESHOLDS[test.opcode]) for end in ends)

    def _is_uniform_quotient(self, op: Op) -> bool:
        if op.opcode not in (opcodes.DIV, opcodes.AND, opcodes.SHR, opcodes.ASHR):
            return False
        dividend, operand = (self._of(self._forms.of(arg)) for arg in op.args)
        number = operand.low
        if operand != (number, number, 0):
            return False
        if op.opcode is opcodes.DIV:  # it rounds a negative number the other way
            return dividend.low >= 0 and not dividend.straddles(0, number)
        if op.opcode is opcodes.AND:
            return not dividend.straddles(0, number & -number)
        return number in range(64) and not dividend.straddles(0, 1 << number)

    def _of(self, form: LinearForm) -> _BlockRange:
        total = _BlockRange(form.constant, form.constant, 0)
        for term, factor in form.terms.items():
            total = total.plus(self._of_term(term), factor)
        return total

    def _of_term(self, term: Hashable) -> _BlockRange:
        self._terms_left -= 1
        if self._terms_left < 0:
            raise _UnboundedError
        if isinstance(term, Register) and term.kind in (RegisterKind.TID, RegisterKind.BDIM):
            extent = self._block[term.axis]
            return _BlockRange(0, extent - 1, 0) if term.kind is RegisterKind.TID else _BlockRange(extent, extent, 0)
        if isinstance(term, BlockStart):
            return _BlockRange(0, 0, self._block[term.axis])
        if counter := self._forms.counters.get(term):
            step = self._of(self._forms.of(counter.step))
            if step.low == step.high:
                return self._of(self._forms.of(counter.start)).plus(_BlockRange(0, 0, math.gcd(step.low, step.modulus)))
        if self._varies(term):
            raise _UnboundedError
        if isinstance(term, Op) and is_op(term, opcodes.MUL):  # such as the step of a grid-stride loop
            factors = (self._of(self._forms.of(arg)) for arg in term.args)
            return _BlockRange(
                0, 0, math.prod(math.gcd(each.low, each.modulus) if each.low == each.high else 1 for each in factors)
            )
        return _BlockRange(0, 0, 1)
