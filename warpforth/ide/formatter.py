"""Indents by control flow.

It changes only the spaces and tabs at the two ends of a line, and adds a last line end. No token and no
line break moves, so it can neither change a meaning nor lose a comment.
"""

from collections.abc import Iterator

from warpforth.frontend.lexer import Token, TokenKind, is_unclosed_comment
from warpforth.frontend.source import Region
from warpforth.ide.file import Edit, File

INDENT = "  "
_BLANKS = " \t"


def can_format(file: File) -> bool:
    """Not while a structure is open: the author's indentation is then the best clue to what was meant."""
    analysis = file.analysis
    units = (analysis.main, *(each.unit for each in analysis.definitions))
    return (
        file.text == analysis.source.text
        and all(each.is_closed for each in analysis.definitions)
        and all(unit.parse.is_balanced for unit in units)
        and not any(is_unclosed_comment(token) for chunk in analysis.layout.chunks[-1:] for token in chunk.tokens[-1:])
    )


def formatted(file: File) -> str:
    pieces, done = [], 0
    for (start, end), text in edits(file):
        pieces += [file.text[done:start], text]
        done = end
    return "".join([*pieces, file.text[done:]])


def edits(file: File) -> Iterator[Edit]:
    source = file.analysis.source
    levels, open_at_start, open_at_end = _levels(file)
    for number, start in enumerate(source.line_starts, 1):
        line = source.line(number)
        end, code = start + len(line), line.strip(_BLANKS)
        indent = line[: len(line) - len(line.lstrip(_BLANKS))]
        wanted = INDENT * levels.get(number, 0)
        if not code and source.text[start - 1 : start] + source.text[end : end + 1] == "\r\n":
            continue  # emptied, its two line ends would become one
        if number not in open_at_start and indent != wanted:
            yield Edit(Region(start, start + len(indent)), wanted)
        trailing = len(line) - len(indent) - len(code) if number not in open_at_end else 0
        ending = source.text[len(source.line(1)) : source.line_starts[1]] if number > 1 else "\n"
        ending = ending if code and end == len(source.text) else ""
        if trailing or ending:
            yield Edit(Region(end - trailing, end), ending)


def _levels(file: File) -> tuple[dict[int, int], set[int], set[int]]:
    """The level of each line that starts with a token; the lines that start, and that end, inside a comment."""
    analysis = file.analysis
    groups = [
        words for unit in (analysis.main, *(d.unit for d in analysis.definitions)) for words in unit.parse.structures
    ]
    groups += [[each.chunk.tokens[0], each.chunk.tokens[-1]] for each in analysis.definitions]
    group_of = {token: words for words in groups for token in words}
    levels: dict[int, int] = {}
    open_at_start, open_at_end = set[int](), set[int]()
    opened: list[tuple[Token, int]] = []  # each open structure, with the level of the line that opened it
    is_leading = False
    for token in (token for chunk in analysis.layout.chunks for token in chunk.tokens):
        line, _, last_line, _ = analysis.place(token)
        words = group_of.get(token)
        if is_first := line not in levels:
            levels[line] = opened[-1][1] + 1 if opened and token.kind is not TokenKind.DIRECTIVE else 0
            is_leading = line not in open_at_start
        open_at_start.update(range(line + 1, last_line + 1))
        open_at_end.update(range(line, last_line))
        if words is None or token is words[0]:
            is_leading = False
            opened += [(token, levels[line])] if words else []
            continue
        position = next(n for n in reversed(range(len(opened))) if opened[n][0] is words[0])
        if is_leading and (token.text != ";" or is_first):
            levels[line] = opened[position][1]
        if token is words[-1]:
            del opened[position]
    return levels, open_at_start, open_at_end
