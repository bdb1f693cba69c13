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
from warpforth.frontend.program.checker import analyse, overridable_in
from warpforth.frontend.project.files import FileId, identity, sources_below
from warpforth.frontend.project.project import Project
from warpforth.runtime.compile.interfaces import require_good_defines
from warpforth.text import printable, quoted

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


def analyse_file(path: str, defines: Mapping[str, str] | None = None) -> Analysis:
    analysis = analyse(decode(read_bytes(path)), display_name(path), defines)
    require_good_defines(analysis)
    return analysis


class FileChecker:
    """Checks the files of one command. It checks each library once, and reports each file by one path only."""

    def __init__(self) -> None:
        self._project = Project()
        self._seen: set[tuple[FileId, str]] = set()

    def check(self, path: str, defines: Mapping[str, str]) -> CheckedFile | None:
        """Returns None for a file that an earlier path led to, unless it includes something else by this one."""
        checked = self._project.check(decode(read_bytes(path)), display_name(path), defines)
        if (key := (identity(path), checked.revision)) in self._seen:
            return None
        self._seen.add(key)
        for program in checked.programs:
            require_good_defines(program)
        return checked


def defines_by_file(defines: Mapping[str, str], paths: Sequence[str]) -> dict[str, Mapping[str, str]]:
    """Gives each file the defines whose names it declares. A define that no file declares is an error."""
    by_file = dict.fromkeys(paths, defines)
    if defines and len(paths) > 1:
        for path in paths:
            with suppress(ArgumentError):  # the error is reported when the file itself is read
                if path != STANDARD_STREAM and is_regular(path):  # anything else can be read only once
                    keys = overridable_in(decode(read_file(path)))
                    by_file[path] = {name: value for name, value in defines.items() if name.casefold() in keys}
    for name in defines:
        if not any(name in own for own in by_file.values()):
            raise ArgumentError(
                f"none of the {len(paths):,} files has a `const`, `type` or `hook` named {quoted(name)}"
            )
    return by_file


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
