"""Writes the pieces of code that extraction and inlining share: copied words, lists of locals, and free names."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from warpforth.frontend.syntax.resolved_tokens import Local
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ide.file import File
from warpforth.ide.refactor.referents import Place, Referent, built_in, place_of, referent_of
from warpforth.ide.refactor.rewrite import Piece
from warpforth.words.word import Word

LINE_END = re.compile(r"\r\n?|\n")
SPACE = Piece(" ")


def copied(
    file: File, span: Span, words: Sequence[Token], changes: Mapping[Token, Sequence[Piece]], line_end: str
) -> list[Piece]:
    """Copies a span with its comments and its spacing, but none at its ends. `words` are those in it.

    Each word keeps its referent, unless `changes` replaces it. A word that is left out takes a space with it.
    """
    pieces: list[Piece] = []
    text, done, gap = span.chunk.text, span.start, ""
    for word in words:
        gap = _joined_gaps(gap, text[done : word.start])
        if new := changes.get(word, [Piece(word.text, referent_of(file, word))]):
            pieces += [Piece(LINE_END.sub(line_end, gap if pieces else gap.lstrip())), *new]
            gap = ""
        done = word.end
    gap = _joined_gaps(gap, text[done : span.end]).rstrip()
    pieces.append(Piece(LINE_END.sub(line_end, gap if pieces else gap.lstrip())))
    return [piece for piece in pieces if piece.text]


def _joined_gaps(before: str, after: str) -> str:
    """Joins the text on the two sides of a word that is left out. If it was alone on its line, that line goes."""
    after = after.lstrip(" \t") if before else after
    if before and (ending := LINE_END.match(after)):
        before = before.rstrip(" \t")
        after = after[ending.end() :] if before.endswith(("\r", "\n")) else after
    return before + after


def spaced(phrases: Iterable[Sequence[Piece]], separator: Piece = SPACE) -> list[Piece]:
    """Joins the phrases that are not empty."""
    return [piece for phrase in phrases if phrase for piece in (separator, *phrase)][1:]


def built_in_word(word: Word, structure: Place | None = None) -> Piece:
    return Piece(word.name, built_in(word, structure))


def local_name(file: File, local: Local, name: str | None = None) -> Piece:
    """Writes a use or a declaration of a local, perhaps under another name."""
    return Piece(name or local.token.text, Referent(place_of(file, local.token)))


def declaration(local: Local, name: Piece) -> list[Piece]:
    """Writes a local's entry in a list."""
    return [Piece("F: "), name] if local.is_float else [name]


def local_list(entries: Sequence[Sequence[Piece]]) -> list[Piece]:
    return spaced([[Piece("{")], *entries, [Piece("}")]]) if entries else []


def free_name(wanted: str, is_taken: Callable[[str], bool]) -> str:
    """Returns a name, with the least number after it that makes its key free."""
    names = (f"{wanted}{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if not is_taken(name.casefold()))
