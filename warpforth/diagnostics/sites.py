"""The source positions of a compiled kernel's operations, and diagnostics at those positions."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from warpforth.diagnostics.diagnostic import Diagnostic, Related, Severity
from warpforth.diagnostics.source import Source
from warpforth.text import printable, quoted

_MAX_CALLERS = 8


class Site:
    """The token that an operation came from, with the chain of calls through which it was inlined.

    `file` is empty for a token in the kernel's own source. Each call has one site, so callers are compared by identity,
    in constant time however long their chain is.
    """

    __slots__ = ("_own_caller", "caller", "column", "depth", "file", "line", "text")

    def __init__(self, line: int, column: int, text: str, caller: Site | None, file: str = "") -> None:
        self.line = line
        self.column = column
        self.text = text
        self.caller = caller
        self.file = file
        self.depth: int = caller.depth + 1 if caller else 0
        self._own_caller = caller.own if caller and file else None

    @property
    def own(self) -> Site:
        """This site if it is in the kernel's own source, and otherwise the nearest caller that is."""
        return self._own_caller or self

    def _key(self) -> tuple[int, int, str, int]:
        return self.line, self.column, self.file, id(self.caller)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def describe_site(site: Site) -> str:
    """Names a site's word for a message, with its place if that is outside the kernel's own source."""
    if not site.file:
        return quoted(site.text)
    place = f"{printable(PurePath(site.file).name)}:{site.line}:{site.column}"
    return f"{quoted(site.text)} ({place}, inside {quoted(site.own.text)})"


def diagnostic_at(site: Site, code: str, message: str, source: Source, label: str = "", help: str = "") -> Diagnostic:
    """Makes an error in the kernel's own `source`. For a site in a library, it marks the call that leads there."""
    callers = tuple(_callers(site.own))[-_MAX_CALLERS:]
    return Diagnostic(*_place(site.own), code, Severity.ERROR, message, source, label=label, related=callers, help=help)


def _place(site: Site) -> tuple[int, int, int, int]:
    return site.line, site.column, site.line, site.column + len(site.text)


def _callers(site: Site) -> Iterator[Related]:
    while site.caller:
        site = site.caller
        if not site.file:
            yield Related(*_place(site), "called here")
