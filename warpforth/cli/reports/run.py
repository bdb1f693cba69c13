"""Prints the outcome of `warpforth run`."""

import json
import sys

import click

from warpforth.cli import console
from warpforth.cli.reports import sanitizer
from warpforth.harness import sanitizer_json
from warpforth.harness.elements import Data, chunks, shortest_numbers
from warpforth.harness.workload import Outcome, Workload
from warpforth.text import count, dimensions, printable

_MOST_VALUES_SHOWN = 64
_VALUES_AT_EACH_END = 8


def print_text(workload: Workload, outcome: Outcome) -> None:
    launch = outcome.launch
    click.echo(
        f"ran {workload.kernel.name} on {launch.device} ({launch.device_name}): "
        f"grid {dimensions(launch.grid)}, block {dimensions(launch.block)}, {launch.seconds * 1000:,.3f} ms"
    )
    for param in workload.kernel.params:
        if param.is_written:
            click.echo(f"{printable(param.name)} = {_abridged(workload.args[param.name].ravel())}")
    if outcome.expect == "skipped":
        reason = "of what the sanitizer found" if launch.findings else "--set changed the sample data"
        click.echo(f"expect: skipped, because {reason}")
    elif outcome.expect:
        verdict = console.paint(outcome.expect, "good" if outcome.expect == "passed" else "error")
        click.echo(f"expect: {verdict} ({count(workload.expected_values, 'value')})")
    sanitizer.print_summary(launch)


def print_json(workload: Workload, outcome: Outcome) -> None:
    """Prints one JSON object. Arrays go out in chunks, since a whole one would take many times its size as text."""
    launch, write = outcome.launch, sys.stdout.write
    head = {name: getattr(launch, name) for name in ("device", "device_name", "grid", "block", "seconds")}
    tail = {"expect": outcome.expect, **sanitizer_json.findings_and_counts(launch)}
    write(json.dumps(head).removesuffix("}") + ', "outputs": {')
    for position, name in enumerate(param.name for param in workload.kernel.params if param.shape):
        write(f"{', ' if position else ''}{json.dumps(name)}: [")
        for index, chunk in enumerate(chunks(workload.args[name])):
            write(f"{', ' if index else ''}{_json_elements(chunk)}")
        write("]")
    write("}, " + json.dumps(tail).removeprefix("{") + "\n")
    sys.stdout.flush()


def _json_elements(chunk: Data) -> str:
    """The elements with commas between them. NaNs and infinities are strings, since JSON has no such numbers."""
    text = json.dumps(chunk.tolist())[1:-1]
    return text.replace("NaN", '"NaN"').replace("Infinity", '"Infinity"').replace('-"', '"-')


def _abridged(values: Data) -> str:
    def listed(part: Data) -> str:
        return " ".join(map(repr, shortest_numbers(part)))

    if len(values) <= _MOST_VALUES_SHOWN:
        return listed(values)
    first, last = values[:_VALUES_AT_EACH_END], values[-_VALUES_AT_EACH_END:]
    return f"{listed(first)} ... {listed(last)}  ({len(values):,} values: --json or --save gives all)"
