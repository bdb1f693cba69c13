"""The formatter, which indents code by its control flow.

It changes only the spaces and tabs at the two ends of a line, and adds a last line end. No token and no line break
moves, so it can neither change a meaning nor lose a comment.
"""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.syntax.tokens import Token, TokenKind, is_unclosed_comment
from warpforth.ide.file import Edit, File
from warpforth.ide.loop_steps import step_only_loop_ends

INDENT = "  "
_BLANKS = " \t"


class _OpenStructure(NamedTuple):
    opener: Token
    line: int
    level: int


def why_not_formattable(file: File) -> str | None:
    """Returns the reason why a file must be left as it is, or None if it can be formatted."""
    analysis = file.analysis
    if "\0" in analysis.source.text:  # if it was decoded wrongly, an edit could split a character
        return "it has null bytes, so it may not be UTF-8"
    if file.text != analysis.source.text:
        return "it is too large"
    # Until a structure is closed, the author's indentation is the best clue to what was meant.
    is_closed = (
        all(each.is_closed for each in analysis.definitions)
        and all(unit.parse.is_balanced for unit in analysis.units)
        and not any(is_unclosed_comment(token) for chunk in analysis.layout.chunks[-1:] for token in chunk.tokens[-1:])
    )
    return None if is_closed else "its structures are not all closed"


def formatted(file: File) -> str:
    """Returns the file's text with the formatter's edits applied."""
    pieces, done = [], 0
    for (start, end), text in edits(file):
        pieces += [file.text[done:start], text]
        done = end
    return "".join([*pieces, file.text[done:]])


def edits(file: File) -> Iterator[Edit]:
    """Yields the edits that format a file, in the order of the text."""
    source = file.analysis.source
    levels, open_at_start, open_at_end = _levels(file)
    tokens = (token for chunk in file.analysis.layout.chunks for token in chunk.tokens)
    comments = dict(file.analysis.position(token) for token in tokens if token.kind is TokenKind.LINE_COMMENT)
    # Where the comment at the end of the line above starts, before and after formatting.
    trailing_comment: tuple[int, int] | None = None
    for number, start in enumerate(source.line_starts, 1):
        line = source.line(number)
        end, code = start + len(line), line.strip(_BLANKS)
        indent = line[: len(line) - len(line.lstrip(_BLANKS))]
        would_become_a_bom = number == 1 and code.startswith("\ufeff")  # a byte-order mark, which reading drops
        wanted = indent if number in open_at_start or would_become_a_bom else INDENT * levels.get(number, 0)
        column = comments.get(number, 0) - 1
        if trailing_comment and column == len(indent) == trailing_comment[0]:
            wanted = " " * trailing_comment[1]  # this line continues that comment, and moves with it
        else:
            trailing_comment = (column, column + len(wanted) - len(indent)) if column > len(indent) else None
        if not code and source.text[start - 1 : start] + source.text[end : end + 1] == "\r\n":
            continue  # if it were emptied, the CR before it and the LF after it would become one line end
        if indent != wanted:
            yield Edit(Region(start, start + len(indent)), wanted)
        trailing = len(line) - len(indent) - len(code) if number not in open_at_end else 0
        ending = file.line_end if code and end == len(source.text) else ""
        if trailing or ending:
            yield Edit(Region(end - trailing, end), ending)


def _levels(file: File) -> tuple[dict[int, int], set[int], set[int]]:
    """Returns the indentation level by line, the lines that start inside a comment, and those that end inside one."""
    analysis = file.analysis
    groups = [words for unit in analysis.units for words in unit.parse.structures]
    groups += [[each.chunk.tokens[0], each.chunk.tokens[-1]] for each in analysis.definitions]
    group_of = {token: words for words in groups for token in words}
    loop_ends = set(step_only_loop_ends(analysis))
    levels: dict[int, int] = {}
    open_at_start, open_at_end = set[int](), set[int]()
    opened: list[_OpenStructure] = []
    is_leading = False
    for token in (token for chunk in analysis.layout.chunks for token in chunk.tokens):
        line, _, last_line, _ = analysis.place(token)
        words, inner = group_of.get(token), opened[-1].level + 1 if opened else 0
        if is_first := line not in levels:
            levels[line] = 0 if token.kind is TokenKind.DIRECTIVE else inner
            is_leading = line not in open_at_start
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
        if token in loop_ends or (is_leading and (token.text != ";" or is_first)):
            levels[line] = opened[position].level
        if token is words[-1]:
            del opened[position]
    return levels, open_at_start, open_at_end
