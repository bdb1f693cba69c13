"""Finds the text of an included file: in the standard library, beside its includer, on a path or in a package."""

import functools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Protocol, Self, TypeVar

from warpforth.diagnostics.source import Source
from warpforth.diagnostics.source_files import SUFFIXES, read_source
from warpforth.errors import ArgumentError
from warpforth.frontend.program.packages import Name, Packages
from warpforth.text import nearest, one_of, printable, quoted

STANDARD_FOLDER = Path(__file__).resolve().parents[2] / "stdlib"

STANDARD = "<standard library>"  # takes the including file's place in a request for a standard library
_DEEPEST_PACKAGE = 64  # folders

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


def package_named(folder: str) -> Name | None:
    """Returns the package that the folders of an included path name, or None if no package may hold that path."""
    if not folder:
        return ()
    parts = PurePath(folder).parts
    if PurePath(folder).anchor or ".." in parts or folder.startswith("."):
        return None
    name = (*parts[0].split("."), *parts[1:])
    return name if all(name) and len(name) <= _DEEPEST_PACKAGE else None


@dataclass(frozen=True)
class Search:
    """Where an included file is looked for: beside its includer, then in some folders, then in Python's packages."""

    folders: tuple[str, ...] = ()  # the include path, each of them absolute
    # Whether a source with no file includes from the current folder. An editor's has no meaning to its user.
    has_current_folder: bool = True
    is_unsaved: Callable[[str], bool] = lambda path: False  # whether an editor has a text for a real path

    @classmethod
    def through(cls, include_path: Iterable[str | os.PathLike[str]]) -> Self:
        """Makes the search with a caller's include path. Raises `ArgumentError` if one of those is no folder."""
        folders = []
        for folder in map(os.fsdecode, include_path):
            try:
                os.scandir(folder).close()
                folders.append(str(Path(folder).absolute()))
            except (OSError, ValueError) as error:
                message = f"cannot search {quoted(folder, 300)}, which is on the include path: {_reason(error)}"
                raise ArgumentError(message) from None
        return cls(tuple(dict.fromkeys(folders)))

    def read(self, includer: str, path: str) -> Source:
        """Reads an included file from the disk. This is a `Reader`."""
        return read_resolved(self.resolve(includer, path), path)

    def resolve(self, includer: str, path: str) -> str:
        """Returns the real path of an included file. Raises `IncludeError`."""
        tried, is_found = self.look_for(includer, path)
        # A folder of that name hides no file, but reading it says what is wrong if there is none.
        if found := tried[-1] if is_found else next(filter(os.path.isdir, tried), None):
            return found
        raise MissingFileError(self, includer, path, tried)

    def look_for(self, includer: str, path: str) -> tuple[list[str], bool]:
        """Returns the real paths that are tried, in order, and whether the last is the file. Raises `IncludeError`."""
        tried: dict[str, None] = {}
        try:
            if sys.getfilesystemencoding() == "ascii":
                path = os.fsdecode(path.encode("utf-8", "surrogateescape"))
            for place in self._places(includer, path):
                tried[real_path := os.path.realpath(place)] = None
                if includer == STANDARD or _is_taken(place, real_path) or self.is_unsaved(real_path):
                    return list(tried), True
        except (OSError, ValueError) as error:
            raise IncludeError(f"cannot read {quoted(path, 200)}: {error}") from None
        return list(tried), False

    def has_folder(self, includer: str) -> bool:
        """Whether anything can be beside an includer."""
        return self.has_current_folder or PurePath(includer).is_absolute()

    def local_places(self, includer: str, path: str) -> Iterator[str]:
        """Yields the places of a path that come before the packages.

        If the includer is a link, the folder of its target follows its own.
        """
        if self.has_folder(includer) or PurePath(path).is_absolute():
            yield str(Path(includer).parent / path)
            if os.path.islink(includer):  # noqa: PTH114
                yield str(Path(os.path.realpath(includer)).parent / path)
        yield from (str(Path(folder, path)) for folder in self.folders)

    def _places(self, includer: str, path: str) -> Iterator[str]:
        if includer == STANDARD:
            yield str(STANDARD_FOLDER / path)
        yield from self.local_places(includer, path)
        folder, file = os.path.split(path)
        if (package := package_named(folder)) and file != "..":
            yield from (str(Path(each, file)) for each in Packages().folders_of(package))


class MissingFileError(IncludeError):
    """An included file is in none of the places where it was looked for."""

    def __init__(self, search: Search, includer: str, path: str, tried: Sequence[str]) -> None:
        reasons, help = [], ""
        if not search.has_folder(includer) and not PurePath(path).is_absolute():
            reasons.append("this buffer has no file")
            help = "save it first, if the path is relative to its folder"
        if tried:
            reasons.append(f"it is not at {one_of([printable(each[:300]) for each in tried])}")
        if package := package_named(os.path.split(path)[0]):
            name, python = quoted(package[0]), printable(sys.executable or "this Python")
            if (packages := Packages()).has(package[:1]):
                folders = [printable(each) for each in packages.folders_of(package[:1])]
                place = f", in {' and '.join(folders)}," if folders else ""
                reasons.append(f"the package {name} is installed for {python}{place} but has no such file")
            else:
                reasons.append(f"no package {name} is installed for {python}")
                help = help or "install the package, or put the folder that holds it on the include path"
        super().__init__(f"cannot read {quoted(path, 200)}: {'; '.join(reasons)}", help)
        self.search, self.includer, self.path = search, includer, path


PLAIN_SEARCH = Search()  # with no include path
read_from_disk: Reader = PLAIN_SEARCH.read


def _is_taken(place: str, real_path: str) -> bool:
    """Whether the search ends at a place. It does at a file that cannot be read, so that no other is used unawares."""
    try:
        return not stat.S_ISDIR(os.stat(real_path).st_mode)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return os.path.islink(place)  # noqa: PTH114
    except OSError:
        return True


def read_resolved(file: str, path: str) -> Source:
    """Reads the file to which an included `path` has been resolved."""
    try:
        return read_source(file)
    except (OSError, ValueError) as error:
        note = f"it would be {printable(file[:300])}"
        raise IncludeError(f"cannot read {quoted(path, 200)}: {_reason(error)}", note) from None


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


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
