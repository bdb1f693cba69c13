"""Joins each directive with its words' roles and its checked code."""

from typing import NamedTuple

from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.roles import TokenRole, roles_in
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.syntax.tokens import Token


class HeaderLine(NamedTuple):
    """A directive, with its words' roles and its checked code."""

    directive: Directive
    roles: dict[Token, TokenRole]  # in the order of the text
    unit: CheckedUnit | None  # None where it has no code, or the code is wrong
    hook: Definition | None


def read_lines(analysis: Analysis) -> dict[Token, HeaderLine]:
    """Returns each directive line, by the token that covers the whole line."""
    header, lines = analysis.header, {}
    units = {each.directive.span: each.unit for each in header.expressions}
    hooks: dict[Token | None, Definition] = {each.declaration.name: each.default for each in analysis.entries.hooks}
    for whole, directive in zip(analysis.layout.directives, header.directives, strict=True):
        hook = hooks.get(directive.new_name)
        unit = hook.unit if hook else units.get(directive.span)
        lines[whole] = HeaderLine(directive, roles_in(directive, header.named_types, header.declarations), unit, hook)
    return lines
