"""Colours a report for a terminal, or for anything else that reads ANSI codes."""

import os

_CODES = {"error": 31, "good": 32, "warning": 33, "margin": 34, "hint": 36}


def paint(text: str, role: str) -> str:
    """Makes text bold, in the colour of its role, such as "error", unless NO_COLOR is set."""
    colour = f"\x1b[{_CODES[role]}m" if role in _CODES else ""
    return text if os.environ.get("NO_COLOR") else f"{colour}\x1b[1m{text}\x1b[0m"
