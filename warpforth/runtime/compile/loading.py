"""Finds the kernels in a source text, through the compile cache.

A kernel's key covers the files that it includes, but only the checker knows which those are. So the cache keeps an
index for each text. The files that it lists are looked for and read again, and if one has changed, or another now hides
it, the key is a new one.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from warpforth.diagnostics.diagnostic import Diagnostic, merged
from warpforth.diagnostics.source import Source
from warpforth.errors import CompileError
from warpforth.frontend.program import includes
from warpforth.frontend.program.includes import PLAIN_SEARCH, Search
from warpforth.garbage_collection import paused_collector
from warpforth.runtime import cache
from warpforth.runtime.compile.sources import EarlierChecks, KernelSource
from warpforth.runtime.compile.specialization import Specialization

if TYPE_CHECKING:
    from warpforth.frontend.program.analysis import Analysis

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _IndexEntry(NamedTuple):
    """What the checker last found out about one kernel of a text."""

    kernel: str
    defines: Mapping[str, str]  # those that it has
    includes: tuple[includes.Request, ...]
    source_key: str  # with the included files as they were then


def from_text(
    text: str, name: str, defines: Mapping[str, str], kernel: str | None = None, search: Search = PLAIN_SEARCH
) -> Specialization:
    """The `kernel` of a text, or else its only one. Included paths are relative to `name`.

    Raises `CompileError` if that kernel has errors, and `ArgumentError` if it is not known which is meant.
    """

    def check(read: includes.Reader, _: EarlierChecks) -> list[Analysis]:
        from warpforth.frontend.program.checker import analyse

        return [analyse(text, name, defines, read, kernel=kernel)]

    return _through_index(text, name, defines, search, ("one", kernel), check)[0]


def all_from_text(
    text: str, name: str, defines: Mapping[str, str], search: Search = PLAIN_SEARCH
) -> list[Specialization]:
    """Every kernel of a text, in order. Raises one `CompileError` for the errors of them all."""

    def check(read: includes.Reader, earlier: EarlierChecks) -> list[Analysis]:
        from warpforth.frontend.program.checker import check_file

        earlier.file = check_file(text, name, defines, read, libraries=earlier.libraries)
        return earlier.file.programs

    with paused_collector():
        return _through_index(text, name, defines, search, "all", check)


def from_analysis(analysis: Analysis, earlier: EarlierChecks | None = None) -> Specialization:
    """A kernel that the caller has checked. Raises `CompileError` if it has errors."""
    from warpforth.runtime.compile.interfaces import require_kernel

    require_kernel(analysis)
    return Specialization(KernelSource.of(analysis), analysis=analysis, earlier=earlier)


def from_analyses(analyses: Sequence[Analysis], earlier: EarlierChecks | None = None) -> list[Specialization]:
    """Some kernels of one file, which the caller has checked. Raises one `CompileError` for the errors of them all."""
    return for_each(analyses, lambda each: from_analysis(each, earlier), lambda made: made.interface.diagnostics)


def for_each(
    kernels: Iterable[_Item],
    step: Callable[[_Item], _Result],
    warnings_of: Callable[[_Result], Iterable[Diagnostic]] = lambda _: (),
) -> list[_Result]:
    """Takes each kernel of a file through a step of compiling, and only then raises one `CompileError` for them all."""
    results, failures = [], []
    for kernel in kernels:
        try:
            results.append(step(kernel))
        except CompileError as error:
            failures.append(error.diagnostics)
    if failures:
        raise CompileError(merged([*failures, *map(warnings_of, results)]))
    return results


def _through_index(
    text: str,
    name: str,
    defines: Mapping[str, str],
    search: Search,
    choice: object,
    check: Callable[[includes.Reader, EarlierChecks], list[Analysis]],
) -> list[Specialization]:
    """The kernels that `check` finds, which is called only on a miss. `choice` says which kernels those are."""
    main, read = Source(text.removeprefix("\ufeff"), name), functools.cache(search.read)
    index_key = cache.key_of("the index of", main.digest, sorted(defines.items()), search.folders, choice)
    earlier = EarlierChecks()
    if (index := cache.fetch(index_key)) and (sources := _unchanged_sources(index, main, read)):
        return [Specialization(source, key=key, earlier=earlier) for key, source in sources.items()]

    start = time.perf_counter()
    analyses = check(read, earlier)
    seconds, index = time.perf_counter() - start, []
    for each in (kernels := from_analyses(analyses, earlier)):
        each.stats._add_compilation(seconds / len(kernels))
        index.append(_IndexEntry(each.source.kernel, each.source.defines, tuple(each.source.included), each.key))
    cache.store(index_key, index)
    return kernels


def _unchanged_sources(index: Iterable[_IndexEntry], main: Source, read: includes.Reader) -> dict[str, KernelSource]:
    """Each kernel's source by its key, or none of them if an included file has changed."""
    sources = {}
    for entry in index:
        try:
            source = KernelSource(main, entry.kernel, entry.defines, {each: read(*each) for each in entry.includes})
        except includes.IncludeError:  # the checker will say so
            return {}
        if source.key() != entry.source_key:
            return {}
        sources[entry.source_key] = source
    return sources
