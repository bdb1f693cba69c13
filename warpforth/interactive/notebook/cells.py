"""Turns a `%%warpforth` cell into kernels or a library. It knows nothing of IPython.

A cell's source has the magic's line in its place, as a comment or as the `kernel` line. So every line and column that
the compiler gives, now or at a launch, is the cell's own.
"""

import argparse
import keyword
import os
import re
import shlex
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from warpforth.diagnostics.diagnostic import Diagnostic, merged
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.program.checker import check_file, kernels_in
from warpforth.frontend.program.includes import IncludeError, MissingFileError, Search, standard_names
from warpforth.runtime.compile import loading
from warpforth.runtime.compile.defines import as_text, from_assignments
from warpforth.runtime.kernel import Kernel
from warpforth.text import listed, printable, quoted

_USAGE = "%%warpforth NAME.. [-D NAME=VALUE].. [-I DIR].. [--no-fma]"
_MAGIC_LINE = re.compile(r"^[ \t]*%%warpforth\b.*\n", re.MULTILINE)
_KERNEL_LINE = "\\! kernel "

Bound = Kernel | dict[str, Kernel]


class Options(NamedTuple):
    """What the magic's line says."""

    names: list[str]  # as written
    defines: dict[str, str]
    folders: list[str]
    fma: bool


class Compiled(NamedTuple):
    """What a cell gives: the kernels for its Python variables, or else a library."""

    variables: dict[str, Bound]
    library: Source | None
    diagnostics: list[Diagnostic]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{printable(message)}\nusage: {_USAGE}")


@dataclass(frozen=True)
class _CellSearch(Search):
    """Finds an included library among the cells first."""

    libraries: Mapping[str, Source] = field(default_factory=dict)

    def read(self, includer: str, path: str) -> Source:
        if library := self.libraries.get(variable_for(path)):
            return library
        try:
            return super().read(includer, path)
        except MissingFileError as error:
            if not variable_for(path).isidentifier() or path.casefold() in standard_names():
                raise
            cells = f": those that have run are {listed(list(self.libraries), path)}" if self.libraries else ""
            raise IncludeError(str(error), f"if it is a library's cell, run that first{cells}") from None


def variable_for(name: str) -> str:
    """The Python variable for a name in Forth's style."""
    return unicodedata.normalize("NFKC", name).replace("-", "_")  # as Python's parser normalises it


def read_options(line: str) -> Options:
    """Reads what follows `%%warpforth`. Raises `ArgumentError`."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("-D", "--define", action="append", default=[])
    parser.add_argument("-I", "--include-path", action="append", default=[])
    parser.add_argument("--no-fma", action="store_true")
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""  # `\` is in paths, and `#` in numbers
    try:
        given = parser.parse_intermixed_args(list(words))
    except ValueError:
        parser.error("a quotation mark is not closed")
    for name in given.names:
        if not (variable := variable_for(name)).isidentifier() or keyword.iskeyword(variable):
            parser.error(f"{quoted(name)} cannot name a Python variable")
    folders = list(map(os.path.expanduser, given.include_path))
    return Options(given.names, as_text(from_assignments(given.define)), folders, not given.no_fma)


def as_typed(body: str, whole_cell: str) -> tuple[int, str]:
    """The number of lines above the magic's, and the body as it was typed: IPython strips blank lines and indents."""
    magic = _MAGIC_LINE.search(whole_cell)
    if magic and (typed := whole_cell[magic.end() :]).split() == body.split():
        return whole_cell.count("\n", 0, magic.start()), typed
    return 0, body


def compile_cell(options: Options, body: str, lines_above: int, libraries: Mapping[str, Source]) -> Compiled:
    """Raises `CompileError` or `ArgumentError`. `libraries` are the earlier cells that it may include."""
    names, search = options.names, _CellSearch(Search.through(options.folders).folders, libraries=libraries)
    # The name has no folder, so includes are in the current one; and no count of runs, so the compile cache finds it.
    file, blank = f"<cell {names[0]}>", "\n" * lines_above
    text = f"{blank}\\ %%warpforth {' '.join(names)}\n{body}"
    kernel_names = kernels_in(text)
    if len(names) > 1 and len(kernel_names.written) < 2:
        raise ArgumentError(f"the cell does not have several kernels, so it takes one name and not {listed(names)}")
    if not kernel_names.written:
        checked = check_file(text, file, read=search.read)
        # The checker offers a `kernel` line to whatever is no library.
        if not any(fix.text.startswith(_KERNEL_LINE) for _, each in checked.problems() for fix in each.fixes):
            if checked.has_errors:
                raise CompileError(checked.diagnostics)
            if options.defines or not options.fma:
                raise ArgumentError("the cell is a library: give `-D` and `--no-fma` to a kernel's cell")
            return Compiled({}, checked.source, checked.diagnostics)
        text = f"{blank}{_KERNEL_LINE}{names[0]}\n{body}"

    found = loading.all_from_text(text, file, options.defines, search)
    kernels = [Kernel(each, fma=options.fma) for each in found]
    bound: list[Bound]
    if len(kernels) == 1:
        bound = [kernels[0]]
    elif len(names) == 1 and not kernel_names.matching(names[0]):
        bound = [dict(zip(kernel_names.written, kernels, strict=True))]
    else:
        bound = [kernels[kernel_names.choose(name, "the cell")] for name in names]
    variables = dict(zip(map(variable_for, names), bound, strict=True))
    return Compiled(variables, None, merged(each.diagnostics for each in kernels))
