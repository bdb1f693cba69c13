"""Renders descriptions as Markdown or plain text. Whatever the user wrote stays text."""

import re
import string
from collections.abc import Sequence

from lsprotocol import types

from warpforth.ide.descriptions import Description
from warpforth.text import printable

LONGEST_LINE = 1000
_LONGEST_PROSE = 10_000
_MARKDOWN, _PLAIN = types.MarkupKind.Markdown, types.MarkupKind.PlainText
_ESCAPES = {ord(character): f"\\{character}" for character in string.punctuation}


def _fenced(code: str, language: str) -> str:
    """A Markdown code block, whose fence is longer than any run of backticks in the code."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def clipped(text: str, most: int = LONGEST_LINE) -> str:
    """Makes a user's text safe to show: printable, and cut to `most` characters."""
    return printable(text[:most]) + ("..." if len(text) > most else "")


def without_links(message: str) -> str:
    """Makes a message safe for a notification, where VS Code would turn a name like `[text](target)` into a link."""
    return clipped(message).replace("](", "] (")


def render(
    description: Description, formats: Sequence[str] | None, *, signature: bool = True, stacks: Sequence[str] = ()
) -> types.MarkupContent | str:
    """Renders a description in the first of the client's `formats` that is known, or else as a plain string."""
    kind = next((each for each in formats or () if each in (_MARKDOWN, _PLAIN)), None)
    heading = clipped(description.signature) if signature else ""
    stack = "\n".join(map(clipped, stacks))
    documentation = "\n".join(map(printable, description.documentation[:_LONGEST_PROSE].split("\n")))
    if len(description.documentation) > _LONGEST_PROSE:
        documentation += "..."
    if kind == _MARKDOWN:
        heading, stack = heading and _fenced(heading, "warpforth"), stack and _fenced(stack, "text")
        documentation = documentation.translate(_ESCAPES)
    text = "\n\n".join(filter(None, [heading, documentation, description.explanation, stack]))
    return types.MarkupContent(types.MarkupKind(kind), text) if kind else text
