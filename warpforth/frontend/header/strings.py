"""Quoted strings in sample data, which stand for their bytes in UTF-8."""

import re
from collections.abc import Iterator

from warpforth.text import quoted

# A string that is not closed takes the rest of its line, and one that runs into a word takes that too. Both are errors.
STRING = r'"(?:[^"\\]++|\\.)*+(?:"\S*|\\?$)'
_WHOLE = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_PIECE = re.compile(r"[^\\]+|\\x[0-9a-fA-F]{2}|\\(?= )|\\.")
_ESCAPES = {"\\\\": b"\\", '\\"': b'"', "\\n": b"\n", "\\r": b"\r", "\\t": b"\t", "\\0": b"\0"}
_ESCAPE_OF = {byte[0]: escape for escape, byte in _ESCAPES.items()}
_NOT_UTF8 = re.compile("[\ud800-\udfff]")  # what reading leaves of such a byte


class BadStringError(Exception):
    """A string is malformed. `start` and `end` are the offsets of the mistake within it."""

    def __init__(self, message: str, start: int, end: int, help: str) -> None:
        super().__init__(message)
        self.start, self.end, self.help = start, end, help


def is_string(text: str) -> bool:
    return text.startswith('"')


def bytes_of(text: str) -> bytes:
    """The bytes of a string, which is given with its quotation marks. Raises `BadStringError`."""
    if (whole := _WHOLE.match(text)) is None:
        raise BadStringError("the string is not closed", 0, len(text), 'end it with `"`; a last backslash is `\\\\`')
    if whole.end() < len(text):
        advice = 'put a space after it, or write `\\"` for a quotation mark inside it'
        raise BadStringError("the string runs into a word", whole.end() - 1, len(text), advice)
    if wrong := _NOT_UTF8.search(text):
        advice = "save the file as UTF-8, or write the byte as `\\xNN`"
        raise BadStringError("the string has a byte that is not UTF-8", *wrong.span(), advice)
    return b"".join(data for _, data in _pieces(text))


def span_of_byte(text: str, position: int) -> tuple[int, int]:
    """The offsets, within a sound string, of the character or the escape that gives one of its bytes."""
    for piece, data in _pieces(text):
        if position < len(data):
            if piece[0].startswith("\\"):
                return piece.span()
            start = piece.start() + len(data[:position].decode(errors="ignore"))
            return start, start + 1
        position -= len(data)
    raise IndexError(position)


def written(data: bytes) -> str:
    """The string that stands for some bytes."""

    def spelling(character: str) -> str:
        if character.isprintable() and character not in '"\\':
            return character
        return "".join(_ESCAPE_OF.get(each, f"\\x{each:02x}") for each in character.encode(errors="surrogateescape"))

    return f'"{"".join(map(spelling, data.decode(errors="surrogateescape")))}"'


def _pieces(text: str) -> Iterator[tuple[re.Match[str], bytes]]:
    """Each escape, and each run of characters between two, with its bytes."""
    for piece in _PIECE.finditer(text, 1, len(text) - 1):
        if piece[0] == "\\" or not piece[0].startswith("\\"):
            yield piece, piece[0].encode()
        elif len(piece[0]) == len("\\xNN"):
            yield piece, bytes.fromhex(piece[0][2:])
        elif piece[0] in _ESCAPES:
            yield piece, _ESCAPES[piece[0]]
        else:
            advice = f"the escapes are {' '.join(_ESCAPES)} and \\xNN"
            raise BadStringError(f"{quoted(piece[0])} is not an escape", *piece.span(), advice)
