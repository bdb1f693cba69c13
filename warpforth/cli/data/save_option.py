"""`--save NAME=FILE`: writes an array as a .npy file, a table, a picture or raw bytes, as the suffix says."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from types import SimpleNamespace
from typing import BinaryIO, NamedTuple

import numpy as np

from warpforth.cli import files, options, outputs
from warpforth.dtypes import F8_TYPES
from warpforth.errors import ArgumentError
from warpforth.harness.data import pictures, table_checks
from warpforth.harness.data.input_files import RAW_SUFFIX, UNNAMED_BYTE, require_bytes
from warpforth.harness.elements import Data, chunks, shortest_numbers
from warpforth.harness.inputs import InputOverride, param_named
from warpforth.harness.workload import Workload
from warpforth.ir.types import Array, Scalar
from warpforth.text import one_of, printable, quoted

_STANDARD_OUTPUT = 1

_Writer = Callable[[Array, Data, BinaryIO], None]


class Target(NamedTuple):
    """An array param, and the file that it is saved to."""

    array: Array
    path: str
    write: _Writer


def parse_targets(
    texts: Sequence[str], source: str, workload: Workload, overrides: Sequence[InputOverride]
) -> list[Target]:
    """Parses and checks every `--save`. An array may replace its own input file, but no other file that is read."""
    header, sources = workload.analysis.header, outputs.protected_sources(source, workload.analysis)
    inputs = {param_named(header, each.name): outputs.identity(each.path) for each in overrides if each.path}
    found: dict[outputs.Identity, Target] = {}
    for text in texts:
        name, path = options.split_assignment(text, "--save takes NAME=FILE")
        array, path = param_named(header, name), files.expand_home(path)
        if isinstance(array, Scalar):
            raise ArgumentError(f"{quoted(array.name)} is a scalar, and --save takes an array")
        if path == files.STANDARD_STREAM:
            raise ArgumentError("--save takes a file's name: for standard output, use --json")
        other_inputs = {
            file: f"the input of {quoted(each.name)}" for each, file in inputs.items() if file != inputs.get(array)
        }
        outputs.check_writable(
            path, other_inputs | sources | {outputs.identity(_STANDARD_OUTPUT): "standard output too"}
        )
        target = Target(array, path, _writer(array, workload.args[array.name].shape, path))
        if (other := found.setdefault(outputs.identity(path), target).array) != array:
            raise ArgumentError(f"{quoted(other.name)} and {quoted(array.name)} cannot both go to {printable(path)}")
    return list(found.values())


def save(target: Target, args: Mapping[str, Data]) -> None:
    outputs.write_file(target.path, functools.partial(target.write, target.array, args[target.array.name]))


def _writer(array: Array, shape: tuple[int, ...], path: str) -> _Writer:
    """The writer of the format that a path's suffix names. Raises `ArgumentError` if that cannot hold the array."""
    suffix = PurePath(path).suffix.lower()
    if format := pictures.format_of(path):
        from warpforth.cli.data import picture_writing

        picture_writing.check(array, shape, path, format)
        return functools.partial(picture_writing.write, path=path, format=format)
    if suffix not in _WRITERS:
        formats = f"{one_of(list(_WRITERS))}, or a picture as {one_of(list(pictures.FORMATS))}"
        raise ArgumentError(f"cannot write {printable(path)}: by the suffix, --save writes {formats}")
    if suffix == RAW_SUFFIX:
        require_bytes(array.name, array.dtype, printable(path))
    return _WRITERS[suffix]


def _write_npy(array: Array, values: Data, stream: BinaryIO) -> None:
    values = values.view(UNNAMED_BYTE) if array.dtype in F8_TYPES else values
    # NumPy gets only `write`: in a real file it would seek, which fails on a pipe, and delay signals until the end.
    np.lib.format.write_array(SimpleNamespace(write=stream.write), values, allow_pickle=False)


def _write_csv(array: Array, values: Data, stream: BinaryIO) -> None:
    """Writes each number with the fewest digits that give it back. The last of several dimensions runs along a line."""
    if not values.size:
        return
    width, delimiter, written = values.shape[-1] if values.ndim > 1 else 1, ",", 0
    if not array.dtype.is_float:
        rows = map(shortest_numbers, values.reshape(-1, width)[:100, :1000])
        lines = [",".join(map(str, row)) for row in rows]
        if table_checks.data_frame_labels(lines) or table_checks.delimiter_in_numbers(lines, array.dtype):
            delimiter = ", "  # so that the table cannot be misread as split numbers or a heading
    for chunk in chunks(values):
        ends = ["\n" if (written + each) % width == 0 else delimiter for each in range(1, len(chunk) + 1)]
        stream.write("".join(map("{!r}{}".format, shortest_numbers(chunk), ends)).encode())
        written += len(chunk)


def _write_raw(array: Array, values: Data, stream: BinaryIO) -> None:
    for chunk in chunks(values):
        stream.write(chunk.tobytes())


_WRITERS: dict[str, _Writer] = {".npy": _write_npy, ".csv": _write_csv, RAW_SUFFIX: _write_raw}
