"""The formatter, which indents code by its control flow.

It changes only the spaces and tabs at the two ends of a line, and adds a last line end. No token and no line break
moves, so it can neither change a meaning nor lose a comment. Its result depends on the file's own text alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region, Source
from warpforth.frontend.program.sections import lay_out
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.garbage_collection import paused_collector
from warpforth.ide.file import Edit
from warpforth.ide.nesting import Nesting

INDENT = "  "
_BLANKS = " \t"


class _OpenStructure(NamedTuple):
    opener: Token
    line: int
    level: int


class _Lines(NamedTuple):
    """What the tokens say of each line. Lines count from 1."""

    levels: dict[int, int]  # of indentation
    comments: dict[int, int]  # where the `\\` comment starts, counted from 0
    open_at_start: set[int]  # the lines that start inside a `(` comment
    open_at_end: set[int]


class NotFormattableError(Exception):
    """A text must be left as it is. The message says why."""


def formatted(text: str) -> str:
    """Returns a text with the formatter's edits applied. Raises `NotFormattableError`."""
    layout, refusal = lay_out(text)
    _require_no_nulls(text)
    if refusal:
        raise NotFormattableError("it is too large")
    pieces, done = [], 0
    for (start, end), replacement in edits(layout):
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def edits(layout: ChunkLayout) -> list[Edit]:
    """Returns the edits that format a whole file, in the order of the text. Raises `NotFormattableError`."""
    _require_no_nulls(layout.text)
    with paused_collector():
        nesting = Nesting(layout)
        # Until a structure is closed, the author's indentation is the best clue to what was meant.
        if not nesting.is_closed:
            raise NotFormattableError("its structures are not all closed")
        source = Source(layout.text, "")
        return list(_edits(source, _read_lines(source, layout, nesting)))


def _require_no_nulls(text: str) -> None:
    if "\0" in text:  # if it was decoded wrongly, an edit could split a character
        raise NotFormattableError("it has null bytes, so it may not be UTF-8")


def _edits(source: Source, lines: _Lines) -> Iterator[Edit]:
    levels, comments, open_at_start, open_at_end = lines
    line_end = source.text[len(source.line(1)) : source.line_starts[1]] if len(source.line_starts) > 1 else "\n"
    # Where the comment at the end of the line above starts, before and after formatting.
    trailing_comment: tuple[int, int] | None = None
    for number, start in enumerate(source.line_starts, 1):
        line = source.line(number)
        end, code = start + len(line), line.strip(_BLANKS)
        indent = line[: len(line) - len(line.lstrip(_BLANKS))]
        would_become_a_bom = number == 1 and code.startswith("\ufeff")  # a byte-order mark, which reading drops
        wanted = indent if number in open_at_start or would_become_a_bom else INDENT * levels.get(number, 0)
        column = comments.get(number, -1)
        if trailing_comment and column == len(indent) == trailing_comment[0]:
            wanted = " " * trailing_comment[1]  # this line continues that comment, and moves with it
        else:
            trailing_comment = (column, column + len(wanted) - len(indent)) if column > len(indent) else None
        if not code and source.text[start - 1 : start] + source.text[end : end + 1] == "\r\n":
            continue  # if it were emptied, the CR before it and the LF after it would become one line end
        if indent != wanted:
            yield Edit(Region(start, start + len(indent)), wanted)
        trailing = len(line) - len(indent) - len(code) if number not in open_at_end else 0
        ending = line_end if code and end == len(source.text) else ""
        if trailing or ending:
            yield Edit(Region(end - trailing, end), ending)


def _read_lines(source: Source, layout: ChunkLayout, nesting: Nesting) -> _Lines:
    group_of = {token: words for words in nesting.structures for token in words}
    levels, comments, open_at_start, open_at_end = lines = _Lines({}, {}, set(), set())
    opened: list[_OpenStructure] = []
    is_leading = False
    for token in (token for chunk in layout.chunks for token in chunk.tokens):
        base = layout.offsets[token.chunk]
        line, column = source.position(base + token.start)
        words, inner = group_of.get(token), opened[-1].level + 1 if opened else 0
        if is_first := line not in levels:
            levels[line] = 0 if token.kind is TokenKind.DIRECTIVE else inner
            is_leading = line not in open_at_start
        if token.kind is TokenKind.LINE_COMMENT:
            comments[line] = column - 1
        elif token.kind is TokenKind.COMMENT:
            last_line = source.position(base + token.end)[0]
            open_at_start.update(range(line + 1, last_line + 1))
            open_at_end.update(range(line, last_line))
        if words is None or token is words[0]:
            is_leading = False
            # Structures that open on one line indent once between them.
            shares_level = opened and opened[-1].line == line and opened[-1].opener.text != ":"
            if words:
                opened.append(_OpenStructure(token, line, inner - 1 if shares_level else inner))
            continue
        position = next(n for n in reversed(range(len(opened))) if opened[n].opener is words[0])
        if token in nesting.step_only_ends or (is_leading and (token.text != ";" or is_first)):
            levels[line] = opened[position].level
        if token is words[-1]:
            del opened[position]
    return lines
