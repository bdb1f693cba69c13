"""Diagnostics as the outside sees them: plain data, with lines and columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from warpforth import limits
from warpforth.diagnostics.source import Source


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    HINT = "hint"


@dataclass(frozen=True)
class Place:
    """Counted from 1, in characters. The end is just past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Related(Place):
    message: str


@dataclass(frozen=True)
class Fix(Place):
    """Replacing the place by `text` mends the diagnostic."""

    title: str
    text: str


@dataclass(frozen=True)
class Diagnostic(Place):
    """`str()` gives the report that the command line prints."""

    code: str
    severity: Severity
    message: str
    source: Source = field(compare=False, repr=False)
    label: str = ""
    related: tuple[Related, ...] = ()
    help: str = ""
    fixes: tuple[Fix, ...] = ()

    @property
    def file(self) -> str:
        return self.source.name

    def __str__(self) -> str:
        from warpforth.diagnostics.excerpt import render  # it imports this module

        return render(self)


def worth_showing(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """As many as a report shows, in their order. Errors have the first claim."""
    ranked = sorted(range(len(diagnostics)), key=lambda position: diagnostics[position].severity is not Severity.ERROR)
    return [diagnostics[position] for position in sorted(ranked[: limits.DIAGNOSTICS_SHOWN])]
