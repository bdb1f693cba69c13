"""The header's `assert` lines, checked before a launch."""

from collections.abc import Mapping, Sequence

from warpforth import limits
from warpforth.errors import ArgumentError
from warpforth.frontend.header.expressions import Expression
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.ir.evaluate import EvaluationError
from warpforth.meter import Meter
from warpforth.text import printable, quoted


def check(assertions: Sequence[Expression], scalars: Mapping[str, int | float]) -> None:
    steps = Meter(limits.FILE_STEPS)
    for assertion in assertions:
        spelt = quoted(f"assert {assertion.text}", 200)
        try:
            if assertion.values(scalars, steps)[0]:
                continue
            verdict = "does not hold"
        except EvaluationError as error:
            verdict = str(error)
        constants = (each for each in assertion.unit.parse.found.values() if isinstance(each, Constant))
        values = {each.name: each.value for each in constants} | {
            each.name: scalars[each.name] for each in assertion.scalars
        }
        where = " with " + ", ".join(f"{quoted(name)} = {value}" for name, value in values.items()) if values else ""
        message = printable(assertion.directive.documentation)
        raise ArgumentError(f"{message}{': ' * bool(message)}{spelt} {verdict}{where}")
