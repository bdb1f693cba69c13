"""The diagnostics that users see: plain data, with lines and columns."""

from collections.abc import Sequence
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

    @property
    def file(self) -> str:
        return self.source.name

    def render(self, paint: Paint = lambda text, style: text) -> str:
        """Formats the report: the message, the place, the source lines and the help. `paint` adds colour."""
        annotations = [Annotation(self, self.label, self.severity)]
        annotations += [Annotation(related, related.message, "margin") for related in self.related]
        margin = " " * len(str(max(annotation.place.line for annotation in annotations)))
        lines = [
            paint(f"{self.severity}[{self.code}]", self.severity) + paint(f": {self.message}", "message"),
            f"{margin}{paint('-->', 'margin')} {clipped(printable(self.file))}:{self.line}:{self.column}",
            *excerpt(self.source, annotations, len(margin), paint),
        ]
        if self.help:
            lines.append(f"{margin} {paint('=', 'margin')} {paint('help', 'message')}: {self.help}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.render()


def worth_showing(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Picks the diagnostics that fit in one file's report, errors first, and keeps them in their order."""
    ranked = sorted(range(len(diagnostics)), key=lambda position: diagnostics[position].severity is not Severity.ERROR)
    return [diagnostics[position] for position in sorted(ranked[: limits.DIAGNOSTICS_SHOWN])]
