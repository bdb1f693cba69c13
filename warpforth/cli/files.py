"""Finds and reads the source files that a command is given."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from warpforth.api import read_file
from warpforth.diagnostics.source_files import decode, read_to_end
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.program.checker import LibraryCache, analyse, check_file, kernels_in, overridable_in
from warpforth.frontend.program.includes import PLAIN_SEARCH, Search
from warpforth.frontend.project.files import FileId, identity, sources_below
from warpforth.runtime.compile.interfaces import require_good_defines
from warpforth.text import listed, printable, quoted

STANDARD_STREAM = "-"


def read_bytes(path: str) -> bytes:
    """Reads a file, or standard input if the path is `-`."""
    if path != STANDARD_STREAM:
        return read_file(path)
    if sys.stdin is None:
        raise ArgumentError("cannot read standard input: it is closed")
    try:
        return read_to_end(sys.stdin.buffer)
    except OSError as error:
        raise ArgumentError(f"cannot read standard input: {error.strerror}") from None


def expand_home(path: str) -> str:
    """Expands a leading `~/`, which no shell does in a path after `=`."""
    return str(Path(path).expanduser()) if path.startswith("~/") else path


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_STREAM else path


def read_text(path: str) -> str:
    return decode(read_bytes(path))


def analyse_file(
    path: str, defines: Mapping[str, str] | None = None, kernel: str | None = None, search: Search = PLAIN_SEARCH
) -> Analysis:
    """Checks a file's only kernel, or the one that is named."""
    analysis = analyse(read_text(path), display_name(path), defines, search.read, kernel=kernel)
    require_good_defines(analysis)
    return analysis


class FileChecker:
    """Checks the files of one command. It checks each library once, and reports each file by one path only."""

    def __init__(self, kernel: str | None = None, search: Search = PLAIN_SEARCH) -> None:
        self._read = search.read
        self._kernel = kernel  # the only one to check in each file
        self._libraries: LibraryCache = {}
        self._seen: set[tuple[FileId, str]] = set()

    def check(self, path: str, defines: Mapping[str, str]) -> CheckedFile | None:
        """Returns None for a file that an earlier path led to, unless it includes something else by this one."""
        checked = check_file(
            read_text(path), display_name(path), defines, self._read, kernel=self._kernel, libraries=self._libraries
        )
        if (key := (identity(path), checked.revision)) in self._seen:
            return None
        self._seen.add(key)
        for program in checked.programs:
            require_good_defines(program)
        return checked


def select(paths: Sequence[str], defines: Mapping[str, str], kernel: str | None) -> dict[str, Mapping[str, str]]:
    """Finds the sources that `paths` stand for, or those that have a named `kernel`, each with the defines it takes."""
    found = find_sources(paths)
    return _defines_by_file(
        defines, found if kernel is None or len(found) == 1 else _with_kernel(kernel, found), kernel
    )


def _with_kernel(kernel: str, paths: Sequence[str]) -> list[str]:
    """Picks the files that have a kernel of this name, or that may have. It is an error if there are none."""
    picked, others = [], []
    for path in paths:
        if (text := _text_in_advance(path)) is None or (names := kernels_in(text)).matching(kernel):
            picked.append(path)
        else:
            others += names.written
    if not picked:
        message = f"none of the {len(paths):,} files has a kernel named {quoted(kernel)}"
        raise ArgumentError(f"{message}: they have {listed(others, kernel)}")
    return picked


def _defines_by_file(
    defines: Mapping[str, str], paths: Sequence[str], kernel: str | None
) -> dict[str, Mapping[str, str]]:
    """Gives each file the defines whose names it declares. A define that no file declares is an error."""
    by_file = dict.fromkeys(paths, defines)
    for path in paths if defines and len(paths) > 1 else ():
        if (text := _text_in_advance(path)) is not None:
            keys = overridable_in(text, kernel)
            by_file[path] = {name: value for name, value in defines.items() if name.casefold() in keys}
    for name in defines:
        if not any(name in own for own in by_file.values()):
            raise ArgumentError(
                f"none of the {len(paths):,} files has a `const`, `type` or `hook` named {quoted(name)}"
            )
    return by_file


def _text_in_advance(path: str) -> str | None:
    """Reads a file before its turn. Gives None if it can be read only once, or not at all, which its turn reports."""
    with suppress(ArgumentError):
        if path != STANDARD_STREAM and is_regular(path):
            return read_text(path)
    return None


def find_sources(paths: Sequence[str]) -> list[str]:
    """Lists each path once, with a folder replaced by the sources below it that are not hidden."""
    found: list[str] = []
    for path in paths:
        inside = (
            [str(Path(each)) for each in sources_below([path], _fail_to_read)]
            if _path_is(Path.is_dir, path)
            else [path]
        )
        if not inside:
            raise ArgumentError(f"there is no .forth file in {printable(path)}")
        found += inside
    return list(dict.fromkeys(found))


def is_regular(path: str) -> bool:
    return _path_is(Path.is_file, path)


def _path_is(test: Callable[[Path], bool], path: str) -> bool:
    """Applies a test to a path. A path that cannot be examined fails it, so that reading the path reports why."""
    try:
        return bool(path) and test(Path(path))
    except OSError:
        return False


def _fail_to_read(error: OSError) -> None:
    raise ArgumentError(f"cannot read {printable(error.filename)}: {error.strerror}")
