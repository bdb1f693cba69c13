"""The diagnostics that users see: plain data, with lines and columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from warpforth import limits
from warpforth.diagnostics.excerpt import Annotation, Paint, excerpt
from warpforth.diagnostics.source import Place, Source
from warpforth.text import clipped, printable


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    HINT = "hint"


@dataclass(frozen=True)
class Related(Place):
    """Another place that helps to explain a diagnostic."""

    message: str
    source: Source | None = field(default=None, compare=False, repr=False)  # None for the diagnostic's own


@dataclass(frozen=True)
class Fix(Place):
    """An edit that would resolve a diagnostic: replace this place by `text`."""

    title: str
    text: str


@dataclass(frozen=True)
class Diagnostic(Place):
    """An error, a warning or a hint at a place. `str()` gives the report that the command line prints."""

    code: str
    severity: Severity
    message: str
    source: Source = field(compare=False, repr=False)
    label: str = ""
    related: tuple[Related, ...] = ()
    help: str = ""
    fixes: tuple[Fix, ...] = ()
    # If it marks a call into another file: the word at fault there, and then the calls between that and this one.
    inner: tuple[Related, ...] = ()

    @property
    def file(self) -> str:
        return self.source.name

    def render(self, paint: Paint = lambda text, style: text) -> str:
        """Formats the report: the message, each file's place and source lines, and the help. `paint` adds colour."""
        by_source = {self.source: [Annotation(self, self.label, self.severity)]}
        for related in (*self.inner, *self.related):
            style = self.severity if self.inner and related is self.inner[0] else "margin"
            by_source.setdefault(related.source or self.source, []).append(Annotation(related, related.message, style))
        margin = " " * len(str(max(each.place.line for annotations in by_source.values() for each in annotations)))
        lines = [paint(f"{self.severity}[{self.code}]", self.severity) + paint(f": {self.message}", "message")]
        for source, annotations in by_source.items():
            arrow, place = paint("-->" if source is self.source else ":::", "margin"), annotations[0].place
            lines.append(f"{margin}{arrow} {clipped(printable(source.name))}:{place.line}:{place.column}")
            lines += excerpt(source, annotations, len(margin), paint)
        if self.help:
            lines.append(f"{margin} {paint('=', 'margin')} {paint('help', 'message')}: {self.help}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.render()


def merged(reports: Iterable[Iterable[Diagnostic]]) -> list[Diagnostic]:
    """Joins the reports on some kernels of a file, in the order of the text. What they share is given once."""
    unique = {(each.line, each.column, each.code, each.message, each.file): each for own in reports for each in own}
    return sorted(unique.values(), key=lambda each: (each.line, each.column, each.code))


def worth_showing(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Picks the diagnostics that fit in one file's report, errors first, and keeps them in their order."""
    ranked = sorted(range(len(diagnostics)), key=lambda position: diagnostics[position].severity is not Severity.ERROR)
    return [diagnostics[position] for position in sorted(ranked[: limits.DIAGNOSTICS_SHOWN])]
