"""Checks and evaluates the Forth in `const`, `assert`, `grid` and `block` directives, which runs on the host."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpforth.frontend.checks.checked_unit import CheckedUnit, check_unit
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.kinds import is_float
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.parser import parse
from warpforth.frontend.syntax.problems import Label, nearest_header_name
from warpforth.frontend.syntax.resolved_tokens import Binding, NameDeclaration
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.walker import walk_top_level
from warpforth.ir.evaluate import OutOfStepsError, evaluate
from warpforth.ir.nodes import Number
from warpforth.ir.types import Array, Precision, Scalar
from warpforth.limits import Dim3
from warpforth.meter import Meter
from warpforth.text import count, quoted
from warpforth.words import control, debugging, threads
from warpforth.words.word import Primitive

_BASE_COST = 16  # the steps charged for checking an expression, however short it is
_BEFORE_A_LAUNCH = "the expression may use numbers, constants, scalar params and built-in words that only compute"
_NO_COMMAS = "separate the values by spaces, with no commas"
_WHEN_COMPILING = "the expression may use numbers, the constants above it and built-in words that only compute"


class Expression(NamedTuple):
    """The checked code of one directive."""

    directive: Directive
    text: str
    unit: CheckedUnit

    @property
    def is_sound(self) -> bool:
        """Whether the expression can be evaluated. It cannot if it uses a name whose declaration is wrong."""
        return self.unit.graph.effect_is_known and not self.unit.parse.has_placeholders

    @property
    def scalars(self) -> list[Scalar]:
        """The scalar params that the expression reads."""
        return [binding for binding in self.unit.parse.found.values() if isinstance(binding, Scalar)]

    @property
    def is_fixed(self) -> bool:
        """Whether this is a `block` that ends with `fixed`."""
        return self.directive.has("fixed")

    def values(self, steps: Meter | None = None) -> list[Number]:
        """Evaluates the expression, and adds the work to `steps` if given. Raises `EvaluationError`."""
        return evaluate(self.unit.graph, self.unit.graph.precision, steps=steps)

    def as_dim3(self) -> Dim3:
        """Evaluates a `block` that reads no param, padded with ones. Raises `EvaluationError`."""
        x, y, z, *_ = *map(int, evaluate(self.unit.graph, self.unit.graph.precision)), 1, 1
        return x, y, z


def read_expression(
    directive: Directive, tokens: Sequence[Token], scope: Mapping[str, Binding], precision: Precision, steps: Meter
) -> Expression:
    """Checks a directive's code, and adds the cost of that to `steps`. Raises `HeaderError`."""
    if not tokens:
        raise directive.error(f"`{directive.key}` needs an expression")
    is_constant, parsed = directive.takes(Form.CONSTANT_EXPRESSION, Form.BLOCK_TILE_NAME), parse(tokens, scope)
    allowed = _WHEN_COMPILING if is_constant else _BEFORE_A_LAUNCH
    for token in (word.span for word in parsed.unknown):
        meant = nearest_header_name(token.text, (getattr(binding, "name", "") for binding in scope.values()))
        note = _NO_COMMAS if "," in token.text else f"did you mean {quoted(meant[0])}?" if meant else allowed
        raise directive.error(f"unknown word {quoted(token.text)}", Label(token, ""), help=note)
    for token, meaning in parsed.resolved:
        if (
            isinstance(meaning, (Array, UserWord, NameDeclaration))
            or (isinstance(meaning, Primitive) and not is_allowed_in(directive, meaning))
            or (isinstance(meaning, Scalar) and is_constant)
            or meaning in (control.EXIT, debugging.SHOW_STACK)
        ):
            message = f"{quoted(token.text)} has no value {'when compiling' if is_constant else 'before the launch'}"
            raise directive.error(message, Label(token, ""), help=_NO_COMMAS if token.text == "," else allowed)
    unit = check_unit(parsed, walk_top_level(parsed.resolved, precision))
    steps.add(_BASE_COST + unit.graph.cost.spent)
    if steps.is_exhausted:
        raise directive.error(f"the expression {OutOfStepsError()}", help="", code="limit-exceeded")
    for problem in unit.problems:
        if problem.code == "bad-literal":
            raise HeaderError(problem)
        if problem.is_error:
            raise directive.error(problem.message, Label(problem.span, problem.label), help=problem.help)
    for use in unit.unguarded:
        raise HeaderError(use.problem())
    expression = Expression(directive, " ".join(token.text for token in tokens), unit)
    if unit.graph.effect_is_known:
        _check_outputs(expression)
    return expression


def is_allowed_in(directive: Directive, word: Primitive) -> bool:
    """Whether a directive's expression may use a built-in word."""
    return word.pure or (directive.key == "grid" and word in threads.BLOCK_EXTENTS)


def _check_outputs(expression: Expression) -> None:
    directive, unit = expression.directive, expression.unit
    key, outputs = directive.key, unit.graph.outputs
    is_dimension = directive.takes(Form.TYPE, Form.FIELDS)
    is_extent, subject = key in ("grid", "block"), "a dimension" if is_dimension else f"`{key}`"
    if not 1 <= len(outputs) <= (3 if is_extent else 1):
        wanted = f"the {key} has 1 to 3 extents" if is_extent else f"{subject} takes one value"
        raise directive.error(f"{wanted}, but this leaves {count(len(outputs), 'value')}")
    if key != "const" and any(is_float(unit.kinds.of(value)) for value in outputs):
        wanted = f"the {key}'s extents are integers" if is_extent else "`assert` takes a flag"
        wanted = f"{subject} takes an integer" if directive.new_name else wanted
        wanted = "a dimension is an integer" if is_dimension else wanted
        raise directive.error(f"{wanted}, but this leaves a float")
