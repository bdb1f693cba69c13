"""Helpers for wording messages: quoting a user's text safely, plurals, lists and guesses at a misspelt name."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from warpforth import limits

_MAX_NAMES_LISTED = 20


def printable(text: str) -> str:
    """Replaces each character that could upset a terminal or an encoder, keeping the length."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def quoted(text: str, most: int = 60) -> str:
    """Puts a user's text in backquotes for a message, cut to `most` characters."""
    return f"`{printable(text[:most])}{'...' if len(text) > most else ''}`"


def clipped(message: str) -> str:
    """Shortens each overlong line of a message. It leaves out the middle, because the end often holds the reason."""
    half = limits.MESSAGE_LINE // 2 - 2
    lines = message.split("\n")
    return "\n".join(line if len(line) <= limits.MESSAGE_LINE else f"{line[:half]}...{line[-half:]}" for line in lines)


def count(number: int, noun: str) -> str:
    """Writes a number with its noun, such as "1 value" or "2,000 values"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dimensions(extents: Sequence[int]) -> str:
    """A grid or a block, as "4x2x1"."""
    return "x".join(map(str, extents))


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    """Yields the lines of a table. `alignments` has a `<` or a `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        yield "  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in cells).rstrip()


def one_of(choices: Sequence[str]) -> str:
    """Joins choices as "a, b or c"."""
    return f"{', '.join(choices[:-1])} or {choices[-1]}" if len(choices) > 1 else choices[0]


def nearest(text: str, names: Iterable[str], most: int = 3) -> list[str]:
    """Returns the names of which `text` is likely to be a misspelling, best first."""
    by_key = {name.casefold(): name for name in names}
    return [by_key[key] for key in get_close_matches(text[:80].casefold(), by_key, most, cutoff=0.66)]


def listed(names: Sequence[str], wanted: str = "") -> str:
    """Lists names for a message. A long list is cut short, and starts with those nearest to `wanted`."""
    first = nearest(wanted, names) if wanted and len(names) > _MAX_NAMES_LISTED else []
    unique = list(dict.fromkeys(filter(None, (*first, *names))))
    rest = f" and {len(unique) - _MAX_NAMES_LISTED:,} more" if len(unique) > _MAX_NAMES_LISTED else ""
    return ", ".join(map(quoted, unique[:_MAX_NAMES_LISTED])) + rest or "none"
