"""Parses the names between the braces of a list of locals, `{ a F: b | c -- comment }`."""

from collections.abc import Callable, Iterator, Sequence

from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.resolved_tokens import Local, LocalList
from warpforth.frontend.syntax.tokens import Token
from warpforth.text import quoted

_FLOAT = "f:"
_NO_ADDRESS = "a local has no address: use a `private` array"
# gforth's type specifiers, each with the reason why it is refused, or with "" if it is allowed.
SPECIFIERS = {
    "w:": "",
    _FLOAT: "",
    "c:": "a local is a whole cell: keep its low byte with `255 AND`",
    "d:": "a local holds one cell",
    "xt:": "there are no execution tokens",
    **dict.fromkeys(("w^", "f^", "c^", "d^"), _NO_ADDRESS),
}


def read_locals(words: list[Token], why_not_a_name: Callable[[str], str | None]) -> tuple[LocalList, Problem | None]:
    """Returns the locals whose names are valid, and the first problem, if any."""
    names, comment = _split_at(words, "--")
    problems: list[Problem] = []
    popped, zeroed = (list(_read_names(part, problems)) for part in _split_at(names, "|"))
    seen: dict[str, Token] = {}
    for name in (local.token for local in popped + zeroed):
        if reason := why_not_a_name(name.text):
            problems.append(Problem("bad-definition", name, f"{quoted(name.text)} cannot name a local: {reason}"))
        elif (first := seen.setdefault(name.key, name)) is not name:
            message = f"the local {quoted(name.text)} is declared twice"
            problems.append(Problem("bad-definition", name, message, related=[Label(first, "first here")]))
    if problems:
        popped, zeroed = ([each for each in part if not why_not_a_name(each.token.text)] for part in (popped, zeroed))
    return LocalList(popped + zeroed, len(zeroed), comment), next(iter(problems), None)


def _read_names(words: Sequence[Token], problems: list[Problem]) -> Iterator[Local]:
    """Yields a local for each name, applying the type specifier before it."""
    specifier: Token | None = None
    for position, word in enumerate(words, 1):
        if word.key not in SPECIFIERS:
            yield Local(word, is_float=specifier is not None and specifier.key == _FLOAT)
        elif reason := SPECIFIERS[word.key]:
            problems.append(Problem("bad-definition", word, f"no local can be a {quoted(word.text)}", help=reason))
        elif specifier or position == len(words):
            lone = specifier or word
            problems.append(Problem("bad-definition", lone, f"{quoted(lone.text)} needs a local's name after it"))
        specifier = word if word.key in SPECIFIERS else None


def _split_at(tokens: list[Token], mark: str) -> tuple[list[Token], list[Token]]:
    position = next((n for n, token in enumerate(tokens) if token.text == mark), len(tokens))
    return tokens[:position], tokens[position + 1 :]
