"""The call hierarchy: who calls a word, and what a word or a kernel calls."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.project.index import Declaration
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide.file import File
from warpforth.ide.navigation import Symbol, symbol_at, symbol_of
from warpforth.ide.parts import Parts
from warpforth.ide.references import references

_WITH_CODE = ("word", "hook", "kernel")


class Routine(NamedTuple):
    """A word, a hook or a kernel."""

    source: Source
    declaration: Declaration


class Calls(NamedTuple):
    """The calls between a routine and one other, as regions of the caller's file."""

    other: Routine
    regions: list[Region]


def routine_at(file: File, offset: int, workspace: Workspace) -> Routine | None:
    """Returns the routine that is named at an offset."""
    if _is_on_kernel_line(file, offset) and file.header.kernel and file.header.name:
        return _declared_at(file.analysis.source, file.region(file.header.kernel.arguments[0]).start, workspace)
    symbol = symbol_at(file, offset)
    return _routine_of(symbol, workspace) if symbol else None


def callers(parts: Parts, offset: int, path: str, workspace: Workspace) -> Iterator[Calls]:
    """Yields the routines that call the one named at an offset of the file at `path`, in the whole workspace."""
    symbol = symbol_at(parts.at(offset), offset)
    for source, regions in references(symbol, parts, path, workspace, with_declaration=False) if symbol else ():
        declared = workspace.index_of(source).declarations
        routines = sorted((each for each in declared if each.kind in _WITH_CODE), key=lambda each: each.whole)
        kernels = [each for each in routines if each.kind == "kernel"]
        found = defaultdict(list)
        for region in regions:
            if caller := _around(region, routines) or _around(region, kernels):
                found[caller].append(region)
        yield from (Calls(Routine(source, caller), places) for caller, places in found.items())


def callees(file: File, offset: int, workspace: Workspace) -> Iterator[Calls]:
    """Yields the routines that are called by the one declared at an offset, in the order of their first calls."""
    unit, found = _code_at(file, offset), defaultdict(list)
    for token, _, _ in unit.parse.calls if unit else ():
        if symbol := symbol_of(file, token):
            found[symbol].append(file.region(token))
    for symbol, regions in found.items():
        if routine := _routine_of(symbol, workspace):
            yield Calls(routine, regions)


def _is_on_kernel_line(file: File, offset: int) -> bool:
    return file.header.kernel is not None and file.holds(file.header.kernel.span, offset)


def _code_at(file: File, offset: int) -> CheckedUnit | None:
    if _is_on_kernel_line(file, offset):
        return file.analysis.main
    token = file.token_at(offset)
    line = file.header_line_of(token) if token else None
    definition = line.hook if line else file.definition_at(offset)
    return definition.unit if definition else None


def _routine_of(symbol: Symbol, workspace: Workspace) -> Routine | None:
    return _declared_at(symbol.file.analysis.source, symbol.file.region(symbol.declaration).start, workspace)


def _declared_at(source: Source, start: int, workspace: Workspace) -> Routine | None:
    found = (
        each for each in workspace.index_of(source).declarations if each.start == start and each.kind in _WITH_CODE
    )
    return next((Routine(source, each) for each in found), None)


def _around(region: Region, routines: list[Declaration]) -> Declaration | None:
    """Returns the last of the routines to start before a region, if it reaches that far."""
    position = bisect_right(routines, region.start, key=lambda each: each.whole.start) - 1
    return routines[position] if position >= 0 and region.end <= routines[position].whole.end else None
