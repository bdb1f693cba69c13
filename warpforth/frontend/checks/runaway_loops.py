"""The `runaway-loop` error: a counted loop whose step cannot end it."""

from collections.abc import Hashable

from warpforth.frontend.checks.linear_forms import LinearForm, counts_up
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.ir.attributes import Register
from warpforth.ir.nodes import Loop
from warpforth.ir.types import Scalar

# A longer step wraps round in so few iterations that it may be intended.
_LONGEST_STEP = 2**31


def runaway_problem(loop: Loop, step: int, start_minus_limit: LinearForm) -> Problem | None:
    """Reports a loop whose step is 0 or leads away from its limit. Only the sign and size of `step` matter."""

    def problem(message: str, help: str) -> Problem:
        assert loop.back_edge
        related = [Label(loop.back_edge.site, "ends only when the index crosses the limit")]
        return Problem("runaway-loop", loop.site, message, related=related, help=help)

    if step == 0:
        return problem("this loop's step is 0, so its index never moves", "`+LOOP` takes the step from the stack")
    if loop.starts_below_limit:
        note = "to count down, write `limit start DO .. -1 +LOOP`, whose last index is the limit"
        return problem("a `+DO` counts up, but this one's step is negative", note) if step < 0 else None
    # How far the start must lie on the wrong side. At the limit, `?DO` skips, and a step down ends the loop.
    least, direction = (1 if loop.site.key == "?do" or step < 0 else 0), (1 if step > 0 else -1)
    only_grows = all(
        _is_never_negative(term) and factor * direction > 0 for term, factor in start_minus_limit.terms.items()
    )
    if abs(step) > _LONGEST_STEP or start_minus_limit.constant * direction < least or not only_grows:
        return None
    where = "is not below its limit" if step > 0 else "is below its limit and its step is negative"
    return problem(
        f"this loop's start {where}, so the index must wrap round before it ends",
        "the limit comes first, `limit start DO`, and the body always runs at least once",
    )


def _is_never_negative(term: Hashable) -> bool:
    return counts_up(term) or isinstance(term, Register) or (isinstance(term, Scalar) and term.is_dimension)
