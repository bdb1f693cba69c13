"""The source positions of a compiled kernel's operations, and diagnostics at those positions."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath

from warpforth.diagnostics.diagnostic import Diagnostic, Related, Severity
from warpforth.diagnostics.source import Source
from warpforth.text import printable, quoted

CALLED_HERE = "called here"
_MAX_CALLERS = 8


class Site:
    """The token that an operation came from, with the chain of calls through which it was inlined.

    `source` is None, and `file` empty, for a token in the kernel's own source. Each call has one site, so callers are
    compared by identity, in constant time however long their chain is.
    """

    __slots__ = ("_own_caller", "caller", "column", "depth", "file", "line", "source", "text")

    def __init__(self, line: int, column: int, text: str, caller: Site | None, source: Source | None = None) -> None:
        self.line = line
        self.column = column
        self.text = text
        self.caller = caller
        self.source = source
        self.file = source.name if source else ""
        self.depth: int = caller.depth + 1 if caller else 0
        self._own_caller = caller.own if caller and source else None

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


@dataclass(frozen=True)
class Frame:
    """One word of a trace. A trace has the word that did something, and then each call that led to it."""

    file: str
    line: int
    column: int
    word: str


def trace_of(site: Site, source: Source) -> tuple[Frame, ...]:
    """The trace of a site of the kernel whose own text is `source`."""
    inner, outer = _chain(site)
    return tuple(Frame(each.file or source.name, each.line, each.column, each.text) for each in (*inner, *outer))


def describe_site(site: Site) -> str:
    """Names a site's word for a message, with its place if that is outside the kernel's own source."""
    if not site.file:
        return quoted(site.text)
    place = f"{printable(PurePath(site.file).name)}:{site.line}:{site.column}"
    return f"{quoted(site.text)} ({place}, inside {quoted(site.own.text)})"


def diagnostic_at(site: Site, code: str, message: str, source: Source, label: str = "", help: str = "") -> Diagnostic:
    """Makes an error in the kernel's own `source`. For a site in a library, it marks the call that leads there."""
    inner, (own, *callers) = _chain(site)
    return Diagnostic(
        *_place(own),
        code,
        Severity.ERROR,
        message,
        source,
        label=label,
        related=tuple(_related(each, CALLED_HERE) for each in callers),
        help=help,
        inner=tuple(_related(each, "it happens here" if each is site else CALLED_HERE) for each in inner),
    )


def related_places(site: Site, main: Site, message: str, call_message: str) -> list[Related]:
    """A site and the calls that lead to it, as related places of the diagnostic at `main`, which has its own calls."""
    inner, outer = _chain(site)
    shown = {each for part in _chain(main) for each in part}
    calls = (each for each in (*inner, *outer)[1:] if each not in shown)
    return [_related(site, message), *(_related(each, call_message) for each in calls)]


def _chain(site: Site) -> tuple[list[Site], list[Site]]:
    """A site and its callers, divided just before the first that is in the kernel's own source.

    A long part keeps only its first site and its outermost callers.
    """
    sites, own = [site], site.own
    while caller := sites[-1].caller:
        sites.append(caller)
    inner, outer = sites[: site.depth - own.depth], sites[site.depth - own.depth :]
    return inner[:1] + inner[1:][-_MAX_CALLERS:], outer[:1] + outer[1:][-_MAX_CALLERS:]


def _place(site: Site) -> tuple[int, int, int, int]:
    return site.line, site.column, site.line, site.column + len(site.text)


def _related(site: Site, message: str) -> Related:
    return Related(*_place(site), message, site.source)
