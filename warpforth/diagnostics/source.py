"""Source text: decoding it, and finding lines in it."""

import codecs
import errno
import re
from bisect import bisect_right
from functools import cached_property
from typing import BinaryIO, NamedTuple

from warpforth import limits

SUFFIXES = (".forth", ".wf")
_LINE_END = re.compile(r"\r\n?|\n")


def read_to_end(stream: BinaryIO) -> bytes:
    """Raises `OSError` past the limit, since a device or a pipe may have no end."""
    data = stream.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is larger than {limits.FILE_BYTES >> 20} MiB")
    return data


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 become lone surrogates, which are an error only outside comments."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "surrogateescape")


def encode_like(original: bytes, text: str) -> bytes:
    """The inverse of `decode`, with the encoding and the byte-order mark that `original` has."""
    for mark, encoding in ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")):
        if original.startswith(mark):
            return mark + text.encode(encoding)
    return text.encode("utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8", "surrogateescape")


def has_undecoded_bytes(text: str) -> bool:
    return not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text)


class Region(NamedTuple):
    """Offsets into a text, in characters."""

    start: int
    end: int

    def touches(self, other: "Region") -> bool:
        return self.start <= other.end and other.start <= self.end


class Source:
    """Only LF, CRLF and CR end a line. Lines and columns count from 1, in characters."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        starts = self.line_starts
        end = starts[number] if number < len(starts) else len(self.text)
        return self.text[starts[number - 1] : end].rstrip("\r\n")
