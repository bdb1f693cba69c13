"""The result of checking a kernel or a library, and the conversion of its problems into diagnostics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from warpforth.diagnostics.diagnostic import Diagnostic, Fix, Related, Severity
from warpforth.diagnostics.source import Region, Source
from warpforth.dtypes import DType
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.model import Header
from warpforth.frontend.program import unknown_words
from warpforth.frontend.program.constants import ConstantDefinition
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.dictionary import field_words
from warpforth.frontend.program.entries import DictionaryEntries
from warpforth.frontend.program.includes import Request, is_standard
from warpforth.frontend.program.sections import KernelNames
from warpforth.frontend.program.size_limits import InlinedSizes
from warpforth.frontend.summary import SHARED, Identity
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.parser import UnknownWord
from warpforth.frontend.syntax.problems import SEVERITIES, Problem
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Span
from warpforth.words import HIDING_CONSTANTS

_MAX_SEARCHES_FOR_NAMES = 50  # in one report


@dataclass(eq=False, kw_only=True, repr=False)
class Analysis:
    """All that is known about one part of a file: a kernel, a library, or the shared part above the first kernel.

    A kernel sees the shared part as one more library, whose constants and types its header inherits.
    """

    source: Source  # the whole file
    layout: ChunkLayout  # of this part alone
    offsets: Mapping[Chunk, int]  # of every chunk in the file
    kernel_names: KernelNames  # of the whole file
    origin: str  # that of its words
    header: Header
    entries: DictionaryEntries
    main: CheckedUnit  # the top-level code
    # Everything that it includes, directly or not. Where two define one name, the later wins.
    libraries: list["Analysis"]
    includer: str  # the name to which its included paths are relative
    reads: Mapping[Request, Source]  # what its own `include` lines gave
    include_lines: Mapping["Analysis", Directive]  # for each library that it includes itself
    has_all_includes: bool  # False if one could not be read
    include_depth: int  # 0 if it includes none of the user's files
    sizes: InlinedSizes
    nesting: int  # of control structures, after inlining
    problems: list[Problem]  # its own, and not the shared part's
    defines: Mapping[str, str] = field(default_factory=dict)
    is_lenient: bool = False
    is_abandoned: bool = False  # whether an earlier part has spent the file's budget, and has the error that says so

    @cached_property
    def definitions(self) -> list[Definition]:
        return list(self.entries.definitions.values())

    @cached_property
    def constants(self) -> list[ConstantDefinition]:
        return list(self.entries.constants.values())

    @property
    def units(self) -> list[CheckedUnit]:
        """The body of each definition, and then the top-level code."""
        return [*(definition.unit for definition in self.definitions), self.main]

    @property
    def exports(self) -> dict[str, Binding]:
        return self.entries.exports

    @cached_property
    def offered_constants(self) -> dict[str, Binding]:
        """A user's library's `const`s. Its includers get each whose name means nothing else to them."""
        is_offering = self.origin != SHARED and not is_standard(self.origin)
        return {key: each for key, each in self.header.constants.items() if is_offering and key not in HIDING_CONSTANTS}

    @cached_property
    def offered_records(self) -> dict[str, DType]:
        """The records that it declares, which its includers may name as types."""
        return {key: each for key, each in self.header.records.items() if each and key in self.header.declarations}

    @cached_property
    def offered_fields(self) -> dict[str, Binding]:
        """The words of those records' fields."""
        return field_words(self.header, self.offered_records)

    @property
    def bodies(self) -> dict[Identity, Definition]:
        """The definitions of its own words and hooks."""
        return self.entries.bodies

    @property
    def shared(self) -> "Analysis | None":
        """For a kernel, the part of its file above the first kernel, if there is one."""
        return self.libraries[-1] if self.libraries and self.libraries[-1].origin == SHARED else None

    @property
    def scopes(self) -> list[dict[str, Binding]]:
        """The tables of the names that it sees, nearest first. Its own may lack unused included names."""
        return [self.entries.scope, *reversed(name_tables(self.libraries))]

    def sees(self, key: str) -> bool:
        """Whether its top-level code could use a casefolded name that is not built in."""
        return any(key in scope for scope in self.scopes)

    @cached_property
    def included_files(self) -> dict[Request, Source]:
        """Every file that was read for it, the standard library's too."""
        return {request: source for each in (self, *self.libraries) for request, source in each.reads.items()}

    def leniently(self) -> "Analysis":
        """Returns a copy in which every error that still allows compiling is a warning.

        The original WarpForth's commands use it.
        """
        return self._lenient

    @cached_property
    def _lenient(self) -> "Analysis":
        libraries = [each.leniently() if each is self.shared else each for each in self.libraries]
        return replace(self, is_lenient=True, libraries=libraries)

    @property
    def has_errors(self) -> bool:
        parts = filter(None, (self, self.shared))
        severities = (self.severity(problem) for part in parts for problem in part.problems)
        return self.is_abandoned or Severity.ERROR in severities

    def severity(self, problem: Problem) -> Severity:
        is_excused = self.is_lenient and problem.is_error and not problem.is_fatal
        return Severity.WARNING if is_excused else SEVERITIES[problem.code]

    @cached_property
    def worst_problem(self) -> Problem | None:
        """The first of the most severe problems, not counting hints."""
        serious = (each for each in self.problems if SEVERITIES[each.code] is not Severity.HINT)
        return min(serious, key=lambda each: (*each.severity_rank, self.place(each.span), each.code), default=None)

    @cached_property
    def worst_diagnostic(self) -> Diagnostic | None:
        return self.diagnostic(self.explained(self.worst_problem)) if self.worst_problem else None

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Its own diagnostics and the shared part's, in the order of the text."""
        own = report((self, problem) for problem in self.problems)
        return [*self.shared.diagnostics, *own] if self.shared else own

    def region(self, span: Span) -> Region:
        """Converts a span in this file to offsets in its text."""
        start = self.offsets.get(span.chunk, 0)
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
        """The part that holds each chunk which has been located so far."""
        return {}

    def locate(self, span: Span) -> tuple[Source, int]:
        """Returns the source that holds a span, which may be a library or a hook's replacement, and its offset."""
        if source := self.replacements.get(span.chunk):
            return source, span.start
        owner = self if span.chunk in self.offsets else self._owners.get(span.chunk)
        if owner is None:
            owner = next((each for each in self.libraries if span.chunk in each.offsets), self)
            self._owners[span.chunk] = owner
        return owner.source, owner.offsets.get(span.chunk, 0) + span.start

    def place(self, span: Span) -> tuple[int, int, int, int]:
        """Returns the line and column at which a span starts, and those at which it ends."""
        source, start = self.locate(span)
        return *source.position(start), *source.position(start + span.end - span.start)

    def explained(self, problem: Problem, *, searches: bool = True) -> Problem:
        """Returns a problem with its help and its fixes. `searches` allows the costly search for similar names."""
        if isinstance(problem, UnknownWord):
            owner = searches and self.kernel_names.owner_of(problem.key, self.layout)
            if owner and problem.key not in self.entries.names:
                return unknown_words.of_another_kernel(problem, owner, is_shared=self.origin == SHARED)
            return unknown_words.explained(problem, self.entries, self.header, self.scopes if searches else None)
        return problem

    def diagnostic(self, problem: Problem) -> Diagnostic:
        """Converts a problem to a diagnostic, leaving out the labels and fixes that lie in another source."""
        source = self.locate(problem.span)[0]
        labels = [label for label in problem.related if self.locate(label.span)[0] is source]
        fixes = [fix for fix in problem.fixes if self.locate(fix.span)[0] is source]
        return Diagnostic(
            *self.place(problem.span),
            code=problem.code,
            severity=self.severity(problem),
            message=problem.message,
            source=source,
            label=problem.label,
            related=tuple(Related(*self.place(label.span), label.text) for label in labels),
            help=problem.help,
            fixes=tuple(Fix(*self.place(fix.span), fix.title, fix.text) for fix in fixes),
        )


def name_tables(libraries: Sequence[Analysis]) -> list[dict[str, Binding]]:
    """The tables of the names that an includer gets from its libraries. Where two have a name, the later wins."""
    fields = (each.offered_fields for each in libraries if each.offered_fields)
    return [*(each.offered_constants for each in libraries), *fields, *(each.exports for each in libraries)]


def report(problems: Iterable[tuple[Analysis, Problem]]) -> list[Diagnostic]:
    """Converts the problems of some parts of a file to diagnostics, in the order of the text."""
    diagnostics, searched = [], 0
    for part, problem in sorted(problems, key=lambda each: (*each[0].place(each[1].span)[:2], each[1].code)):
        searched += isinstance(problem, UnknownWord)
        diagnostics.append(part.diagnostic(part.explained(problem, searches=searched <= _MAX_SEARCHES_FOR_NAMES)))
    return diagnostics
