"""Finds the text of an included file: in the standard library, or beside the file that includes it."""

import functools
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, Self, TypeVar

from warpforth.diagnostics.source import Source
from warpforth.diagnostics.source_files import SUFFIXES, read_source
from warpforth.text import nearest, one_of, printable, quoted

STANDARD_FOLDER = Path(__file__).resolve().parents[2] / "stdlib"

STANDARD = "<standard library>"  # takes the including file's place in a request for a standard library

Request = tuple[str, str]  # the including file's name, and the path in the `include`
# Reads the file that a request names, under its real path. Raises `IncludeError`.
Reader = Callable[[str, str], Source]


class Library(Protocol):
    """An included file, whether checked or only indexed."""

    @property
    def origin(self) -> str: ...

    @property
    def libraries(self) -> Sequence[Self]: ...


_Library = TypeVar("_Library", bound=Library)


class IncludeError(Exception):
    """An included file cannot be used. The checker reports it at the `include`."""

    def __init__(self, message: str, help: str = "", code: str = "bad-header") -> None:
        super().__init__(message)
        self.help = help
        self.code = code


def request_for(includer: str, target: str, *, is_standard: bool) -> Request:
    """Returns what to ask a reader for an `include`. Raises `IncludeError` if no standard library has that name."""
    if not is_standard:
        return includer, target
    if target.casefold() in standard_names():
        return STANDARD, f"{target.casefold()}.forth"
    note = f"write {one_of([f'`{each}`' for each in nearest(target, standard_names(), 1) or standard_names()])}"
    if target.lower().endswith(SUFFIXES) or "/" in target:
        note = "a path goes in quotation marks: " + quoted(f'"{target}"', 200)
    raise IncludeError(f"the standard library has no {quoted(target)}", note)


def includer_for(name: str, *, has_kernel: bool) -> str:
    """Returns the name to which a file's included paths are relative. A library's is the same by whatever link."""
    return os.path.realpath(name) if not has_kernel and os.path.islink(name) else name  # noqa: PTH114


def resolve(includer: str, path: str) -> str:
    """Returns the real path of an included file. For an includer that has no file, it starts in the current folder.

    If the includer is a link and the file is not beside it, the path starts beside the link's target.
    """
    try:
        if sys.getfilesystemencoding() == "ascii":
            path = os.fsdecode(path.encode("utf-8", "surrogateescape"))
        beside = (STANDARD_FOLDER if includer == STANDARD else Path(includer).parent) / path
        if Path(includer).is_symlink() and not beside.exists():
            beside = Path(os.path.realpath(includer)).parent / path
        return os.path.realpath(beside)
    except (OSError, ValueError) as error:
        raise IncludeError(f"cannot read {quoted(path, 200)}: {error}") from None


def read_from_disk(includer: str, path: str) -> Source:
    """Reads an included file. This is the default `Reader`."""
    return read_resolved(resolve(includer, path), path)


def read_resolved(file: str, path: str) -> Source:
    """Reads the file to which an included `path` has been resolved."""
    try:
        return read_source(file)
    except (OSError, ValueError) as error:
        note = f"it would be {printable(file[:300])}"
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
def read_standard(name: str) -> Source:
    """Returns a standard library's source as this process first read it, to suggest its words to other files."""
    return read_from_disk(STANDARD, f"{name}.forth")


def is_standard(name: str) -> bool:
    """Whether a real path is that of a standard library."""
    return name.rpartition(os.sep)[0] == str(STANDARD_FOLDER)


def by_priority(direct: Sequence[_Library], inherited: Sequence[_Library] = ()) -> list[_Library]:
    """Lists all the libraries, direct or not, so that a later one's names hide an earlier one's.

    The user's files hide the standard library, so that adding to it breaks nothing. Otherwise a direct include hides an
    indirect one, and a later include an earlier one. `inherited` are those of the file's shared part.
    """
    every = [*(indirect for library in direct for indirect in library.libraries), *inherited, *direct]
    last_of_each = list(dict.fromkeys(reversed(every)))[::-1]
    return sorted(last_of_each, key=lambda library: not is_standard(library.origin))


@functools.cache
def standard_words() -> dict[str, str]:
    """Maps each word of the standard libraries, casefolded, to the library that defines it."""
    texts = {name: read_standard(name).text for name in standard_names()}
    return {
        word.casefold(): name for name, text in texts.items() for word in re.findall(r"^: (\S+)", text, re.MULTILINE)
    }
