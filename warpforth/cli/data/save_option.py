"""`--save NAME=FILE`: writes an array as a .npy file, a table, a picture or raw bytes, as the suffix says."""

import csv
import functools
import io
from collections.abc import Callable, Sequence
from pathlib import PurePath
from types import SimpleNamespace
from typing import BinaryIO, NamedTuple

import numpy as np

from warpforth.cli import files, options, outputs
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header.sample_targets import leaves_of
from warpforth.harness.data import pictures, table_checks
from warpforth.harness.data.input_files import RAW_SUFFIX, require_bytes, type_in_npy
from warpforth.harness.elements import Data, chunks, shortest_numbers
from warpforth.harness.initialisers import column, part_of
from warpforth.harness.inputs import InputOverride, target_named
from warpforth.harness.workload import Workload
from warpforth.ir.types import Array, Scalar
from warpforth.text import one_of, printable, quoted

_STANDARD_OUTPUT = 1

_Writer = Callable[[Array, Data, BinaryIO], None]


class Target(NamedTuple):
    """An array param or a field of one, and the file that it is saved to."""

    array: Array
    values: Data  # a view of the argument
    path: str
    write: _Writer
    makes_expect_file: bool


def parse_targets(
    texts: Sequence[str], source: str, workload: Workload, overrides: Sequence[InputOverride]
) -> list[Target]:
    """Parses and checks every `--save`. An array may replace its own input file, but no other file that is read.

    It may also make its own `expect` file, if that does not exist. Replacing one would let a wrong run erase the
    right answer.
    """
    analysis, header = workload.analysis, workload.analysis.header
    inputs = {target_named(header, each.name).name: outputs.identity(each.path) for each in overrides if each.path}
    found: dict[outputs.Identity, Target] = {}
    for text in texts:
        name, path = options.split_assignment(text, "--save takes NAME=FILE")
        part, path = target_named(header, name), files.expand_home(path)
        if isinstance(array := part.as_param, Scalar):
            raise ArgumentError(f"{quoted(array.name)} is a scalar, and --save takes an array")
        if path == files.STANDARD_STREAM:
            raise ArgumentError("--save takes a file's name: for standard output, use --json")
        protected = outputs.protected_sources(source, analysis, input_to_replace=array.name)
        expected, identity = header.expects.get(array.name), outputs.identity(path)
        is_expected = bool(
            expected and expected.file and outputs.identity_of_sample(analysis, expected.file) == identity
        )
        if is_expected and files.is_regular(path):
            protected[identity] += ": to renew it, delete it first"
        elif is_expected:
            del protected[identity]
        protected |= {
            file: f"the input of {quoted(each)}" for each, file in inputs.items() if file != inputs.get(array.name)
        }
        outputs.check_writable(path, protected | {outputs.identity(_STANDARD_OUTPUT): "standard output too"})
        values = part_of(workload.args[part.param.name], part)
        target = Target(array, values, path, _writer(array, values.shape, path), is_expected)
        if (other := found.setdefault(identity, target).array) != array:
            raise ArgumentError(f"{quoted(other.name)} and {quoted(array.name)} cannot both go to {printable(path)}")
    return list(found.values())


def save(target: Target) -> None:
    outputs.write_file(target.path, functools.partial(target.write, target.array, target.values))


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
    values = values.view(type_in_npy(array.dtype))
    # NumPy gets only `write`: in a real file it would seek, which fails on a pipe, and delay signals until the end.
    np.lib.format.write_array(SimpleNamespace(write=stream.write), values, allow_pickle=False)


def _write_csv(array: Array, values: Data, stream: BinaryIO) -> None:
    """Writes each number with the fewest digits that give it back. The last of several dimensions runs along a line."""
    if array.dtype.is_record:
        _write_records(array.dtype, values, stream)
        return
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


def _write_records(record: DType, values: Data, stream: BinaryIO) -> None:
    """Writes a line that names each number of a record, and then a line for each record."""
    leaves, heading = leaves_of(record), io.StringIO()
    csv.writer(heading, lineterminator="\n").writerow(leaf.path for leaf in leaves)
    stream.write(heading.getvalue().encode())
    for chunk in chunks(values):
        columns = (map(repr, shortest_numbers(column(chunk, leaf))) for leaf in leaves)
        stream.write("".join(f"{','.join(row)}\n" for row in zip(*columns, strict=True)).encode())


def _write_raw(array: Array, values: Data, stream: BinaryIO) -> None:
    for chunk in chunks(values):
        stream.write(chunk.tobytes())


_WRITERS: dict[str, _Writer] = {".npy": _write_npy, ".csv": _write_csv, RAW_SUFFIX: _write_raw}
