"""Everything that is known about one text."""

from dataclasses import dataclass, field
from functools import cached_property

from warpforth.frontend.definitions import Definition
from warpforth.frontend.diagnostics import Diagnostic, Fix, Related
from warpforth.frontend.header import Header
from warpforth.frontend.lexer import Chunk, Layout, Span
from warpforth.frontend.problems import SEVERITIES, Problem
from warpforth.frontend.source import Region, Source
from warpforth.frontend.unit import Unit


@dataclass(eq=False)
class Analysis:
    source: Source
    layout: Layout
    header: Header
    definitions: list[Definition]
    main: Unit
    nesting: int  # after inlining
    problems: list[Problem] = field(default_factory=list)

    @property
    def units(self) -> list[Unit]:
        return [*(definition.unit for definition in self.definitions), self.main]

    @property
    def has_errors(self) -> bool:
        return any(problem.is_error for problem in self.problems)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(map(self.diagnostic, self.problems), key=lambda each: (each.line, each.column, each.code))

    @cached_property
    def _starts(self) -> dict[Chunk, int]:
        return dict(zip(self.layout.chunks, self.layout.starts, strict=True))

    def region(self, span: Span) -> Region:
        start = self._starts.get(span.chunk, 0)
        return Region(start + span.start, start + span.end)

    def position(self, span: Span) -> tuple[int, int]:
        return self.source.position(self.region(span).start)

    def place(self, span: Span) -> tuple[int, int, int, int]:
        return *self.position(span), *self.source.position(self.region(span).end)

    def diagnostic(self, problem: Problem) -> Diagnostic:
        return Diagnostic(
            *self.place(problem.span),
            problem.code,
            SEVERITIES[problem.code],
            problem.message,
            self.source,
            problem.label,
            tuple(Related(*self.place(label.span), label.text) for label in problem.related),
            problem.help,
            tuple(Fix(*self.place(fix.span), fix.title, fix.text) for fix in problem.fixes),
        )
