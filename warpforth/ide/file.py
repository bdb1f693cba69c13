"""An index over one part of a checked file, which finds the token at an offset and what it means."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.constants import ConstantDefinition
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.includes import is_standard
from warpforth.frontend.summary import SHARED, UserWord
from warpforth.frontend.syntax.resolved_tokens import Constant, Meaning
from warpforth.frontend.syntax.tokens import Chunk, Span, Token, TokenKind, is_unclosed_comment
from warpforth.ide.header_lines import HeaderLine, read_lines
from warpforth.ide.unit_index import index_of
from warpforth.words import VOCABULARY


class Edit(NamedTuple):
    """A replacement of one region by a text."""

    region: Region
    text: str


class File:
    """A kernel, a library or a shared part, with the look-ups that the editor features share.

    Its text and its offsets are the whole file's. Each table is built on first use.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.header = analysis.header
        self.text = analysis.layout.text
        self.region = analysis.region

    @cached_property
    def path(self) -> str:
        """The file's real path, which is the same whether it is open by itself or included."""
        name = self.analysis.source.name
        return os.path.realpath(name) if PurePath(name).is_absolute() else name

    @cached_property
    def line_end(self) -> str:
        """The line end that new text should use: that of the first line."""
        return match[0] if (match := re.search(r"\r\n?|\n", self.text)) else "\n"

    @property
    def is_standard(self) -> bool:
        return is_standard(self.path)

    @cached_property
    def libraries(self) -> list["File"]:
        """Every file that this one includes, directly or not. Where two define one name, the later wins."""
        return [File(library) for library in self.analysis.libraries]

    @property
    def shared(self) -> "File | None":
        """For a kernel, the part of its file above the first kernel, if there is one."""
        return self.libraries[-1] if self.analysis.shared else None

    @property
    def is_library(self) -> bool:
        """Whether other files can include it."""
        return self.header.kernel is None and self.analysis.origin != SHARED

    @property
    def extent(self) -> Region:
        """The region of the text that this part covers."""
        layout = self.analysis.layout
        return (
            Region(layout.starts[0], layout.starts[-1] + len(layout.chunks[-1].text)) if layout.chunks else Region(0, 0)
        )

    @cached_property
    def includes(self) -> dict[tuple[int, int], Directive]:
        """Each `include` directive, by its line and column."""
        return {self.analysis.position(each.directive.span): each.directive for each in self.header.includes}

    @property
    def definitions(self) -> dict[Chunk, Definition]:
        return self.analysis.entries.definitions

    @cached_property
    def constants(self) -> dict[Token, ConstantDefinition]:
        """Each `CONSTANT`, by the token that names it."""
        return {constant.name: constant for constant in self.analysis.constants}

    @cached_property
    def constant_meanings(self) -> dict[Token, Meaning]:
        """The meaning of each token that computes a `CONSTANT`.

        Unlike other top-level code, such a token sees only the names above it.
        """
        sound = (each for each in self.constants.values() if each.problem is None)
        return {token: meaning for each in sound for token, meaning in each.parse.resolved}

    @cached_property
    def header_lines(self) -> dict[Token, HeaderLine]:
        """Each directive line, by the token that covers the whole line."""
        return read_lines(self.analysis)

    @cached_property
    def _header_words(self) -> dict[Token, HeaderLine]:
        return {token: line for whole, line in self.header_lines.items() for token in (whole, *line.roles)}

    def header_line_of(self, token: Token) -> HeaderLine | None:
        return self._header_words.get(token)

    def role_of(self, token: Token) -> TokenRole | None:
        """Returns the role of a token inside a directive, or None for any other token."""
        line = self.header_line_of(token)
        return line.roles.get(token) if line else None

    def line_of(self, offset: int) -> int:
        return self.analysis.source.position(offset)[0]

    def line_start(self, offset: int) -> int:
        return self.analysis.source.line_starts[self.line_of(offset) - 1]

    def chunks_in(self, region: Region) -> Sequence[Chunk]:
        layout = self.analysis.layout
        first = max(bisect_right(layout.starts, region.start - 1) - 1, 0)
        return layout.chunks[first : bisect_right(layout.starts, region.end)]

    def token_positions(self, chunk: Chunk, region: Region) -> range:
        """Returns the positions of those of a chunk's tokens that touch a region."""
        start = self.analysis.offsets[chunk]
        first = bisect_left(chunk.tokens, region.start - start, key=lambda token: token.end)
        return range(first, bisect_right(chunk.tokens, region.end - start, key=lambda token: token.start))

    def tokens_before(self, offset: int) -> Iterator[Token]:
        """Yields the tokens that start at or before `offset`, nearest first."""
        layout = self.analysis.layout
        for position in reversed(range(bisect_right(layout.starts, offset))):
            tokens = layout.chunks[position].tokens
            count = bisect_right(tokens, offset - layout.starts[position], key=lambda token: token.start)
            yield from (tokens[n] for n in reversed(range(count)))

    def outer_token_at(self, offset: int) -> Token | None:
        """Returns the token that `offset` is in or just after, taking a whole directive as one token."""
        token = next(self.tokens_before(offset), None)
        return token if token and offset <= self.region(token).end else None

    def token_at(self, offset: int) -> Token | None:
        """Returns the token that `offset` is in or just after, looking inside a directive for its words."""
        token = self.outer_token_at(offset)
        if token and token.kind is TokenKind.DIRECTIVE:
            return next((word for word in self.header_lines[token].roles if self.holds(word, offset)), token)
        return token

    def holds(self, span: Span, offset: int) -> bool:
        """Whether `offset` is in a span, or at either end of it."""
        return self.region(span).touches(Region(offset, offset))

    def is_in_comment(self, offset: int) -> bool:
        token = self.outer_token_at(offset)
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

    @cached_property
    def _units_in_overrides(self) -> dict[Token, CheckedUnit]:
        replacements = self.analysis.entries.replacements
        return {token: each.unit for hook, each in replacements.items() for token in hook.override.code}

    def unit_of(self, token: Token) -> CheckedUnit | None:
        """Returns the unit of code that a token belongs to, or None for a part of a directive that is not code."""
        if line := self.header_line_of(token):
            return self._units_in_overrides.get(token, line.unit) if line.roles.get(token) is TokenRole.CODE else None
        definition = self.definitions.get(token.chunk)
        return definition.unit if definition else self.analysis.main

    def meaning_of(self, token: Token) -> Meaning | None:
        """Returns what a token means, or for a name being declared what it will mean. A type's name gives None."""
        role, unit, definition = self.role_of(token), self.unit_of(token), self.definitions.get(token.chunk)
        if role in (TokenRole.NEW_NAME, TokenRole.REFERENCE):
            return self.header.scope.get(token.key)
        if unit is None:
            # The checker keeps nothing of a wrong expression, but its names can mean only one thing.
            return (self.header.scope.get(token.key) or VOCABULARY.get(token.key)) if role is TokenRole.CODE else None
        if definition and token is definition.name:
            return definition.word
        if constant := self.constants.get(token):
            return constant.binding
        meaning = index_of(unit).meanings.get(token)
        return self.constant_meanings.get(token, meaning) if isinstance(meaning, (UserWord, Constant)) else meaning
