"""Puts a user's text into the Markdown of a description."""

import re

from warpforth.text import printable

_LONGEST_CODE = 1000


def code_span(text: str) -> str:
    """Wraps a user's text in a Markdown code span that nothing inside it can close."""
    if len(text) > _LONGEST_CODE:
        text = text[:_LONGEST_CODE] + "..."
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(ticks) > 1 else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"
