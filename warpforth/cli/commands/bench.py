"""`warpforth bench`: times a kernel in each configuration of a sweep."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.frontend.program.checker import analyse
from warpforth.frontend.program.includes import Search
from warpforth.limits import Dim3
from warpforth.text import printable


@click.command()
@click.argument("file")
@options.kernel
@options.device
@options.grid
@options.block
@options.sets
@options.sweeps
@options.include_path
@click.option("--runs", type=click.IntRange(1), help="Timed launches. [default: about a second's worth, 5 to 1,000]")
@click.option(
    "--no-bounds-check", is_flag=True, help="On the CPU, time it without the checks, once it has passed them."
)
@options.no_fma
@options.timeout
@options.as_json
def bench(
    file: str,
    kernel: str | None,
    device: str | None,
    grid: Dim3 | None,
    block: Dim3 | None,
    sets: Sequence[str],
    defines: Mapping[str, str],
    search: Search,
    runs: int | None,
    no_bounds_check: bool,
    no_fma: bool,
    timeout: float | None,
    as_json: bool,
) -> Status:
    """Time a kernel on its sample data, without compiling or copying. With -D, time every combination.

    Each must give the outputs of the default configuration.
    """
    from warpforth.cli.data.set_option import SetOption
    from warpforth.cli.reports import bench as report
    from warpforth.harness import kernel_output
    from warpforth.harness.progress import Progress
    from warpforth.harness.sample_files import SampleFiles
    from warpforth.harness.sweep import Sweep, configurations
    from warpforth.harness.workload import LaunchOptions, Workload

    text, name = files.read_text(file), files.display_name(file)
    launch = LaunchOptions(grid=grid, block=block, device=device, bounds_check=not no_bounds_check, timeout=timeout)
    chosen = launch.choose_device()
    swept = configurations({key: [value.strip() for value in values.split(",")] for key, values in defines.items()})
    overrides, sample_files = list(map(SetOption, sets)), SampleFiles()

    def make_workload(configuration: Mapping[str, str]) -> Workload:
        analysis = analyse(text, name, configuration, search.read, kernel=kernel)
        return Workload.prepare(analysis, overrides, fma=not no_fma, files=sample_files)

    sweep = Sweep(make_workload, launch, runs=runs, faults_are_fatal=not chosen.survives_faults)
    progress = Progress(sys.stderr if len(swept) > 1 and sys.stderr.isatty() else None, "timing", len(swept))
    with progress, kernel_output.to_standard_error() if as_json else nullcontext():
        measurements = sweep.measure(swept, lambda first: console.show_warnings(first.diagnostics), progress)
    if as_json:
        report.print_json(chosen.label, chosen.name, measurements)
    else:
        which = "" if kernel is None else f": {printable(kernel)}"
        click.echo(f"{printable(name)}{which} on {chosen.label} ({chosen.name})")
        report.print_table(measurements)
    return Status.PROGRAM_ERROR if any(each.has_failed for each in measurements) else Status.OK
