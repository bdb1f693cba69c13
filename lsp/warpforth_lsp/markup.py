"""Descriptions as Markdown or plain text. Whatever the user wrote stays text."""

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
    """The fence is longer than any run of backticks inside."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def clipped(text: str, most: int = LONGEST_LINE) -> str:
    """For the user's text, which may be of any length and hold any character."""
    return printable(text[:most]) + "..." * (len(text) > most)


def inert(message: str) -> str:
    """For a notification. VS Code makes a link of `[text](target)` there, and a name may be spelt so."""
    return clipped(message).replace("](", "] (")


def render(
    description: Description, formats: Sequence[str] | None, *, signature: bool = True, stacks: Sequence[str] = ()
) -> types.MarkupContent | str:
    """In the first of the client's `formats` that we know. A client that names none gets a plain string."""
    kind = next((each for each in formats or () if each in (_MARKDOWN, _PLAIN)), None)
    heading, stack = clipped(description.signature) * signature, "\n".join(map(clipped, stacks))
    documentation = "\n".join(map(printable, description.documentation[:_LONGEST_PROSE].split("\n")))
    documentation += "..." * (len(description.documentation) > _LONGEST_PROSE)
    if kind == _MARKDOWN:
        heading, stack = heading and _fenced(heading, "warpforth"), stack and _fenced(stack, "text")
        documentation = documentation.translate(_ESCAPES)
    text = "\n\n".join(filter(None, [heading, documentation, description.explanation, stack]))
    return types.MarkupContent(types.MarkupKind(kind), text) if kind else text
