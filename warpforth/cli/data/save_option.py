"""`--save NAME=FILE`: an array as a .npy file or a table, as the suffix says."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from types import SimpleNamespace
from typing import BinaryIO, NamedTuple

import numpy as np

from warpforth.cli import files, outputs
from warpforth.cli.data import table_checks
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import inputs, samples
from warpforth.harness.samples import Data
from warpforth.ir.types import Array, Scalar
from warpforth.text import printable, quoted

_STANDARD_OUTPUT = 1


class Target(NamedTuple):
    array: Array
    path: str


def targets(texts: Sequence[str], source: str, analysis: Analysis, settings: Sequence[inputs.Setting]) -> list[Target]:
    """Checks them all, before anything runs. Of the files that were read, an array may replace only its own input."""
    header, sources = analysis.header, outputs.sources_of(source, analysis)
    inputs = {inputs.param_named(header, each.name): outputs.identity(each.path) for each in settings if each.path}
    found: dict[outputs.Identity, Target] = {}
    for text in texts:
        name, path = inputs.split_assignment("--save", text)
        array, path = inputs.param_named(header, name), files.expand_home(path)
        if isinstance(array, Scalar):
            raise ArgumentError(f"{quoted(array.name)} is a scalar, and --save takes an array")
        if path == files.STANDARD_STREAM:
            raise ArgumentError("--save takes a file's name: for standard output, use --json")
        taken = {
            file: f"the input of {quoted(each.name)}" for each, file in inputs.items() if file != inputs.get(array)
        }
        outputs.check_writable(path, taken | sources | {outputs.identity(_STANDARD_OUTPUT): "standard output too"})
        if _suffix(path) not in _WRITERS:
            raise ArgumentError(f"cannot write {printable(path)}: --save writes a .npy or a .csv file, by the suffix")
        if (other := found.setdefault(outputs.identity(path), Target(array, path)).array) != array:
            raise ArgumentError(f"{quoted(other.name)} and {quoted(array.name)} cannot both go to {printable(path)}")
    return list(found.values())


def save(target: Target, args: Mapping[str, Data]) -> None:
    write = functools.partial(_WRITERS[_suffix(target.path)], target.array, args[target.array.name])
    outputs.write_file(target.path, write)


def _suffix(path: str) -> str:
    return PurePath(path).suffix.lower()


def _write_npy(array: Array, values: Data, stream: BinaryIO) -> None:
    # Given a real file, NumPy seeks, which a pipe cannot, and hears no signal until it has written everything.
    np.lib.format.write_array(SimpleNamespace(write=stream.write), values, allow_pickle=False)


def _write_csv(array: Array, values: Data, stream: BinaryIO) -> None:
    """The last of several dimensions runs along a line. Each number has the fewest digits that give it back."""
    if not values.size:
        return
    width, delimiter, place = values.shape[-1] if values.ndim > 1 else 1, ",", 0
    if not array.dtype.is_float:
        rows = values.reshape(-1, width)[:100, :1000].tolist()
        lines = [",".join(map(str, row)) for row in rows]
        if table_checks.frame_labels(lines) or table_checks.split_numbers(lines, array.dtype):
            delimiter = ", "  # which is in no number and no heading
    for piece in samples.pieces(values):
        ends = ["\n" if (place + each) % width == 0 else delimiter for each in range(1, len(piece) + 1)]
        stream.write("".join(map("{!r}{}".format, samples.shortest(piece), ends)).encode())
        place += len(piece)


_WRITERS = {".npy": _write_npy, ".csv": _write_csv}
