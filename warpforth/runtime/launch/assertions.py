"""The header's `assert` lines, checked before a launch."""

from collections.abc import Mapping

from warpforth import limits
from warpforth.errors import ArgumentError
from warpforth.ir.evaluate import EvaluationError
from warpforth.meter import Meter
from warpforth.runtime.interface import KernelInterface
from warpforth.text import printable, quoted


def check_assertions(interface: KernelInterface, scalars: Mapping[str, int | float]) -> None:
    """Checks each assertion whose params are all among `scalars`."""
    steps = Meter(limits.FILE_STEPS)
    for assertion in interface.assertions:
        if not all(name in scalars for name in assertion.scalars):
            continue
        try:
            if assertion.evaluate(interface.signature.precision, scalars, steps=steps)[0]:
                continue
            verdict = "does not hold"
        except EvaluationError as error:
            verdict = str(error)
        message = f"{quoted(f'assert {assertion.text}', 200)} {verdict}"
        if values := {**assertion.constants, **{name: scalars[name] for name in assertion.scalars}}:
            message += " with " + ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
        raise ArgumentError(f"{printable(assertion.documentation)}: {message}" if assertion.documentation else message)
