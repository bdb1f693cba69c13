"""Follows a file's `include` lines, has each library checked once, and reports its problems at the `include`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath

from warpforth import limits
from warpforth.diagnostics.diagnostic import Severity
from warpforth.diagnostics.source import Source
from warpforth.frontend.header.model import Header, Include
from warpforth.frontend.program import includes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.includes import IncludeError, Reader, Request
from warpforth.frontend.syntax.problems import SEVERITIES, Problem
from warpforth.ir.types import Precision
from warpforth.text import printable, quoted

# Checks an included file at a precision. It gives None if the file is no library, because it has a kernel.
LibraryChecker = Callable[[Source, Precision], Analysis | None]


@dataclass
class Included:
    """What one header's `include` lines gave."""

    includer: str
    is_complete: bool  # False if a file could not be read
    direct: list[Analysis] = field(default_factory=list)
    reads: dict[Request, Source] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


class Libraries:
    """The libraries of one check of one file. Every kernel in that file, and every library, includes through this."""

    def __init__(self, read: Reader, check: LibraryChecker, costs: Costs) -> None:
        self._read = read
        self._check = check
        self._costs = costs
        self._in_progress: list[str] = []
        self._paths = 0
        self.checked: dict[tuple[str, Precision], Analysis | None] = {}
        self.answers: dict[Request, Source | IncludeError] = {}  # the reader's

    def include_all(self, includer: str, header: Header) -> Included:
        """Checks the libraries that a header names."""
        result = Included(includer, sum(each.key == "include" for each in header.directives) == len(header.includes))
        reported: set[Analysis] = set()
        if not self._in_progress:  # each kernel has its own allowance
            self._paths = 0
        for include in header.includes:
            if self._costs.is_exhausted:  # that has been reported
                result.is_complete = False
                break
            try:
                library = self._include(include, header.precision, result)
            except IncludeError as error:
                result.problems.append(include.directive.error(str(error), help=error.help, code=error.code).problem)
                result.is_complete = False
                if self._paths > limits.INCLUDES:
                    break
                continue
            if library not in result.direct:
                result.direct.append(library)
                if (origin := _origin_of_worst_problem(library)) and origin not in reported:
                    reported.add(origin)
                    result.problems.append(_problem_at_include(include, origin))
                result.is_complete &= library.has_all_includes
        return result

    def _include(self, include: Include, precision: Precision, result: Included) -> Analysis:
        request = includes.request_for(result.includer, include.target, is_standard=include.is_standard)
        self._paths += not include.is_standard
        if self._paths > limits.INCLUDES:
            raise IncludeError(f"the files have more than {limits.INCLUDES:,} includes in all", code="limit-exceeded")
        source = result.reads[request] = self._answer(request)
        key, name = (source.name, precision), quoted(include.target, 200)
        if source.name in self._in_progress:
            raise IncludeError(f"{name} includes itself", "move what both files need into a third")
        # A library that was checked before, perhaps less deeply nested, counts with the depth of its own includes.
        known = self.checked.get(key)
        depth = len(self._in_progress) + (known.include_depth if known else 0)
        if depth >= limits.INCLUDE_DEPTH and not include.is_standard:
            raise IncludeError(f"includes nest more than {limits.INCLUDE_DEPTH} deep", code="limit-exceeded")
        if key not in self.checked:
            self._in_progress.append(source.name)
            self.checked[key] = self._check(source, precision)
            self._in_progress.pop()
        if (library := self.checked[key]) is None:
            raise IncludeError(f"{name} is a kernel", "only a library can be included: no `kernel` line, and no code")
        return library

    def _answer(self, request: Request) -> Source:
        if request not in self.answers:
            try:
                self.answers[request] = self._read(*request)
            except IncludeError as error:
                self.answers[request] = IncludeError(str(error), error.help, error.code)  # with no frames to keep
        if isinstance(answer := self.answers[request], IncludeError):
            raise IncludeError(str(answer), answer.help, answer.code)
        return answer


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
