"""The `grid` and `block` directives: Forth that the host evaluates before a launch."""

from collections.abc import Mapping
from typing import NamedTuple

from warpforth.frontend.directives import Directive, HeaderError
from warpforth.frontend.kinds import is_float
from warpforth.frontend.parser import parse
from warpforth.frontend.problems import Label, count
from warpforth.frontend.source import quoted
from warpforth.frontend.steps import Binding
from warpforth.frontend.unit import Unit, check_code
from warpforth.frontend.walker import walk_top_level
from warpforth.ir.types import Array
from warpforth.words import control
from warpforth.words.entry import Primitive

_ALLOWED = "the expression may use numbers, scalar params and built-in words that only compute"


class Extent(NamedTuple):
    text: str
    unit: Unit
    is_fixed: bool


def read_extent(directive: Directive, scope: Mapping[str, Binding]) -> Extent:
    tokens = directive.arguments
    is_fixed = bool(tokens) and tokens[-1].key == "fixed" and (directive.key == "block" and len(tokens) > 1)
    tokens = tokens[:-1] if is_fixed else tokens
    if not tokens:
        raise directive.error(f"`{directive.key}` needs an expression")
    parsed = parse(tokens, scope)
    for token, _ in parsed.unknown:
        raise directive.error(f"unknown word {quoted(token.text)}", Label(token, ""), help=_ALLOWED)
    for token, meaning in parsed.steps:
        is_impure = isinstance(meaning, Primitive) and not meaning.pure
        if is_impure or isinstance(meaning, Array) or meaning is control.EXIT:
            message = f"{quoted(token.text)} has no value before the launch"
            raise directive.error(message, Label(token, ""), help=_ALLOWED)
    unit = check_code(parsed, walk_top_level(parsed.steps))
    for problem in unit.problems:
        if problem.code == "bad-literal":
            raise HeaderError(problem)
        if problem.is_error:
            raise directive.error(problem.message, Label(problem.span, problem.label), help=problem.help)
    outputs = unit.trace.outputs
    if unit.trace.effect_is_known and not 1 <= len(outputs) <= 3:
        raise directive.error(f"the {directive.key} has 1 to 3 extents, but this leaves {count(len(outputs), 'value')}")
    if any(is_float(unit.kinds.of(value)) for value in outputs):
        raise directive.error(f"the {directive.key}'s extents are integers, but this leaves a float")
    return Extent(" ".join(token.text for token in tokens), unit, is_fixed)
