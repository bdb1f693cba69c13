"""Splits a text into chunks and tokens. After an edit it reads only the chunks that changed."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice, pairwise

from warpforth import limits
from warpforth.frontend.syntax.tokens import Chunk, Span, Token, TokenKind, lacks_its_bracket
from warpforth.text import nearest

_TOKEN = re.compile(
    r"""
      (?P<word>             (?:[sS.]|(?ai:assert))"[ ][^"\r\n]*"
                          | [^\s\\(:]\S* | \\[^\s!]\S* | :\}(?!\S) | : | \((?=\S)(?![^\s()]+[^\S\r\n][^()\r\n]*\))\S+ )
    | (?P<ptx>              \\![ \t]*[pP][tT][xX](?!\S)[^\r\n]* )
    | (?P<directive>        \\![^\r\n]* )
    | (?P<line_comment>     \\(?!\S)[^\r\n]* )
    | (?P<comment>          \((?!\S)[^)]*\)? )
    | (?P<unspaced_comment> \([^)]*\) )
    """,
    re.VERBOSE,
)
_KEYWORD = re.compile(r"\\!\s*(\S{1,20})")
_KINDS: dict[str | None, TokenKind] = {kind.value: kind for kind in TokenKind}


class TooManyWordsError(Exception):
    """The text has more than `limits.SOURCE_WORDS` words."""


def tokens_within(span: Span) -> list[Token]:
    """Lexes a span, such as the inside of a directive."""
    return [
        Token(span.chunk, match.start(), match.end(), _KINDS[match.lastgroup], match[0])
        for match in _TOKEN.finditer(span.chunk.text, span.start, span.end)
    ]


@lru_cache(256)
def _starts_kernel(keyword: str) -> bool:
    """Whether a directive is `kernel`. A misspelling counts too, so that it is the only error in that kernel."""
    return bool(nearest(keyword, ["kernel"]))


def _read_chunk(text: str, start: int) -> Chunk:
    chunk, end = Chunk(), len(text)
    for match in islice(_TOKEN.finditer(text, start), limits.SOURCE_WORDS + 1):
        lexeme, kind, offset = match[0], _KINDS[match.lastgroup], match.start() - start
        if lexeme == ":":
            if offset:
                end = match.start()
                break
            chunk.is_definition = True
        elif kind is TokenKind.DIRECTIVE and (keyword := _KEYWORD.match(lexeme)) and _starts_kernel(keyword[1]):
            if chunk.needs_checking or chunk.directives:
                end = match.start()
                break
            chunk.starts_kernel = True
        token = Token(chunk, offset, offset + len(lexeme), kind, lexeme)
        chunk.tokens.append(token)
        if kind is TokenKind.WORD or kind in (TokenKind.UNSPACED_COMMENT, TokenKind.PTX) or lacks_its_bracket(token):
            chunk.needs_checking = True
            if lexeme == ";" and chunk.is_definition:
                end = match.end()
                break
        elif kind is TokenKind.DIRECTIVE:
            chunk.directives.append(token)
            chunk.words += len(lexeme.split(maxsplit=limits.SOURCE_WORDS)) - 1
    chunk.text = text[start:end]
    chunk.words += len(chunk.tokens)
    return chunk


@dataclass(frozen=True, eq=False)
class ChunkLayout:
    """A text divided into chunks, with the offset at which each starts."""

    text: str = ""
    chunks: list[Chunk] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)

    @cached_property
    def offsets(self) -> dict[Chunk, int]:
        return dict(zip(self.chunks, self.starts, strict=True))

    @cached_property
    def sections(self) -> list[ChunkLayout]:
        """The layout cut at each `kernel` line. Each section keeps the whole text, and its chunks' offsets in that."""
        cuts = [position for position, chunk in enumerate(self.chunks) if chunk.starts_kernel and position]
        bounds = pairwise([0, *cuts, len(self.chunks)])
        return [ChunkLayout(self.text, self.chunks[first:end], self.starts[first:end]) for first, end in bounds]

    @cached_property
    def kernels(self) -> list[ChunkLayout]:
        return [section for section in self.sections if section.starts_kernel]

    @cached_property
    def directives(self) -> list[Token]:
        return [line for chunk in self.chunks for line in chunk.directives]

    @property
    def starts_kernel(self) -> bool:
        return bool(self.chunks) and self.chunks[0].starts_kernel

    def edited(self, text: str) -> ChunkLayout:
        """Returns the layout of a new text, reusing each unchanged chunk. Raises `TooManyWordsError`."""
        if text == self.text:
            return self
        prefix = _matching_length(self.text, text, from_end=False)
        suffix = _matching_length(self.text[prefix:], text[prefix:], from_end=True)
        # What a token is can depend on the rest of its line, and where a chunk ends on what follows it.
        line_start = max(text.rfind("\n", 0, prefix), text.rfind("\r", 0, prefix)) + 1
        first = max(bisect_left(self.starts, line_start) - 1, 0)
        chunks, starts = self.chunks[:first], self.starts[:first]
        growth = len(text) - len(self.text)
        fresh, resume = [], len(self.chunks)
        for start, chunk in _read_chunks(text, self.starts[first] if self.starts else 0):
            fresh.append(chunk)
            starts.append(start)
            end = start + len(chunk.text)
            following = bisect_left(self.starts, end - growth)
            if end >= len(text) - suffix and self.starts[following : following + 1] == [end - growth]:
                resume = following
                break
        dropped = {chunk.text: chunk for chunk in self.chunks[first:resume]}
        chunks += [dropped.pop(chunk.text, chunk) for chunk in fresh]
        chunks += self.chunks[resume:]
        if len(text) > limits.SOURCE_WORDS and sum(chunk.words for chunk in chunks) > limits.SOURCE_WORDS:
            raise TooManyWordsError
        return ChunkLayout(text, chunks, starts + [s + growth for s in self.starts[resume:]])


def _read_chunks(text: str, start: int) -> Iterator[tuple[int, Chunk]]:
    words = 0
    while start < len(text):
        chunk = _read_chunk(text, start)
        if (words := words + chunk.words) > limits.SOURCE_WORDS:
            raise TooManyWordsError
        yield start, chunk
        start += len(chunk.text)


def _matching_length(a: str, b: str, *, from_end: bool) -> int:
    """Measures the common prefix or suffix of two texts, by a binary search so that the comparing is done in C."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if from_end:
            same = a[len(a) - middle : len(a) - low] == b[len(b) - middle : len(b) - low]
        else:
            same = a[low:middle] == b[low:middle]
        low, high = (middle, high) if same else (low, middle - 1)
    return low
