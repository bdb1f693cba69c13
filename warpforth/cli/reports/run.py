"""Prints the result of `warpforth run`."""

import json
import sys

import click

from warpforth.cli import console
from warpforth.cli.reports import arrays, sanitizer
from warpforth.harness.elements import chunks
from warpforth.harness.results import RunResult
from warpforth.text import count, dimensions


def print_text(result: RunResult, *, in_hex: bool = False) -> None:
    launch, expect = result.launch, result.expect
    click.echo(
        f"ran {result.kernel} on {launch.device} ({launch.device_name}): "
        f"grid {dimensions(launch.grid)}, block {dimensions(launch.block)}, {launch.seconds * 1000:,.3f} ms"
    )
    for output in result.outputs:
        if output.is_written:
            arrays.print_text(output, in_hex=in_hex)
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
            write(f"{', ' if index else ''}{arrays.as_json(chunk, output.dtype, in_hex=in_hex)}")
        write("]")
    write("}, " + json.dumps(tail).removeprefix("{") + "\n")
    sys.stdout.flush()
