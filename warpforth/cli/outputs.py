"""Writes output files: never half a file, and never over a file that the command has read."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from warpforth.cli import files
from warpforth.cli.replacement import replace_contents
from warpforth.errors import ArgumentError
from warpforth.frontend.header.samples import SampleFile
from warpforth.frontend.program import includes, sample_files
from warpforth.frontend.program.analysis import Analysis
from warpforth.text import printable, quoted

# A file's device and inode, or the real path of one that does not exist yet.
Identity = tuple[int, int] | str

_DESCRIPTOR = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/self)/fd/\d+")


def identity(file: str | int) -> Identity:
    """A key that is the same for every spelling of a file and every link to it. A number is a file descriptor."""
    try:
        status = os.stat(file)  # noqa: PTH116  (a Path cannot be a descriptor)
    except ValueError:  # no file can have such a name
        return str(file)
    except OSError:
        return os.path.normcase(os.path.realpath(file)) if isinstance(file, str) else ""
    return status.st_dev, status.st_ino


def protected_sources(path: str, *analyses: Analysis, input_to_replace: str | None = None) -> dict[Identity, str]:
    """The files that some kernels are made from and their sample files, each with its description for an error.

    The `input` file of the param `input_to_replace` is left out.
    """
    standard = {identity(str(each)): "part of the standard library" for each in includes.STANDARD_FOLDER.iterdir()}
    names = {each.name for analysis in analyses for each in analysis.included_files.values()}
    included = {identity(name): "an included source" for name in names}
    samples = {file: what for analysis in analyses for file, what in _sample_files(analysis, input_to_replace)}
    return samples | included | standard | {identity(0 if path == files.STANDARD_STREAM else path): "the source file"}


def _sample_files(analysis: Analysis, input_to_replace: str | None) -> Iterator[tuple[Identity, str]]:
    for kind, samples in (("input", analysis.header.inputs), ("`expect`", analysis.header.expects)):
        for name, sample in samples.items():
            if sample.file and (kind, name) != ("input", input_to_replace):
                yield identity_of_sample(analysis, sample.file), f"the {kind} of {quoted(name)}"


def identity_of_sample(analysis: Analysis, file: SampleFile) -> Identity:
    return identity(sample_files.path_of(file, analysis.source.name))


def check_writable(path: str, protected: Mapping[Identity, str]) -> None:
    """Raises `ArgumentError` if `path` cannot be written, or is one of the `protected` files.

    Commands call this before their work, so that a mistyped path wastes none of it.
    """
    with _as_argument_error(path):
        target = Path(os.path.realpath(path))
        if target.is_dir() or path.endswith(("/", os.sep)):
            raise IsADirectoryError(errno.EISDIR, "it is a folder")
        if not _is_replaceable(path) and not files.is_regular(path):  # a terminal may be the input as well
            return
        if description := protected.get(identity(path)):
            raise FileExistsError(errno.EEXIST, f"it is {description}")
        if not target.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, f"there is no folder {printable(str(Path(path).parent))}")
        if _is_replaceable(path):
            _require_permission(target)


def write_file(path: str, write: Callable[[BinaryIO], object]) -> None:
    """Calls `write` with a stream for `path`. A regular file changes only once its new contents are whole."""
    with _as_argument_error(path):
        if _is_replaceable(path):
            target = Path(os.path.realpath(path))
            _require_permission(target)
            replace_contents(target, write)
        else:
            with Path(path).open("ab") as file:  # appends, since a descriptor's file may be a log
                write(file)


@contextmanager
def _as_argument_error(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = printable(path) or "a file with no name"
        raise ArgumentError(f"cannot write {name}: {error.strerror or error}") from None


def _is_replaceable(path: str) -> bool:
    """Whether `path` is a regular or a new file. A device, a pipe or an open descriptor is written to directly."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return stat.S_ISREG(Path(path).stat().st_mode) and not _DESCRIPTOR.fullmatch(path)
    return True


def _require_permission(target: Path) -> None:
    if target.exists() and not os.access(target, os.W_OK):  # a rename would ignore the file's permissions
        raise PermissionError(errno.EACCES, "it is read-only")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "its folder is read-only")
