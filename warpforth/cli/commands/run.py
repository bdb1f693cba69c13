"""`warpforth run`: launches a kernel once, and prints its results."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.frontend.program.includes import Search
from warpforth.limits import Dim3


@click.command()
@click.argument("file")
@options.kernel
@options.device
@options.grid
@options.block
@options.sets
@click.option(
    "--save",
    "saves",
    multiple=True,
    metavar="NAME=FILE",
    help="Write an array after the run, as .npy, .csv, .bin, or a picture such as .png.",
)
@options.defines
@options.include_path
@options.no_fma
@options.timeout
@options.schedule_seed
@click.option(
    "--sanitize", is_flag=True, help="Look for races and uninitialised reads, and count accesses. It runs on the CPU."
)
@click.option("--hex", "in_hex", is_flag=True, help="Print integers in hex.")
@options.as_json
def run(
    file: str,
    kernel: str | None,
    device: str | None,
    grid: Dim3 | None,
    block: Dim3 | None,
    sets: Sequence[str],
    saves: Sequence[str],
    defines: Mapping[str, str],
    search: Search,
    no_fma: bool,
    timeout: float | None,
    schedule_seed: int | None,
    sanitize: bool,
    in_hex: bool,
    as_json: bool,
) -> Status:
    """Run a kernel on its sample data, print what it writes, and compare that with `expect`. FILE may be `-`."""
    from warpforth.cli.data import save_option
    from warpforth.cli.data.set_option import SetOption
    from warpforth.cli.reports import run as report
    from warpforth.harness import kernel_output
    from warpforth.harness.workload import LaunchOptions, Workload

    overrides = list(map(SetOption, sets))
    workload = Workload.prepare(files.analyse_file(file, defines, kernel, search), overrides, fma=not no_fma)
    console.show_warnings(workload.kernel.diagnostics)
    targets = save_option.parse_targets(saves, file, workload, overrides)
    unwritten = frozenset(each.array.name for each in targets if each.makes_expect_file)
    workload = replace(workload, unwritten_expects=unwritten)
    launch = LaunchOptions(
        grid=grid, block=block, device=device, sanitize=sanitize, timeout=timeout, schedule_seed=schedule_seed
    )
    with kernel_output.to_standard_error() if as_json else nullcontext():
        result = workload.run(launch)
    if result.why_nothing_ran:
        click.echo(f"note: {result.why_nothing_ran}", err=True)
    if targets and result.launch.findings:  # as after any fault, since a target may be the only copy of an input
        click.echo("note: nothing is saved, because of what the sanitizer found", err=True)
    else:
        for target in targets:
            save_option.save(target)
    if as_json:
        report.print_json(result, in_hex=in_hex)
    else:
        report.print_text(result, in_hex=in_hex)
    console.show_diagnostics(result.problems)
    return Status.OK if result.is_ok else Status.PROGRAM_ERROR
