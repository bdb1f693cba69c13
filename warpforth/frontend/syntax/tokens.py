"""The lexer's data: tokens, and the chunks that they belong to.

A chunk is one definition, or the text between two, which a `kernel` line also cuts. A token's offsets are relative to
its chunk, so whatever was worked out about a chunk stays true when an edit moves the chunk.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import StrEnum

_KERNEL_LINE = re.compile(r"[\r\n][ \t]*\\![ \t]*kernel\s", re.IGNORECASE)


class TokenKind(StrEnum):
    WORD = "word"
    DIRECTIVE = "directive"
    PTX = "ptx"  # a `\! ptx` line, which belongs to a definition and not to the header
    LINE_COMMENT = "line_comment"
    COMMENT = "comment"
    UNSPACED_COMMENT = "unspaced_comment"  # `(n -- n)`: a mistake, but plainly a comment


_LINE_END = re.compile(r"[\r\n]")


@dataclass(eq=False, slots=True)
class Span:
    """A range of text, by offsets within its chunk."""

    chunk: Chunk
    start: int
    end: int

    @property
    def source_text(self) -> str:
        return self.chunk.text[self.start : self.end]

    def to(self, last: Span) -> Span:
        """Returns the span from the start of this one to the end of `last`."""
        return Span(self.chunk, self.start, last.end)


@dataclass(eq=False, slots=True)
class Token(Span):
    """A word, a comment, or a whole directive line. Tokens are compared by identity."""

    kind: TokenKind
    text: str

    @property
    def key(self) -> str:
        """The token's text as a key for tables of names, which ignore case."""
        return self.text.casefold()


@dataclass(eq=False, slots=True)
class Chunk:
    """One definition, or the text between two: the piece of a file that is reused across edits."""

    text: str = ""
    is_definition: bool = False
    starts_kernel: bool = False  # whether it starts with a `kernel` line, comments aside
    tokens: list[Token] = field(default_factory=list)
    directives: list[Token] = field(default_factory=list)
    # Whether the checker has anything to read or to object to, directives aside.
    needs_checking: bool = False
    words: int = 0  # the number of its tokens, and of the words inside its directives


def detached_span(text: str) -> Span:
    """Wraps code that is in no file, such as the value of a `-D` option, in a chunk of its own."""
    return Span(Chunk(text), 0, len(text))


def end_of_line(token: Token) -> int:
    """Returns the offset, within its chunk, at which a token's line ends."""
    found = _LINE_END.search(token.chunk.text, token.end)
    return found.start() if found else len(token.chunk.text)


def is_unclosed_comment(token: Token) -> bool:
    return token.kind is TokenKind.COMMENT and not token.text.endswith(")")


def lacks_its_bracket(token: Token) -> bool:
    """Whether a `(` comment is unclosed, or runs past a `kernel` line and takes the `)` of a comment below that."""
    if token.kind is not TokenKind.COMMENT:
        return False
    line = _KERNEL_LINE.search(token.text)
    return not token.text.endswith(")") or bool(line and "(" in token.text[line.end() :])
