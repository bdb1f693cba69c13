"""Finds the files that sample data names, as in `\\! input X @x.npy`. Checking a source never looks at them."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.frontend.header.samples import SampleFile
from warpforth.frontend.program import includes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.problems import Problem
from warpforth.text import printable


def path_of(file: SampleFile, source: str) -> str:
    """The path of a file, which starts beside the source at the path `source`, or beside the target of that link."""
    name = (
        os.fsdecode(file.name.encode(errors="surrogateescape")) if sys.getfilesystemencoding() == "ascii" else file.name
    )
    places = list(includes.PLAIN_SEARCH.local_places(source, name))
    return next(filter(os.path.lexists, places), places[0])


def files_in(analysis: Analysis) -> list[SampleFile]:
    header = analysis.header
    return [each.file for each in (*header.inputs.values(), *header.expects.values()) if each.file]


def why_missing(analysis: Analysis, file: SampleFile, source: str) -> Diagnostic | None:
    """The error for a file that is not there, or is not a regular one: a pipe or a device might never end."""
    path = path_of(file, source)
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
    except (OSError, ValueError) as error:
        message = f"cannot read {printable(file.name[:200])}: {getattr(error, 'strerror', None) or error}"
        return error_at(analysis, file, message, help=f"it would be {printable(str(Path(path).absolute())[:300])}")
    return None


def missing_files(kernels: Iterable[Analysis], source: str | None = None) -> Iterator[Diagnostic]:
    """An error for each file that these kernels name and that is not there now. `source` is by default their name."""
    for analysis in kernels:
        errors = (why_missing(analysis, each, source or analysis.source.name) for each in files_in(analysis))
        yield from filter(None, errors)


def error_at(analysis: Analysis, file: SampleFile, message: str, help: str = "") -> Diagnostic:
    return analysis.diagnostic(Problem("bad-header", file.token, message, help=help))
