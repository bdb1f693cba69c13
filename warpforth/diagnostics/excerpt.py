"""A diagnostic as text: the source lines, with its places underlined and labelled."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from warpforth.diagnostics.diagnostic import Diagnostic, Place
from warpforth.text import clipped, printable

# Gives text the look of a role: a severity, "margin" or "message".
Paint = Callable[[str, str], str]

_WIDEST_LINE = 160


class _Mark(NamedTuple):
    start: int
    end: int
    text: str
    role: str


def render(diagnostic: Diagnostic, paint: Paint = lambda text, role: text) -> str:
    places: defaultdict[int, list[tuple[Place, str, str]]] = defaultdict(list)
    places[diagnostic.line].append((diagnostic, diagnostic.label, diagnostic.severity))
    for related in diagnostic.related:
        places[related.line].append((related, related.message, "margin"))
    width = len(str(max(places)))

    def row(margin: str, text: str = "") -> str:
        return f"{paint(f'{margin:>{width}} |', 'margin')} {text}".rstrip()

    file = clipped(printable(diagnostic.file))
    title = paint(f"{diagnostic.severity}[{diagnostic.code}]", diagnostic.severity)
    lines = [
        title + paint(f": {diagnostic.message}", "message"),
        f"{' ' * width}{paint('-->', 'margin')} {file}:{diagnostic.line}:{diagnostic.column}",
        row(""),
    ]
    for number in sorted(places):
        if number > min(places) and number - 1 not in places:
            lines.append(paint("...", "margin"))
        text, marks = _excerpt(diagnostic.source.line(number), places[number])
        lines.append(row(str(number), text))
        lines += [row("", annotation) for annotation in _annotations(marks, paint)]
    if diagnostic.help:
        lines.append(f"{' ' * width} {paint('=', 'margin')} {paint('help', 'message')}: {diagnostic.help}")
    return "\n".join(lines)


def _excerpt(line: str, places: list[tuple[Place, str, str]]) -> tuple[str, list[_Mark]]:
    """The part of a line around its first place, and the marks in terminal columns."""
    skipped = max(places[0][0].column - _WIDEST_LINE // 2, 0) if len(line) > _WIDEST_LINE else 0
    shown = line[skipped : skipped + _WIDEST_LINE]
    opening = "..." if skipped else ""

    def display(text: str) -> str:
        return opening + printable(text.replace("\t", "    "))

    marks = []
    for place, text, role in places:
        start = place.column - 1 - skipped
        end = place.end_column - 1 - skipped if place.end_line == place.line else len(shown)
        if 0 <= start <= len(shown):
            left, right = _width(display(shown[:start])), _width(display(shown[:end]))
            marks.append(_Mark(left, max(right, left + 1), text, role))
    return display(shown) + ("..." if skipped + _WIDEST_LINE < len(line) else ""), marks


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _annotations(marks: list[_Mark], paint: Paint) -> Iterator[str]:
    """The underlines, then the labels from right to left, each hanging from its mark."""
    labelled = sorted((mark for mark in marks if mark.text), key=lambda mark: mark.start)
    underlines: list[tuple[int, str, str]] = []
    # The first mark is the main one, and wins where marks overlap.
    for column in range(max(mark.end for mark in marks)):
        if mark := next((mark for mark in marks if mark.start <= column < mark.end), None):
            underlines.append((column, "-" if mark.role == "margin" else "^", mark.role))
    right_edge = underlines[-1][0] + 1
    if labelled and labelled[-1].end == right_edge:
        last = labelled.pop()
        underlines.append((right_edge + 1, last.text, last.role))
    yield _placed(underlines, paint)
    if labelled:
        yield _placed([(mark.start, "|", mark.role) for mark in labelled], paint)
    while labelled:
        last = labelled.pop()
        stems = [(mark.start, "|", mark.role) for mark in labelled if mark.start < last.start]
        yield _placed([*stems, (last.start, last.text, last.role)], paint)


def _placed(pieces: list[tuple[int, str, str]], paint: Paint) -> str:
    text, column = "", 0
    for start, piece, role in pieces:
        if start >= column:
            text += " " * (start - column) + paint(piece, role)
            column = start + len(piece)
    return text
