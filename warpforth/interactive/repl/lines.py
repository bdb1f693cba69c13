"""Cuts typed text into what can be run in one go, and tells when it needs another line."""

from collections.abc import Callable, Container, Iterator, Sequence

from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.tokens import Token, TokenKind, is_unclosed_comment
from warpforth.words import control, data

# How each word changes the number of structures that are open, and of values on the return stack.
_STRUCTURES = {
    **dict.fromkeys(("if", "begin", "while", "case", "do", "?do", "+do", "each"), 1),
    **dict.fromkeys(("then", "endif", "until", "again", "endcase", "loop", "+loop", "endeach"), -1),
    "repeat": -2,
}
_RETURNS = {">r": 1, "2>r": 2, "r>": -1, "rdrop": -1, "2r>": -2, "2rdrop": -2}
_READ_A_WORD = {"to", "+to", "char", "[char]", "see", "include", *data.DEFINERS}


class Scanner:
    """Yields the words of some top-level code, each with its operands, and follows the structures that they open.

    `hidden` has the keys that no longer mean a built-in word. It may grow between one word and the next.
    """

    def __init__(self, tokens: Sequence[Token], hidden: Container[str]) -> None:
        self._tokens, self._hidden = tokens, hidden
        self._locals: set[str] = set()  # of the structures that are open
        self._returns = 0
        self.structures = 0

    @property
    def is_nested(self) -> bool:
        """Whether the code cannot be cut after the latest word."""
        return self.structures > 0 or self._returns > 0

    def built_in(self, token: Token) -> str:
        """A word's key, or nothing if it has been given another meaning."""
        is_hidden = token.key in self._hidden or token.key in self._locals
        return token.key if token.kind is TokenKind.WORD and not is_hidden else ""

    def __iter__(self) -> Iterator[Sequence[Token]]:
        position = 0
        while position < len(self._tokens):
            key = self.built_in(self._tokens[position])
            words = self._tokens[position : self._end_of(key, position)]
            position += len(words)
            self.structures = max(self.structures + _STRUCTURES.get(key, 0), 0)
            self._returns = max(self._returns + _RETURNS.get(key, 0), 0)
            if not self.is_nested:
                self._locals.clear()
            elif key in control.LOCALS:
                self._locals.update(each.key for each in words[1:-1])
            yield words

    def _end_of(self, key: str, position: int) -> int:
        def after(is_last: Callable[[Token], bool]) -> int:
            following = range(position + 1, len(self._tokens))
            return next((n + 1 for n in following if is_last(self._tokens[n])), len(self._tokens))

        if key in control.LOCALS:
            return after(lambda token: token.text in control.LOCALS.values())
        if key == ".(":
            return after(lambda token: token.text.endswith(")"))
        if key == "include" and self._tokens[position + 1 :] and self._tokens[position + 1].text.startswith('"'):
            return after(lambda token: token.text.endswith('"'))
        return position + (2 if key in _READ_A_WORD else 1)


def is_unfinished(layout: ChunkLayout, hidden: Container[str]) -> bool:
    """Whether a text ends inside a definition, a control structure or a `(` comment."""
    last = layout.chunks[-1] if layout.chunks else None
    if last is None or not last.tokens:
        return False
    if is_unclosed_comment(last.tokens[-1]):
        return True
    if last.is_definition:
        return last.tokens[-1].text != ";" and all(
            each.tokens[-1].text == ";" for each in layout.chunks[:-1] if each.is_definition
        )
    scanner = Scanner(last.tokens, hidden)
    for words in scanner:
        if scanner.built_in(words[0]) == "bye" and words[0] is last.tokens[-1]:
            return False
    return scanner.structures > 0
