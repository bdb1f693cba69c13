"""Follows a file's `include` lines, has each library checked once, and reports its problems at the `include`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Protocol

from warpforth import limits
from warpforth.diagnostics.diagnostic import Severity
from warpforth.diagnostics.source import Source
from warpforth.frontend.header.declarations import AlreadyReportedError
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.model import Header, Include
from warpforth.frontend.program import includes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.configuration import Configuration, HookOverride, configure, word_name
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.include_names import advice_for
from warpforth.frontend.program.includes import IncludeError, MissingFileError, Reader, Request
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import SEVERITIES, Label, Problem
from warpforth.ir.types import Precision
from warpforth.text import printable, quoted

LibraryKey = tuple[str, Precision, Configuration]  # a library's real path, and how it is checked
_MOST_ADVISED = 10  # missing files for which a near name is looked for, since that lists many folders


class LibraryChecker(Protocol):
    def overridable_in(self, source: Source) -> Mapping[str, Directive]:
        """Returns the lines of a library that an includer may override, by their names' keys."""

    def check_library(self, source: Source, precision: Precision, configuration: Configuration) -> Analysis | None:
        """Checks an included file. It gives None if the file is no library, because it has a kernel."""


@dataclass
class Included:
    """What one header's `include` lines gave."""

    includer: str
    is_complete: bool  # False if a file could not be read
    direct: list[Analysis] = field(default_factory=list)
    reads: dict[Request, Source] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    lines: dict[Analysis, Directive] = field(default_factory=dict)  # the first that includes each library
    hooks: list[HookOverride] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)  # the first path with overrides, for each real path


class Libraries:
    """The libraries of one check of one file. Every kernel in that file, and every library, includes through this."""

    def __init__(self, read: Reader, checker: LibraryChecker, costs: Costs) -> None:
        self._read = read
        self._checker = checker
        self._costs = costs
        self._in_progress: list[str] = []
        self._paths = 0
        self._failures = 0
        self.checked: dict[LibraryKey, Analysis | None] = {}
        self.answers: dict[Request, Source | IncludeError] = {}  # the reader's

    def include_all(self, includer: str, header: Header, replacements: Mapping[str, UserWord]) -> Included:
        """Checks the libraries that a header names. `replacements` are as for `configure`."""
        result = Included(includer, sum(each.key == "include" for each in header.directives) == len(header.includes))
        reported: set[Analysis] = set()
        if not self._in_progress:  # each kernel has its own allowance
            self._paths = 0
        for include in header.includes:
            if self._costs.is_exhausted:  # that has been reported
                result.is_complete = False
                break
            try:
                library = self._include(include, header, replacements, result)
            except (HeaderError, AlreadyReportedError) as error:
                result.problems += [error.problem] if isinstance(error, HeaderError) else []
                result.is_complete = False
                continue
            except IncludeError as error:
                result.problems.append(include.directive.error(str(error), help=error.help, code=error.code).problem)
                result.is_complete = False
                if self._paths > limits.INCLUDES:
                    break
                continue
            if library not in result.direct:
                result.direct.append(library)
                result.lines[library] = include.directive
                if (origin := _origin_of_worst_problem(library)) and origin not in reported:
                    reported.add(origin)
                    result.problems.append(_problem_at_include(include, origin))
                result.is_complete &= library.has_all_includes
        return result

    def peek(self, includer: str, header: Header) -> list[Analysis]:
        """Returns those of a header's libraries that can be checked so far, without counting its `include` lines."""
        paths = self._paths
        found = self.include_all(includer, header, {}).direct
        self._paths -= min(len(header.includes), max(self._paths - paths, 0))
        return found

    def _include(
        self, include: Include, header: Header, replacements: Mapping[str, UserWord], result: Included
    ) -> Analysis:
        request = includes.request_for(result.includer, include.target, is_standard=include.is_standard)
        self._paths += not include.is_standard
        if self._paths > limits.INCLUDES:
            raise IncludeError(f"the files have more than {limits.INCLUDES:,} includes in all", code="limit-exceeded")
        source = result.reads[request] = self._answer(request)
        if not include.directive.overrides:
            return self._library(include, source, header.precision, Configuration())
        # The path is part of the name of a hook's code, which must be the same by every spelling.
        include = include._replace(target=result.spellings.setdefault(source.name, include.target))
        declared = self._checker.overridable_in(source)
        configuration = configure(include, header, declared, replacements)
        with_defaults = self._library(include, source, header.precision, configuration._replace(hooks=()))
        if with_defaults.header.bad_defines and not with_defaults.header.problems:
            raise include.directive.error(with_defaults.header.bad_defines[0], help="")
        defaults = {hook.declaration.name.key: hook.default for hook in with_defaults.entries.hooks}
        overrides = (each for each in include.directive.overrides if each.name.key in defaults)
        result.hooks += (HookOverride(each, word_name(include, each), defaults[each.name.key]) for each in overrides)
        return self._library(include, source, header.precision, configuration)

    def _library(
        self, include: Include, source: Source, precision: Precision, configuration: Configuration
    ) -> Analysis:
        key, name = (source.name, precision, configuration), quoted(include.target, 200)
        if source.name in self._in_progress:
            raise IncludeError(f"{name} includes itself", "move what both files need into a third")
        # A library that was checked before, perhaps less deeply nested, counts with the depth of its own includes.
        known = self.checked.get(key)
        depth = len(self._in_progress) + (known.include_depth if known else 0)
        if depth >= limits.INCLUDE_DEPTH and not include.is_standard:
            raise IncludeError(f"includes nest more than {limits.INCLUDE_DEPTH} deep", code="limit-exceeded")
        if key not in self.checked:
            self._in_progress.append(source.name)
            self.checked[key] = self._checker.check_library(source, precision, configuration)
            self._in_progress.pop()
        if (library := self.checked[key]) is None:
            raise IncludeError(f"{name} is a kernel", "only a library can be included: no `kernel` line, and no code")
        return library

    def _answer(self, request: Request) -> Source:
        if request not in self.answers:
            try:
                self.answers[request] = self._read(*request)
            except IncludeError as error:
                self._failures += 1
                help = error.help
                if isinstance(error, MissingFileError) and self._failures <= _MOST_ADVISED:
                    help = advice_for(error)
                self.answers[request] = IncludeError(str(error), help, error.code)  # with no frames to keep
        if isinstance(answer := self.answers[request], IncludeError):
            raise IncludeError(str(answer), answer.help, answer.code)
        return answer


def conflict_among(included: Included, libraries: list[Analysis], source: Source) -> Problem | None:
    """Reports a library that a file gets in two configurations, unless one of its own libraries already does."""
    variants: dict[str, Analysis] = {}
    for second in libraries:
        if (first := variants.setdefault(second.origin, second)) is second:
            continue
        leading = [
            next(each for each in included.direct if each is variant or variant in each.libraries)
            for variant in (first, second)
        ]
        if leading[0] is leading[1]:
            continue
        shown = [_overriding_line(variant, included, libraries, source) for variant in (first, second)]
        lines = sorted(filter(None, map(included.lines.get, leading)), key=lambda line: line.span.start)
        message = f"{quoted(PurePath(first.origin).name)} is included twice, with different overrides"
        labels = [Label(line.span, "it is included here too") for line in lines[:-1]]
        advice = "make them the same"
        if shown[0][1] == shown[1][1]:
            advice = "each means its own file's or kernel's names by that, so keep one of the lines"
        gives = ", and ".join(f"{name} gives {overrides}" for name, overrides in shown)
        return lines[-1].error(message, *labels, help=f"{gives}: {advice}").problem
    return None


def _overriding_line(
    library: Analysis, included: Included, libraries: list[Analysis], source: Source
) -> tuple[str, str]:
    """Says which file includes a library in its configuration, and with what overrides."""
    owners = [(source, included.lines), *((each.source, each.include_lines) for each in libraries)]
    name, line = next((each.name, lines[library]) for each, lines in owners if library in lines)
    overrides = " ".join(each.text for each in line.overrides)
    return quoted(PurePath(name).name), quoted(overrides, 200) if overrides else "none"


def _origin_of_worst_problem(library: Analysis) -> Analysis | None:
    """Finds the file in which a library's worst problem starts.

    Among equals it is the one with the fewest libraries, since a file has more of them than any file that it includes.
    """
    files = (*library.libraries, library)
    ranks = {each: (problem.severity_rank, len(each.libraries)) for each in files if (problem := each.worst_problem)}
    return min(ranks, key=ranks.__getitem__, default=None)


def _problem_at_include(include: Include, library: Analysis) -> Problem:
    """Restates a library's worst problem at the `include` that leads to it."""
    first = library.worst_diagnostic
    assert first
    place = f"{printable(PurePath(first.file).name)}:{first.line}:{first.column}"
    total = sum(SEVERITIES[each.code] is not Severity.HINT for each in library.problems)
    note = f"check that file to see all {total:,} of its problems" if total > 1 else first.help
    return Problem(first.code, include.directive.span, f"{place}: {first.message}", help=note)
