"""Writes an array's elements for `warpforth run`: as a line or a table of text, and as JSON."""

import json
from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from warpforth.cli import console
from warpforth.dtypes import DType, Leaf
from warpforth.harness import notation
from warpforth.harness.elements import Data, as_objects, json_value, shortest_numbers
from warpforth.harness.results import Output
from warpforth.runtime.findings import element_name
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, printable

_MOST_ELEMENTS_SHOWN = 64
_ELEMENTS_AT_EACH_END = 8
_MOST_COLUMNS_OF_A_FIELD = 9
_COLUMNS_AT_EACH_END = 2
_GAP = "..."
_HOW_TO_SEE_ALL = "--json or --save gives all"


def print_text(output: Output, *, in_hex: bool) -> None:
    """Prints numbers on one line, and records as a table. A long array loses its middle."""
    length, end = output.values.size, _ELEMENTS_AT_EACH_END
    runs = [range(length)] if length <= _MOST_ELEMENTS_SHOWN else [range(end), range(length - end, length)]
    if output.dtype.is_record:
        _print_records(output, runs, in_hex)
        return
    shown = (" ".join(_texts(output.values.flat[run.start : run.stop], output.dtype, in_hex)) for run in runs)
    note = f"  ({length:,} values: {_HOW_TO_SEE_ALL})" if len(runs) > 1 else ""
    click.echo(f"{printable(output.name)} = {f' {_GAP} '.join(shown)}{note}")


def _print_records(output: Output, runs: list[range], in_hex: bool) -> None:
    leaves, values = list(_columns(output.dtype)), output.values
    rows = [["", *(printable(leaf.path) if leaf else _GAP for leaf in leaves)]]
    for run in runs:
        records = values.ravel()[run.start : run.stop]
        columns = [
            _texts(records.getfield(numpy_type(leaf.dtype), leaf.offset), leaf.dtype, in_hex)
            if leaf
            else [_GAP] * len(run)
            for leaf in leaves
        ]
        if run.start:
            rows.append([_GAP, *[""] * len(leaves)])
        labels = (f"  {element_name('', values.shape, element)}" for element in run)
        rows += map(list, zip(labels, *columns, strict=True))
    note = f"  ({_HOW_TO_SEE_ALL})" if len(runs) > 1 or None in leaves else ""
    click.echo(f"{printable(output.name)} = {count(values.size, f'{printable(output.dtype.name)} record')}{note}")
    console.print_table(rows, ">" * len(rows[0]))


def _columns(record: DType) -> Iterator[Leaf | None]:
    """The numbers of a record that its table shows. None stands for the middle of a long field."""
    for field in record.fields:
        shown = list(record._replace(fields=(field,)).leaves())
        if len(shown) > _MOST_COLUMNS_OF_A_FIELD:
            yield from (*shown[:_COLUMNS_AT_EACH_END], None, *shown[-_COLUMNS_AT_EACH_END:])
        else:
            yield from shown


def _texts(numbers: Data, dtype: DType, in_hex: bool) -> list[str]:
    if in_hex and numbers.dtype.kind in "iu":
        return [notation.in_hex(each, dtype) for each in numbers.tolist()]
    return list(map(repr, shortest_numbers(numbers)))


def as_json(flat: Data, dtype: DType, *, in_hex: bool) -> str:
    """The elements, with commas between them."""

    def listed(numbers: Data, dtype: DType) -> list[Any]:
        if in_hex and numbers.dtype.kind in "iu":
            return _texts(numbers, dtype, in_hex)
        return list(numbers.tolist() if np.isfinite(numbers).all() else map(json_value, numbers.tolist()))

    return json.dumps(as_objects(flat, dtype, listed))[1:-1]
