"""Dimensions that are expressions, such as the `E 1+` of `i32[E 1+]`."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.frontend.checks.linear_forms import LinearForms
from warpforth.frontend.header.declarations import AlreadyReportedError, scalar_dimension, words_in
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.expressions import Expression
from warpforth.frontend.syntax.problems import Label
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.evaluate import EvaluationError, evaluate
from warpforth.ir.types import Scalar, ScalarKind
from warpforth.meter import Meter
from warpforth.text import quoted

_Checker = Callable[[Sequence[Token], Mapping[str, Binding]], Expression]


class DimensionFormula(NamedTuple):
    """A dimension's expression. It reads its integer constants as params, so that an array can decide one."""

    expression: Expression
    constants: dict[str, int]  # their values, by their names
    extent: int | Scalar  # its value if that is known when compiling, or else the hidden scalar that holds it

    @property
    def scalars(self) -> list[str]:
        """The names of the scalar params that it reads."""
        return [each.name for each in self.expression.scalars if each.name not in self.constants]

    def value(self, scalars: Mapping[str, int]) -> int:
        """Raises `EvaluationError`."""
        graph = self.expression.unit.graph
        return int(evaluate(graph, graph.precision, {**scalars, **self.constants})[0])

    def linear_form(self) -> tuple[int, dict[str, int]] | None:
        """A constant and each name's factor, if the expression is their sum."""
        graph = self.expression.unit.graph
        form = LinearForms(graph).of(graph.outputs[0])
        factors = {term.name: factor for term, factor in form.terms.items() if isinstance(term, Scalar)}
        return (form.constant, factors) if len(factors) == len(form.terms) else None


def read_formula(
    directive: Directive, dimension: Token, scope: MutableMapping[str, Binding], check: _Checker, steps: Meter
) -> DimensionFormula:
    """Checks a dimension of several words. `check` checks Forth in a scope. Raises `HeaderError`."""
    words = words_in(dimension)
    expression = check(words, scope)
    if not expression.is_sound:
        raise AlreadyReportedError
    for word in words:
        if isinstance(scalar := scope.get(word.key), Scalar):
            scalar_dimension(directive, word, scalar)
    extent: int | Scalar = Scalar(expression.text, dtypes.I64, is_dimension=True, kind=ScalarKind.EXTENT)
    if not expression.scalars:
        extent = _constant_extent(directive, dimension, expression, steps)
    found = ((key, each) for key, each in expression.unit.parse.found.items() if isinstance(each, Constant))
    constants = {key: (each.name, each.value) for key, each in found if isinstance(each.value, int)}
    as_params: dict[str, Binding] = {key: Scalar(name, dtypes.I64) for key, (name, _) in constants.items()}
    try:
        symbolic = check(words, ChainMap(as_params, scope)) if constants else expression
    except HeaderError:  # a word such as `PICK` needs its constant
        return DimensionFormula(expression, {}, extent)
    return DimensionFormula(symbolic, dict(constants.values()), extent)


def _constant_extent(directive: Directive, dimension: Token, expression: Expression, steps: Meter) -> int:
    try:
        if 0 <= (value := expression.values(steps)[0]) <= limits.DIMENSION:
            return int(value)
        message = f"a dimension is an integer from 0 to {limits.DIMENSION:,}, but {quoted(expression.text)} is {value}"
    except EvaluationError as error:
        message = f"the dimension {quoted(expression.text)} {error}"
    raise directive.error(message, Label(dimension, ""), help="")
