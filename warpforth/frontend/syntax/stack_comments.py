"""Reads the effect that a definition declares: `( in -- out )`, and Forth 2012's `( F: in -- out )` for floats."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.frontend.syntax.tokens import Span, Token, TokenKind

_DATA, _FLOATS = "S:", "F:"
# The return stack and the control-flow stack hold nothing that a caller passes.
_STACKS = (_DATA, _FLOATS, "R:", "C:")
# A comment with one of these gives alternatives, a formula or prose, and so its names cannot be counted.
_NOT_NAMES = frozenset({"|", "..", "...", ",", ";", ":", "\\", "+", "-", "*", "/", "=", "or"})


class DeclaredEffect(NamedTuple):
    """The names of the inputs and outputs in a definition's stack comment."""

    comment: Span  # all of the comments that declare it
    inputs: list[str]
    outputs: list[str]


def declared_effect(body: Sequence[Token]) -> DeclaredEffect | None:
    """Reads the stack comments that start a body. Floats share the one stack, so their effect adds to the rest."""
    effects: dict[str, list[str]] = {}
    last: Token | None = None
    for token in body:
        is_comment = token.kind is TokenKind.COMMENT and token.text.endswith(")")
        found = dict(_effects_in(token.text[1:-1].split())) if is_comment else {}
        if not found or not effects.keys().isdisjoint(found):
            break
        effects |= found
        last = token
    if last is None or effects.keys().isdisjoint((_DATA, _FLOATS)):
        return None
    declared = DeclaredEffect(body[0].to(last), [], [])
    for names in filter(None, (effects.get(_DATA), effects.get(_FLOATS))):
        if not _NOT_NAMES.isdisjoint(names):
            return None
        divide = names.index("--")
        declared.inputs.extend(names[:divide])
        declared.outputs.extend(names[divide + 1 :])
    return declared


def _effects_in(names: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields each stack for which one comment gives an effect, with the names in that effect."""
    if names.count("--") == 1:  # `F:` may then mark single values, as in `( n F: r -- F: r )`
        stack = names[0].upper() if names[0].upper() in _STACKS else _DATA
        yield stack, [name for name in names if name.upper() not in (stack, _FLOATS)]
        return
    sections = [(_DATA, list[str]())]
    for name in names:
        if name.upper() in _STACKS:
            sections.append((name.upper(), []))
        elif name != ";":
            sections[-1][1].append(name)
    yield from ((stack, section) for stack, section in sections if "--" in section)
