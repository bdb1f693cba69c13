"""Solves a dimension's expression for its one unknown, by bisection."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress

from warpforth import limits
from warpforth.ir.evaluate import EvaluationError

Formula = Callable[[int], int]  # may raise `EvaluationError`
_PROBES = [0, *(2**power for power in range(limits.DIMENSION.bit_length())), limits.DIMENSION]


def least_reaching(formula: Formula, target: int) -> int | None:
    """The least unknown for which a formula that never falls gives `target` or more. None for any other formula."""
    below, before, found = -1, None, None
    with suppress(EvaluationError):
        for probe in _PROBES:
            value = formula(probe)
            if before is not None and value < before:
                return None
            if found is None and value >= target:
                found = below + 1 + bisect_left(range(below + 1, probe), target, key=formula)
            if value > limits.DIMENSION:  # further on it may overflow
                break
            below, before = probe, value
        return found
    return None


def solve(formula: Formula, target: int) -> int | None:
    """The only unknown for which a rising or a falling formula gives `target`, or None."""
    with suppress(EvaluationError):
        found = least_reaching(formula, target)
        if found is None or formula(found) != target:
            found = least_reaching(lambda unknown: -formula(unknown), -target)
        if found is not None and formula(found) == target != formula(found + 1):
            return found
    return None
