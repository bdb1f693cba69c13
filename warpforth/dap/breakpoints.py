"""The client's breakpoints, which outlast a launch and may come before it."""

import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from warpforth.dap.arguments import Arguments
from warpforth.dap.coordinates import Coordinates, path_of
from warpforth.dap.wire import Json
from warpforth.debugger.breakpoint_set import AtLine, CodeBreakpoint, DataBreakpoint
from warpforth.debugger.breakpoints import Behaviour, hit_test
from warpforth.debugger.placement import NO_CODE, lines_of_code
from warpforth.debugger.session import Session
from warpforth.diagnostics.source import Source
from warpforth.diagnostics.source_files import read_source
from warpforth.errors import ArgumentError
from warpforth.text import quoted

ACCESS_TYPES = ("write", "read", "readWrite")


class InSource(NamedTuple):
    """A place in the client's own terms."""

    file: str | int  # a path, or a source's reference
    line: int
    column: int | None


class OnData(NamedTuple):
    element: str
    access: str


@dataclass
class Entry:
    """One breakpoint as the client has set it, and what it has been told about it."""

    number: int
    where: InSource | OnData | str  # or the name of a word
    condition: str
    hit_count: str
    message: str
    placed: CodeBreakpoint | DataBreakpoint | None = None
    status: Json = field(default_factory=dict)


class _PendingError(ArgumentError):
    """A breakpoint cannot be placed before the launch."""


class Breakpoints:
    """Each request replaces a group: those of one file, those on words, or those on data."""

    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        self._numbers = itertools.count(1)
        self._groups: dict[Hashable, list[Entry]] = {}

    def entry(self, where: InSource | OnData | str, given: Arguments) -> Entry:
        texts = (given.optional(name, str) or "" for name in ("condition", "hitCondition", "logMessage"))
        return Entry(next(self._numbers), where, next(texts), next(texts), next(texts))

    def replace(self, group: Hashable, entries: list[Entry], session: Session | None) -> list[Json]:
        """Returns the status of each."""
        self._groups[group] = entries
        self._place(entries, session)
        return [each.status for each in entries]

    def move_to(self, session: Session) -> list[Json]:
        """Places them all in a new session, and returns each status that has changed."""
        entries = self._entries
        before = [each.status for each in entries]
        self._place(entries, session)
        return [each.status for each, old in zip(entries, before, strict=True) if each.status != old]

    @property
    def _entries(self) -> list[Entry]:
        return [each for group in self._groups.values() for each in group]

    def reason_for(self, numbers: Iterable[int]) -> str:
        """The protocol's reason for a stop at some breakpoints in code."""
        places = {each.number: each.where for each in self._entries}
        return "function breakpoint" if all(isinstance(places.get(each), str) for each in numbers) else "breakpoint"

    def _place(self, entries: Iterable[Entry], session: Session | None) -> None:
        for entry in entries:
            entry.placed = None
            try:
                entry.status = {"id": entry.number, "verified": True, **self._placed(entry, session)}
            except ArgumentError as error:
                reason = "pending" if isinstance(error, _PendingError) else "failed"
                entry.status = {"id": entry.number, "verified": False, "message": str(error), "reason": reason}
                if isinstance(entry.where, InSource):
                    entry.status["line"] = entry.where.line
        if session:
            placed = [each.placed for each in self._entries]
            session.code_breakpoints = [each for each in placed if isinstance(each, CodeBreakpoint)]
            session.data_breakpoints = [each for each in placed if isinstance(each, DataBreakpoint)]

    def _placed(self, entry: Entry, session: Session | None) -> Json:
        """Places a breakpoint, and returns where it is. Raises `ArgumentError` with the reason if it has no place."""
        where, hits = entry.where, hit_test(entry.hit_count) if entry.hit_count.strip() else None
        if isinstance(where, InSource) and self._coordinates.line_from(where.line) < 1:
            raise ArgumentError(f"there is no line {where.line}")
        if session is None:
            return self._before_launch(where)
        if isinstance(where, OnData):
            entry.placed = _on_data(entry, where, session)
            return {}
        wanted = where if isinstance(where, str) else self._at_line(where, session)
        placement = session.breakpoints.place(wanted)
        if not placement.points:
            raise ArgumentError(placement.why_not)
        entry.placed = CodeBreakpoint(entry.number, wanted, Behaviour(entry.condition, hits, entry.message))
        place = placement.points[0].place
        source = session.kernel.sources[place.file]
        span = {"line": self._coordinates.line_to(place.line)}
        return {"source": self._coordinates.source(source)} | (
            span if placement.is_line else self._coordinates.span(source, place)
        )

    def _before_launch(self, where: InSource | OnData | str) -> Json:
        """Where the text alone puts a breakpoint. The launch corrects that if its kernel does not run the line."""
        pending = _PendingError("no kernel has been launched yet")
        if not isinstance(where, InSource) or not isinstance(where.file, str):
            raise pending
        try:
            lines = lines_of_code(read_source(path_of(where.file)))
        except (OSError, ValueError):
            raise pending from None
        if (line := next((each for each in lines if each >= self._coordinates.line_from(where.line)), None)) is None:
            raise ArgumentError(NO_CODE)
        return {"line": self._coordinates.line_to(line)}

    def source_of(self, file: str | int, session: Session) -> Source | None:
        sources = session.kernel.sources
        if isinstance(file, str):
            return self._coordinates.find(file, sources)
        referenced = self._coordinates.referenced(file)
        return referenced and sources.get(referenced.name)

    def _at_line(self, where: InSource, session: Session) -> AtLine:
        if not (source := self.source_of(where.file, session)):
            raise ArgumentError("this kernel does not use this file")
        line = self._coordinates.line_from(where.line)
        column = None if where.column is None else self._coordinates.column_from(source, line, where.column)
        return AtLine(source.name, line, column)


def _on_data(entry: Entry, where: OnData, session: Session) -> DataBreakpoint:
    if entry.condition.strip() or entry.hit_count.strip():
        raise ArgumentError("a data breakpoint takes no condition and no hit count")
    if where.access not in ACCESS_TYPES:
        raise ArgumentError(f"an access is `write`, `read` or `readWrite`, not {quoted(where.access)}")
    element = session.kernel.watchable(where.element)
    return DataBreakpoint(entry.number, element, on_loads=where.access != "write", on_stores=where.access != "read")
