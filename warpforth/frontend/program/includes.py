"""Finds the text of an included file: in the standard library, or beside the file that includes it."""

import functools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from warpforth.diagnostics.source import Source
from warpforth.diagnostics.source_files import SUFFIXES, decode, read_to_end
from warpforth.text import nearest, one_of, printable, quoted

STANDARD_FOLDER = Path(__file__).resolve().parents[2] / "stdlib"

# Reads an included file, given the including file's name and the path in the `include`. Raises `IncludeError`.
Reader = Callable[[str, str], Source]


class IncludeError(Exception):
    """An included file cannot be used. The checker reports it at the `include`."""

    def __init__(self, message: str, help: str = "", code: str = "bad-header") -> None:
        super().__init__(message)
        self.help = help
        self.code = code


def resolve(includer: str, path: str) -> str:
    """Returns the real path of an included file. For an includer that has no file, it starts in the current folder."""
    try:
        if sys.getfilesystemencoding() == "ascii":
            path = os.fsdecode(path.encode("utf-8", "surrogateescape"))
        return os.path.realpath(Path(includer).parent / path)
    except (OSError, ValueError) as error:
        raise IncludeError(f"cannot read {quoted(path, 200)}: {error}") from None


def read_from_disk(includer: str, path: str) -> Source:
    """Reads an included file. This is the default `Reader`."""
    file = Path(resolve(includer, path))
    try:
        if file.exists() and not file.is_file():  # a pipe or a device might never end
            raise IncludeError(f"cannot read {quoted(path, 200)}: it is not a regular file")
        with file.open("rb") as stream:
            return Source(decode(read_to_end(stream)), str(file))
    except (OSError, ValueError) as error:
        note = f"it would be {printable(str(file)[:300])}"
        if Path(path).stem.casefold() in standard_names():
            note = f"a standard library has no quotation marks: `\\! include {Path(path).stem.casefold()}`"
        raise IncludeError(
            f"cannot read {quoted(path, 200)}: {getattr(error, 'strerror', None) or error}", note
        ) from None


@functools.cache
def standard_names() -> list[str]:
    """Returns the names of the standard libraries."""
    return sorted(path.stem for path in STANDARD_FOLDER.glob("*.forth"))


@functools.cache
def _standard_source(name: str) -> Source:
    path = STANDARD_FOLDER / f"{name}.forth"
    return Source(decode(path.read_bytes()), str(path))


def read_standard(name: str) -> Source:
    """Returns the source of a standard library. Raises `IncludeError` if none has that name."""
    if name.casefold() in standard_names():
        return _standard_source(name.casefold())
    note = f"write {one_of([f'`{each}`' for each in nearest(name, standard_names(), 1) or standard_names()])}"
    if name.lower().endswith(SUFFIXES) or "/" in name:
        note = "a path goes in quotation marks: " + quoted(f'"{name}"', 200)
    raise IncludeError(f"the standard library has no {quoted(name)}", note)


def is_standard(source: Source) -> bool:
    return Path(source.name).parent == STANDARD_FOLDER


@functools.cache
def standard_words() -> dict[str, str]:
    """Maps each word of the standard libraries, casefolded, to the library that defines it."""
    texts = {name: _standard_source(name).text for name in standard_names()}
    return {
        word.casefold(): name for name, text in texts.items() for word in re.findall(r"^: (\S+)", text, re.MULTILINE)
    }
