"""Places in the compiled kernel, which may lie in an included file, and diagnostics at them."""

from collections.abc import Iterator
from pathlib import PurePath

from warpforth.diagnostics.diagnostic import Diagnostic, Related
from warpforth.diagnostics.source import printable, quoted
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.lexer import Span
from warpforth.frontend.syntax.problems import Severity
from warpforth.ir.nodes import Site

_MOST_CALLERS = 8


def site_of(span: Span, analysis: Analysis, caller: Site | None = None) -> Site:
    source, offset = analysis.locate(span)
    return Site(*source.position(offset), span.spelling, caller, "" if source is analysis.source else source.name)


def named(site: Site) -> str:
    """The word, and where it is if that is not in the kernel's own source."""
    if not site.file:
        return quoted(site.text)
    place = f"{printable(PurePath(site.file).name)}:{site.line}:{site.column}"
    return f"{quoted(site.text)} ({place}, inside {quoted(site.own.text)})"


def diagnostic_at(
    site: Site, code: str, message: str, analysis: Analysis, label: str = "", help: str = ""
) -> Diagnostic:
    """It marks the kernel's own source: for a place in a library, the call that leads there."""
    callers = tuple(_callers(site.own))[-_MOST_CALLERS:]
    return Diagnostic(*_place(site.own), code, Severity.ERROR, message, analysis.source, label, callers, help)


def _place(site: Site) -> tuple[int, int, int, int]:
    return site.line, site.column, site.line, site.column + len(site.text)


def _callers(site: Site) -> Iterator[Related]:
    while site.caller:
        site = site.caller
        if not site.file:
            yield Related(*_place(site), "called here")
