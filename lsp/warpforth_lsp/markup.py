"""Descriptions as Markdown or plain text. Whatever the user wrote stays text."""

import re
import string
from collections.abc import Sequence

from lsprotocol import types

from warpforth.frontend.source import printable
from warpforth.ide.descriptions import Description

_ESCAPES = {ord(character): f"\\{character}" for character in string.punctuation}


def fenced(code: str, language: str) -> str:
    """The fence is longer than any run of backticks inside."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def render(
    description: Description, formats: Sequence[str] | None, *, signature: bool = True, stack: str = ""
) -> types.MarkupContent:
    """`formats` are those that the client takes."""
    heading = printable(description.signature) * signature
    documentation = "\n".join(map(printable, description.documentation.split("\n")))
    if formats is not None and types.MarkupKind.Markdown not in formats:
        parts = [heading, documentation, description.explanation, stack]
        return types.MarkupContent(types.MarkupKind.PlainText, "\n\n".join(filter(None, parts)))
    parts = [
        heading and fenced(heading, "warpforth"),
        documentation.translate(_ESCAPES),
        description.explanation,
        stack and fenced(stack, "text"),
    ]
    return types.MarkupContent(types.MarkupKind.Markdown, "\n\n".join(filter(None, parts)))
