"""Finds how a text's control structures nest, from that text alone: no stack is checked, and no include is read."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from warpforth.frontend.header.directives import split_directive
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.program import constants
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.parser import parse
from warpforth.frontend.syntax.resolved_tokens import Binding, Placeholder, ResolvedToken
from warpforth.frontend.syntax.stack_comments import declared_effect
from warpforth.frontend.syntax.tokens import Chunk, Token, TokenKind, is_unclosed_comment
from warpforth.ide.loop_steps import Counts, only_computes_a_step
from warpforth.words import arrays, control, presence, unsupported

_LINE_END = re.compile(r"[\r\n]")
_SOME_WORD = UserWord("", None)
# A library may have defined these, which would otherwise each skip the next word.
_TAKE_A_WORD = (*unsupported.DEFINERS, "variable", "value", "create", "char")
# These open and close nothing, so it does not matter whether a loop is around them, or a library has redefined them.
_NOT_STRUCTURAL: dict[str, Binding] = {
    **{word.name.casefold(): Placeholder.VALUE for word in control.INDICES},
    **{word.name.casefold(): Placeholder.EFFECT for word in (control.LEAVE, control.UNLOOP)},
}
_NOT_EACH: dict[str, Binding] = {word.name.casefold(): _SOME_WORD for word in (control.EACH, control.ENDEACH)}


class Nesting:
    """The structures of a text. A name that the text declares hides a control word, as it does for the checker."""

    def __init__(self, layout: ChunkLayout) -> None:
        self.structures: list[list[Token]] = []  # the words of each; a definition's are its `:` and its `;`
        self.step_only_ends: set[Token] = set()  # each `+LOOP` whose line does nothing but compute its step
        self.is_closed = not any(
            is_unclosed_comment(token) for each in layout.chunks[-1:] for token in each.tokens[-1:]
        )
        self._scope, self._declared, self._has_includes = _NOT_STRUCTURAL.copy(), dict[str, Counts](), False
        for section in layout.sections:
            shared = self._scope.copy(), self._declared.copy(), self._has_includes
            self._read_section(section)
            if section.starts_kernel:
                self._scope, self._declared, self._has_includes = shared

    def _read_section(self, section: ChunkLayout) -> None:
        self._declare_header(section.directives)
        top_level: list[Token] = []
        for chunk in section.chunks:
            if chunk.is_definition:
                self._read_definition(chunk)
            elif chunk.needs_checking:
                top_level += chunk.tokens
                names = (chunk.tokens[position + 1].key for position in constants.positions(chunk, self._scope.get))
                self._scope.update(dict.fromkeys(list(names), Placeholder.VALUE))
        self._read_code(top_level, None)

    def _declare_header(self, lines: Sequence[Token]) -> None:
        for directive in map(split_directive, lines):
            if directive.takes(Form.LIBRARY):
                self._has_includes = True
                self._scope.update(dict.fromkeys(_TAKE_A_WORD, _SOME_WORD))
            elif (name := directive.new_name) and not directive.takes(Form.TYPE_NAME):
                self._scope[name.key] = _SOME_WORD if directive.takes(Form.WORD_NAME) else Placeholder.VALUE
                if directive.takes(Form.TYPE):
                    self._scope.update((name.key + suffix, _SOME_WORD) for suffix in arrays.SUFFIX_KEYS)
                if directive.has("optional"):
                    self._scope[name.key + presence.SUFFIX] = Placeholder.VALUE

    def _read_definition(self, chunk: Chunk) -> None:
        colon, *body = chunk.tokens
        if not body or body[-1].text != ";":
            self.is_closed = False
            return
        self.structures.append([colon, body.pop()])
        name = body.pop(0) if body and body[0].kind is TokenKind.WORD and body[0].text not in control.LOCALS else None
        self._read_code(body, name)
        if name:
            self._scope[name.key] = _SOME_WORD
            if effect := declared_effect(body):
                self._declared[name.key] = len(effect.inputs), len(effect.outputs)

    def _read_code(self, tokens: Sequence[Token], own_name: Token | None) -> None:
        parsed = parse(tokens, self._scope, own_name)
        if self._has_includes and not parsed.is_balanced:  # a library may have defined an `each` of its own
            parsed = parse(tokens, self._scope | _NOT_EACH, own_name)
        self.structures += parsed.structures
        self.is_closed &= parsed.is_balanced
        included = {word.span for word in parsed.unknown} if self._has_includes else ()
        for *step, end in _lines_ending_loops(parsed.resolved):
            step = [ResolvedToken(each.token, _SOME_WORD) if each.token in included else each for each in step]
            if only_computes_a_step(step, self._declared):
                self.step_only_ends.add(end.token)


def _lines_ending_loops(resolved: Sequence[ResolvedToken]) -> Iterator[Sequence[ResolvedToken]]:
    """Yields the words of each line whose last is a `+LOOP`, unless the line has syntax such as a `}` or a `;`."""
    for end in [n for n, item in enumerate(resolved) if item.meaning is control.PLUS_LOOP]:
        loop_end = resolved[end].token
        if next(_words_on_its_line(loop_end, direction=1), None) is None:
            words = [*reversed(list(_words_on_its_line(loop_end, direction=-1))), loop_end]
            line = resolved[max(end + 1 - len(words), 0) : end + 1]
            if [item.token for item in line] == words:
                yield line


def _words_on_its_line(token: Token, direction: int) -> Iterator[Token]:
    """Yields the words after a token, or with -1 those before it, as far as the end of its line."""
    tokens, text = token.chunk.tokens, token.chunk.text
    position = bisect_left(tokens, token.start, key=lambda each: each.start) + direction
    while 0 <= position < len(tokens):
        start, end = sorted((token.start, tokens[position].start))
        if _LINE_END.search(text, start, end):
            return
        token, position = tokens[position], position + direction
        if token.kind is TokenKind.WORD:
            yield token
