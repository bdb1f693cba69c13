"""Checks each file that a kernel includes, once, and reports its problems at the `include`."""

import functools
from collections.abc import Callable
from pathlib import PurePath

from warpforth import limits
from warpforth.diagnostics.diagnostic import Severity
from warpforth.diagnostics.source import Source
from warpforth.frontend.header.model import Header, Include
from warpforth.frontend.program import includes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.includes import IncludeError, Reader
from warpforth.frontend.syntax.problems import SEVERITIES, Problem
from warpforth.ir.types import Precision
from warpforth.text import printable, quoted

# Makes the incremental checker of one library, from its name, its precision, and the `Libraries` for its own includes.
NewChecker = Callable[[str, Precision, "Libraries"], Callable[[str], Analysis]]


class Libraries:
    """The libraries of one kernel. The kernel's checker shares this with those of all the files that it includes."""

    def __init__(self, read: Reader, new_checker: NewChecker) -> None:
        self._read = read
        self._new_checker = new_checker
        self._checkers: dict[tuple[str, Precision], Callable[[str], Analysis]] = {}
        self._checked: dict[tuple[str, Precision], Analysis] = {}
        self._in_progress: list[str] = []
        self._reads = 0
        self.costs = Costs.none()  # of every file that the current check has read
        # Each of the user's files that the last check read, by the reader's arguments.
        self.sources: dict[tuple[str, str], Source] = {}

    def begin_check(self) -> None:
        """Forgets the last check's results, since any file may have changed. It keeps their checkers, for reuse."""
        self._checkers = {key: self._checkers[key] for key in self._checked}
        self._checked, self._in_progress, self._reads, self.sources = {}, [], 0, {}
        self.costs = Costs.none()

    def include_all(self, includer: str, header: Header) -> tuple[list[Analysis], list[Problem], bool]:
        """Checks a header's includes. Returns the libraries that it names, the problems, and whether all were read."""
        found: list[Analysis] = []
        reported: set[Analysis] = set()
        problems: list[Problem] = []
        is_complete = sum(each.key == "include" for each in header.directives) == len(header.includes)
        for include in header.includes:
            if any(meter.is_exhausted for meter in self.costs):  # that has been reported
                return found, problems, False
            try:
                library = self._include(includer, include, header.precision)
            except IncludeError as error:
                problems.append(include.directive.error(str(error), help=error.help, code=error.code).problem)
                is_complete = False
                if self._reads > limits.INCLUDES:
                    break
                continue
            if library not in found:
                found.append(library)
                if (origin := _origin_of_worst_problem(library)) and origin not in reported:
                    reported.add(origin)
                    problems.append(_problem_at_include(include, origin))
                is_complete &= library.has_all_includes
        return found, problems, is_complete

    def _include(self, includer: str, include: Include, precision: Precision) -> Analysis:
        if include.is_standard:
            return _standard(includes.read_standard(include.target), precision, self._new_checker)
        self._reads += 1
        if self._reads > limits.INCLUDES:
            raise IncludeError(f"the files have more than {limits.INCLUDES:,} includes in all", code="limit-exceeded")
        source = self.sources[includer, include.target] = self._read(includer, include.target)
        key, name = (source.name, precision), quoted(include.target, 200)
        if source.name in self._in_progress:
            raise IncludeError(f"{name} includes itself", "move what both files need into a third")
        # A library that was checked before, perhaps less deeply nested, counts with the depth of its own includes.
        if (
            len(self._in_progress) + (self._checked[key].include_depth if key in self._checked else 0)
            >= limits.INCLUDE_DEPTH
        ):
            raise IncludeError(f"includes nest more than {limits.INCLUDE_DEPTH} deep", code="limit-exceeded")
        if key not in self._checked:
            if key not in self._checkers:
                self._checkers[key] = self._new_checker(source.name, precision, self)
            self._in_progress.append(source.name)
            self._checked[key] = self._checkers[key](source.text)
            self._in_progress.pop()
        if self._checked[key].header.kernel:
            raise IncludeError(f"{name} is a kernel", "only a library can be included: no `kernel` line, and no code")
        return self._checked[key]


@functools.cache
def _standard(source: Source, precision: Precision, new_checker: NewChecker) -> Analysis:
    """Checks a standard library, once for each precision in a process."""
    return new_checker(source.name, precision, Libraries(includes.read_from_disk, new_checker))(source.text)


def _origin_of_worst_problem(library: Analysis) -> Analysis | None:
    """Finds the file in which a library's worst problem starts.

    Among equals it is the one with the fewest libraries, since a file has more of them than any file that it includes.
    """
    files = (*library.libraries, library)
    ranks = {each: (problem.severity_rank, len(each.libraries)) for each in files if (problem := each.worst_problem)}
    return min(ranks, key=ranks.__getitem__, default=None)


def _problem_at_include(include: Include, library: Analysis) -> Problem:
    """Restates a library's worst problem at the `include` that leads to it."""
    assert library.worst_problem
    first = library.diagnostic(library.worst_problem)
    place = f"{printable(PurePath(first.file).name)}:{first.line}:{first.column}"
    total = sum(SEVERITIES[each.code] is not Severity.HINT for each in library.problems)
    note = f"check that file to see all {total:,} of its problems" if total > 1 else first.help
    return Problem(first.code, include.directive.span, f"{place}: {first.message}", help=note)
