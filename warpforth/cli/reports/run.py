"""Prints the result of `warpforth run`."""

import json
import sys

import click

from warpforth import dtypes
from warpforth.cli import console
from warpforth.cli.reports import sanitizer
from warpforth.dtypes import DType
from warpforth.harness import notation
from warpforth.harness.elements import Data, chunks, shortest_numbers
from warpforth.harness.results import Output, RunResult
from warpforth.text import count, dimensions, printable

_MOST_VALUES_SHOWN = 64
_VALUES_AT_EACH_END = 8


def print_text(result: RunResult, *, in_hex: bool = False) -> None:
    launch, expect = result.launch, result.expect
    click.echo(
        f"ran {result.kernel} on {launch.device} ({launch.device_name}): "
        f"grid {dimensions(launch.grid)}, block {dimensions(launch.block)}, {launch.seconds * 1000:,.3f} ms"
    )
    for output in result.outputs:
        if output.is_written:
            click.echo(f"{printable(output.name)} = {_abridged(output.values.ravel(), _hex_type(output, in_hex))}")
    if expect and expect.why_skipped:
        click.echo(f"expect: skipped, because {expect.why_skipped}")
    elif expect:
        verdict = console.paint(expect.verdict, "error" if expect.mismatches else "good")
        click.echo(f"expect: {verdict} ({count(expect.listed, 'value')})")
    sanitizer.print_summary(launch)


def print_json(result: RunResult, *, in_hex: bool = False) -> None:
    """Prints one JSON object. Arrays go out in chunks, since a whole one would take many times its size as text."""
    launch, write = result.launch, sys.stdout.write
    head = {name: getattr(launch, name) for name in ("device", "device_name", "grid", "block", "seconds")}
    tail = {"expect": result.verdict, **sanitizer.json_fields(launch)}
    write(json.dumps(head).removesuffix("}") + ', "outputs": {')
    for position, output in enumerate(result.outputs):
        write(f"{', ' if position else ''}{json.dumps(output.name)}: [")
        for index, chunk in enumerate(chunks(output.values)):
            write(f"{', ' if index else ''}{_json_elements(chunk, _hex_type(output, in_hex))}")
        write("]")
    write("}, " + json.dumps(tail).removeprefix("{") + "\n")
    sys.stdout.flush()


def _hex_type(output: Output, in_hex: bool) -> DType | None:
    """The array's type, if its elements are to be shown in hex."""
    return dtypes.ELEMENTS[output.dtype] if in_hex and output.values.dtype.kind in "iu" else None


def _json_elements(chunk: Data, hex_type: DType | None) -> str:
    """The elements with commas between them. NaNs and infinities are strings, since JSON has no such numbers."""
    if hex_type:
        return ", ".join(f'"{notation.in_hex(each, hex_type)}"' for each in chunk.tolist())
    text = json.dumps(chunk.tolist())[1:-1]
    return text.replace("NaN", '"NaN"').replace("Infinity", '"Infinity"').replace('-"', '"-')


def _abridged(values: Data, hex_type: DType | None) -> str:
    def listed(part: Data) -> str:
        if hex_type:
            return " ".join(notation.in_hex(each, hex_type) for each in part.tolist())
        return " ".join(map(repr, shortest_numbers(part)))

    if len(values) <= _MOST_VALUES_SHOWN:
        return listed(values)
    first, last = values[:_VALUES_AT_EACH_END], values[-_VALUES_AT_EACH_END:]
    return f"{listed(first)} ... {listed(last)}  ({len(values):,} values: --json or --save gives all)"
