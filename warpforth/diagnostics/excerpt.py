"""Draws the source lines of a report, with its places underlined and labelled."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from warpforth.diagnostics.source import Place, Source
from warpforth.text import printable

# Colours a text. It takes the text and a style, which is a severity, "margin" or "message".
Paint = Callable[[str, str], str]

_WIDEST_LINE = 160


class Annotation(NamedTuple):
    """A place to underline, with its label. The style "margin" draws `---`, and a severity draws `^^^`."""

    place: Place
    label: str
    style: str


class _Underline(NamedTuple):
    """An annotation within one displayed line, in terminal columns."""

    start: int
    end: int
    label: str
    style: str


def excerpt(source: Source, annotations: Sequence[Annotation], margin_width: int, paint: Paint) -> Iterator[str]:
    """Yields the rows that show each annotated line. The first annotation is the main one."""
    by_line: defaultdict[int, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        by_line[annotation.place.line].append(annotation)

    def row(margin: str, text: str = "") -> str:
        return f"{paint(f'{margin:>{margin_width}} |', 'margin')} {text}".rstrip()

    yield row("")
    for number in sorted(by_line):
        if number > min(by_line) and number - 1 not in by_line:
            yield paint("...", "margin")
        text, underlines = _displayed(source.line(number), by_line[number])
        yield row(str(number), text)
        for below in _rows_below(underlines, paint):
            yield row("", below)


def _displayed(line: str, annotations: list[Annotation]) -> tuple[str, list[_Underline]]:
    """Returns the part of a line around its first annotation, and the underlines that fall within that part."""
    skipped = max(annotations[0].place.column - _WIDEST_LINE // 2, 0) if len(line) > _WIDEST_LINE else 0
    shown = line[skipped : skipped + _WIDEST_LINE]
    opening = "..." if skipped else ""

    def display(text: str) -> str:
        return opening + printable(text.replace("\t", "    "))

    underlines = []
    for place, label, style in annotations:
        start = place.column - 1 - skipped
        end = place.end_column - 1 - skipped if place.end_line == place.line else len(shown)
        if 0 <= start <= len(shown):
            left, right = _width(display(shown[:start])), _width(display(shown[:end]))
            underlines.append(_Underline(left, max(right, left + 1), label, style))
    return display(shown) + ("..." if skipped + _WIDEST_LINE < len(line) else ""), underlines


def _width(text: str) -> int:
    """Counts the terminal columns that a text fills."""
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _rows_below(underlines: list[_Underline], paint: Paint) -> Iterator[str]:
    """Yields the row of underlines, then the labels from right to left, each hanging from its underline."""
    labelled = sorted((each for each in underlines if each.label), key=lambda each: each.start)
    pieces: list[tuple[int, str, str]] = []
    # The first underline is the main one, and wins where two overlap.
    for column in range(max(each.end for each in underlines)):
        if underline := next((each for each in underlines if each.start <= column < each.end), None):
            pieces.append((column, "-" if underline.style == "margin" else "^", underline.style))
    right_edge = pieces[-1][0] + 1
    if labelled and labelled[-1].end == right_edge:
        last = labelled.pop()
        pieces.append((right_edge + 1, last.label, last.style))
    yield _row_of(pieces, paint)
    if labelled:
        yield _row_of([(each.start, "|", each.style) for each in labelled], paint)
    while labelled:
        last = labelled.pop()
        stems = [(each.start, "|", each.style) for each in labelled if each.start < last.start]
        yield _row_of([*stems, (last.start, last.label, last.style)], paint)


def _row_of(pieces: list[tuple[int, str, str]], paint: Paint) -> str:
    """Lays out (column, text, style) pieces, leaving out any that would overlap the one before."""
    text, column = "", 0
    for start, piece, style in pieces:
        if start >= column:
            text += " " * (start - column) + paint(piece, style)
            column = start + len(piece)
    return text
