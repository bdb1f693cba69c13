"""The result of checking a file, and the conversion of its problems into diagnostics."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from warpforth.diagnostics.diagnostic import Diagnostic, Fix, Related, Severity
from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.model import Header
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.dictionary import DictionaryEntries
from warpforth.frontend.program.size_limits import InlinedSizes
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.problems import SEVERITIES, Problem
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Span


@dataclass(eq=False)
class Analysis:
    """Everything that is known about one file: its header, its checked words, its libraries and its problems."""

    source: Source
    layout: ChunkLayout
    header: Header
    entries: DictionaryEntries
    main: CheckedUnit  # the top-level code
    # Every file that it includes, directly or not. Where two define one name, the later wins.
    libraries: list["Analysis"]
    has_all_includes: bool  # False if one could not be read
    sizes: InlinedSizes
    nesting: int  # of control structures, after inlining
    problems: list[Problem]
    include_depth: int  # 0 if it includes none of the user's files
    defines: Mapping[str, str] = field(default_factory=dict)
    # Each of the user's files that was read for it, by the including file's name and the path in the `include`.
    included_files: Mapping[tuple[str, str], Source] = field(default_factory=dict)
    is_lenient: bool = False

    @property
    def definitions(self) -> list[Definition]:
        return self.entries.definitions

    @property
    def units(self) -> list[CheckedUnit]:
        """The body of each definition, and then the top-level code."""
        return [*(definition.unit for definition in self.definitions), self.main]

    @cached_property
    def exports(self) -> dict[str, Binding]:
        """The names that a file gets by including this one, with what each means."""
        return {key: self.entries.scope[key] for key in self.entries.names if key not in self.header.scope}

    @cached_property
    def bodies(self) -> dict[tuple[str, str], Definition]:
        """The definitions of the file's own words and hooks, by each word's identity."""
        active = (hook.active for hook in self.entries.hooks)
        return {each.word.identity: each for each in (*self.definitions, *active)}

    def leniently(self) -> "Analysis":
        """Returns a copy in which every error that still allows compiling is a warning.

        The original WarpForth's commands use it.
        """
        return replace(self, is_lenient=True)

    @property
    def has_errors(self) -> bool:
        return any(self._severity(problem) is Severity.ERROR for problem in self.problems)

    def _severity(self, problem: Problem) -> Severity:
        is_excused = self.is_lenient and problem.is_error and not problem.is_fatal
        return Severity.WARNING if is_excused else SEVERITIES[problem.code]

    @cached_property
    def worst_problem(self) -> Problem | None:
        """The first of the most severe problems, not counting hints."""
        serious = (each for each in self.problems if SEVERITIES[each.code] is not Severity.HINT)
        return min(serious, key=lambda each: (*each.severity_rank, self.place(each.span), each.code), default=None)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(map(self.diagnostic, self.problems), key=lambda each: (each.line, each.column, each.code))

    @cached_property
    def _starts(self) -> dict[Chunk, int]:
        return dict(zip(self.layout.chunks, self.layout.starts, strict=True))

    def region(self, span: Span) -> Region:
        """Converts a span in this file to offsets in its text."""
        start = self._starts.get(span.chunk, 0)
        return Region(start + span.start, start + span.end)

    def position(self, span: Span) -> tuple[int, int]:
        """Returns the line and column at which a span in this file starts."""
        return self.source.position(self.region(span).start)

    @cached_property
    def replacements(self) -> dict[Chunk, Source]:
        """The caller's code for each replaced hook, as a source of its own, by its chunk."""
        given = [(hook.replacement, hook.name.text) for hook in self.header.hooks.values() if hook.replacement]
        return {span.chunk: Source(span.chunk.text, f"<-D {name}>") for span, name in given}

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Every other source that the kernel's code may come from, by name: libraries and replaced hooks."""
        return {each.name: each for each in (*self.replacements.values(), *(lib.source for lib in self.libraries))}

    @cached_property
    def _owners(self) -> dict[Chunk, "Analysis"]:
        return {chunk: library for library in reversed(self.libraries) for chunk in library.layout.chunks}

    def locate(self, span: Span) -> tuple[Source, int]:
        """Returns the source that holds a span, which may be a library or a hook's replacement, and its offset."""
        if source := self.replacements.get(span.chunk):
            return source, span.start
        owner = self if span.chunk in self._starts else self._owners.get(span.chunk, self)
        return owner.source, owner.region(span).start

    def place(self, span: Span) -> tuple[int, int, int, int]:
        """Returns the line and column at which a span starts, and those at which it ends."""
        source, start = self.locate(span)
        return *source.position(start), *source.position(start + span.end - span.start)

    def diagnostic(self, problem: Problem) -> Diagnostic:
        """Converts a problem to a diagnostic, leaving out the labels and fixes that lie in another source."""
        source = self.locate(problem.span)[0]
        labels = [label for label in problem.related if self.locate(label.span)[0] is source]
        fixes = [fix for fix in problem.fixes if self.locate(fix.span)[0] is source]
        return Diagnostic(
            *self.place(problem.span),
            code=problem.code,
            severity=self._severity(problem),
            message=problem.message,
            source=source,
            label=problem.label,
            related=tuple(Related(*self.place(label.span), label.text) for label in labels),
            help=problem.help,
            fixes=tuple(Fix(*self.place(fix.span), fix.title, fix.text) for fix in fixes),
        )
