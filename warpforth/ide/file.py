"""Finds what stands at an offset, and what it means."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from warpforth.frontend.analysis import Analysis
from warpforth.frontend.definitions import Definition
from warpforth.frontend.directives import Directive
from warpforth.frontend.lexer import Chunk, Span, Token, TokenKind, is_unclosed_comment
from warpforth.frontend.source import Region
from warpforth.frontend.steps import Meaning
from warpforth.frontend.unit import Unit
from warpforth.ide.units import index_of

NAMING_DIRECTIVES = ("param", "shared", "input", "expect")


class Edit(NamedTuple):
    region: Region
    text: str


class File:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.header = analysis.header
        self.text = analysis.layout.text
        self.region = analysis.region

    @cached_property
    def definitions(self) -> dict[Chunk, Definition]:
        return {definition.chunk: definition for definition in self.analysis.definitions}

    @cached_property
    def words(self) -> dict[str, Definition]:
        """The first definition of each name."""
        return {each.name.key: each for each in reversed(self.analysis.definitions) if each.name}

    @cached_property
    def directives(self) -> dict[Token, Directive]:
        """By the whole line, and by each word within it."""
        lines = (line for chunk in self.analysis.layout.chunks for line in chunk.directives)
        pairs = zip(lines, self.header.directives, strict=True)
        return {token: each for line, each in pairs for token in (line, *each.words)}

    def line_of(self, offset: int) -> int:
        return self.analysis.source.position(offset)[0]

    def line_start(self, offset: int) -> int:
        return self.analysis.source.line_starts[self.line_of(offset) - 1]

    def chunks_in(self, region: Region) -> Sequence[Chunk]:
        layout = self.analysis.layout
        first = max(bisect_right(layout.starts, region.start - 1) - 1, 0)
        return layout.chunks[first : bisect_right(layout.starts, region.end)]

    def tokens_before(self, offset: int) -> Iterator[Token]:
        """Those that start at or before `offset`, nearest first."""
        layout = self.analysis.layout
        for position in reversed(range(bisect_right(layout.starts, offset))):
            tokens = layout.chunks[position].tokens
            count = bisect_right(tokens, offset - layout.starts[position], key=lambda token: token.start)
            yield from (tokens[n] for n in reversed(range(count)))

    def line_token_at(self, offset: int) -> Token | None:
        """The token that `offset` is in or just after. A directive is one token."""
        token = next(self.tokens_before(offset), None)
        return token if token and offset <= self.region(token).end else None

    def token_at(self, offset: int) -> Token | None:
        """The same, but it looks for a word inside a directive."""
        token = self.line_token_at(offset)
        if token and token.kind is TokenKind.DIRECTIVE:
            return next((word for word in self.directives[token].words if self.holds(word, offset)), token)
        return token

    def holds(self, span: Span, offset: int) -> bool:
        return self.region(span).touches(Region(offset, offset))

    def is_in_comment(self, offset: int) -> bool:
        token = self.line_token_at(offset)
        if token is None or token.kind in (TokenKind.WORD, TokenKind.DIRECTIVE):
            return False
        start, end = self.region(token)
        return start < offset and (offset < end or token.text[0] == "\\" or is_unclosed_comment(token))

    def definition_at(self, offset: int) -> Definition | None:
        token = next(self.tokens_before(offset), None)
        definition = self.definitions.get(token.chunk) if token else None
        if token and definition and token.text == ";" and offset > self.region(token).end:
            return None
        return definition

    def unit_of(self, token: Token) -> Unit | None:
        if directive := self.directives.get(token):
            extent = self.header.extents.get(directive.key)
            return extent.unit if extent else None
        definition = self.definitions.get(token.chunk)
        return definition.unit if definition else self.analysis.main

    def meaning_of(self, token: Token) -> Meaning | None:
        """For a name that is being declared, what it will mean."""
        directive, definition = self.directives.get(token), self.definitions.get(token.chunk)
        if directive and directive.key in NAMING_DIRECTIVES:
            return self.header.scope.get(token.key) if token in directive.arguments[:1] else None
        if definition and token is definition.name:
            return definition.word
        unit = self.unit_of(token)
        return index_of(unit).meanings.get(token) if unit else None
