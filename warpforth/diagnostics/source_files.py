"""Reads source files, and converts between their bytes and text."""

import codecs
import errno
import stat
from pathlib import Path
from typing import BinaryIO

from warpforth import limits
from warpforth.diagnostics.source import Source

SUFFIXES = (".forth", ".wf")
_FIRST_READ = 2**16


def read_to_end(stream: BinaryIO) -> bytes:
    """Reads a whole stream. Raises `OSError` past `limits.FILE_BYTES`, since a device or a pipe may have no end."""
    data = stream.read(_FIRST_READ)  # most are short, and a read sets aside as much memory as it asks for
    if len(data) == _FIRST_READ:
        data += stream.read(limits.FILE_BYTES + 1 - _FIRST_READ)
    if len(data) > limits.FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is larger than {limits.FILE_BYTES >> 20} MiB")
    return data


def read_source(path: str) -> Source:
    """Reads a source that the user has not named, such as an included one. Raises `OSError` or `ValueError`."""
    file = Path(path)
    if not stat.S_ISREG(file.stat().st_mode):  # a pipe or a device might never end
        raise OSError(errno.EINVAL, "it is not a regular file")
    with file.open("rb") as stream:
        return Source(decode(read_to_end(stream)), path)


def decode(data: bytes) -> str:
    """Decodes a source file as UTF-8, or as UTF-16 if it has that byte-order mark.

    Bytes that are not UTF-8 become lone surrogates, which the checker reports only outside comments.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "surrogateescape")


def encode_like(original: bytes, text: str) -> bytes:
    """Reverses `decode`, with the encoding and the byte-order mark that `original` has."""
    for mark, encoding in ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")):
        if original.startswith(mark):
            return mark + text.encode(encoding)
    return text.encode("utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8", "surrogateescape")


def has_undecoded_bytes(text: str) -> bool:
    """Whether `decode` found bytes in this text that are not UTF-8."""
    return not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text)
