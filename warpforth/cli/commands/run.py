"""`warpforth run`."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.cli.reports import sanitizer
from warpforth.harness import inputs
from warpforth.limits import Dim3
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.launch.geometry import spelt
from warpforth.runtime.results import LaunchResult
from warpforth.text import count, printable

if TYPE_CHECKING:
    from warpforth.harness.samples import Data

_MOST_VALUES_SHOWN = 64
_VALUES_AT_EACH_END = 8


@click.command()
@click.argument("file")
@options.device
@options.grid
@options.block
@options.settings
@click.option(
    "--save", "saves", multiple=True, metavar="NAME=FILE", help="Write an array after the run, as .npy or .csv."
)
@options.defines
@options.no_fma
@options.timeout
@sanitizer.option
@options.as_json
def run(
    file: str,
    device: str | None,
    grid: Dim3 | None,
    block: Dim3 | None,
    settings: Sequence[str],
    saves: Sequence[str],
    defines: Mapping[str, str],
    no_fma: bool,
    timeout: float | None,
    sanitize: bool,
    as_json: bool,
) -> Status:
    """Run a kernel on its sample data, print what it writes, and compare that with `expect`. FILE may be `-`."""
    given = list(map(inputs.Setting, settings))
    analysis, kernel, args = inputs.prepare(files.analyse_file(file, defines), given, fma=not no_fma)
    console.show(console.without_hints(kernel.diagnostics))

    from warpforth.cli.data import save_option
    from warpforth.harness import samples

    header, targets = analysis.header, save_option.targets(saves, file, analysis, given)
    with console.output_as_errors() if as_json else nullcontext():
        result = kernel.launch(args, grid, block, device, sanitize=sanitize, timeout=timeout)
    if not all(result.grid):
        click.echo("note: the grid is empty, so no thread ran. Does a scalar lack its `input`?", err=True)
    if targets and result.findings:  # as after any fault, since a target may be the only copy of an input
        click.echo("note: nothing is saved, because of what the sanitizer found", err=True)
    else:
        for target in targets:
            save_option.save(target, args)
    is_skipped = bool(settings or result.findings)
    mismatches = [] if is_skipped else list(samples.mismatches(header, args))
    verdict = None
    if header.expects:
        verdict = "skipped" if is_skipped else "failed" if mismatches else "passed"
    if as_json:
        _print_json(kernel, result, args, verdict)
    else:
        _print(kernel, result, args, verdict)
    console.show(samples.diagnose(mismatch, analysis) for mismatch in mismatches)
    console.show(finding.diagnostic for finding in result.findings)
    return Status.PROGRAM if mismatches or result.findings else Status.FINE


def _print_json(kernel: Kernel, result: LaunchResult, args: Mapping[str, Data], verdict: str | None) -> None:
    """The arrays go out a piece at a time, since as Python's numbers and text they would take many times their size."""
    from warpforth.harness import samples

    fields = {name: getattr(result, name) for name in ("device", "device_name", "grid", "block", "seconds")}
    write = sys.stdout.write
    write(json.dumps(fields).removesuffix("}") + ', "outputs": {')
    for position, name in enumerate(param.name for param in kernel.params if param.shape):
        write(f"{', ' * bool(position)}{json.dumps(name)}: [")
        for index, piece in enumerate(samples.pieces(args[name])):
            text = json.dumps(piece.tolist())[1:-1].replace("NaN", '"NaN"').replace("Infinity", '"Infinity"')
            write(", " * bool(index) + text.replace('-"', '"-'))
        write("]")
    write("}, " + json.dumps({"expect": verdict, **sanitizer.as_json(result)}).removeprefix("{") + "\n")
    sys.stdout.flush()


def _print(kernel: Kernel, result: LaunchResult, args: Mapping[str, Data], verdict: str | None) -> None:
    click.echo(
        f"ran {kernel.name} on {result.device} ({result.device_name}): "
        f"grid {spelt(result.grid)}, block {spelt(result.block)}, {result.seconds * 1000:,.3f} ms"
    )
    for param in kernel.params:
        if param.is_written:
            click.echo(f"{printable(param.name)} = {_abridged(args[param.name].ravel())}")
    if verdict == "skipped":
        reason = "of what the sanitizer found" if result.findings else "--set changed the sample data"
        click.echo(f"expect: skipped, because {reason}")
    elif verdict:
        total = count(sum(len(sample.values) for sample in kernel._header.expects.values()), "value")
        click.echo(f"expect: {console.paint(verdict, 'good' if verdict == 'passed' else 'error')} ({total})")
    sanitizer.print_summary(result)


def _abridged(values: Data) -> str:
    from warpforth.harness.samples import shortest

    def listed(part: Data) -> str:
        return " ".join(map(repr, shortest(part)))

    if len(values) <= _MOST_VALUES_SHOWN:
        return listed(values)
    first, last = values[:_VALUES_AT_EACH_END], values[-_VALUES_AT_EACH_END:]
    return f"{listed(first)} ... {listed(last)}  ({len(values):,} values: --json or --save gives all)"
