"""`warpforth bench`."""

import itertools
import json
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass

import click

from warpforth import limits
from warpforth.cli import console, files, options, trial
from warpforth.cli.console import Status
from warpforth.diagnostics.source_files import decode
from warpforth.errors import ArgumentError, CompileError, KernelFault
from warpforth.frontend.program.checker import analyse
from warpforth.limits import Dim3
from warpforth.runtime.launch.geometry import spelt
from warpforth.runtime.results import LaunchResult
from warpforth.text import printable

_WARM_UP_SECONDS = 0.1
_TIMING_SECONDS = 1.0
_FEWEST_RUNS, _MOST_RUNS = 5, 1000


@dataclass
class _Row:
    defines: dict[str, str]
    grid: Dim3 | None = None
    block: Dim3 | None = None
    seconds: list[float] | None = None
    expect: str | None = None
    outputs: str | None = None  # beside the default configuration's
    outputs_reason: str | None = None
    error: str | None = None

    @property
    def is_wrong(self) -> bool:
        return self.expect == "failed" or self.outputs == "different"

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds else None

    @property
    def spread(self) -> float | None:
        """The width of the middle half of the times."""
        if not self.seconds or len(self.seconds) < 2:
            return None
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return high - low


@click.command()
@click.argument("file")
@options.device
@options.grid
@options.block
@options.settings
@options.sweeps
@click.option("--runs", type=click.IntRange(1), help="Timed launches. [default: about a second's worth, 5 to 1,000]")
@click.option(
    "--no-bounds-check", is_flag=True, help="On the CPU, time it without the checks, once it has passed them."
)
@options.no_fma
@options.timeout
@options.as_json
def bench(
    file: str,
    device: str | None,
    grid: Dim3 | None,
    block: Dim3 | None,
    settings: Sequence[str],
    defines: Mapping[str, str],
    runs: int | None,
    no_bounds_check: bool,
    no_fma: bool,
    timeout: float | None,
    as_json: bool,
) -> Status:
    """Time a kernel on its sample data, without compiling or copying. With -D, time every combination.

    Each must give the outputs of the default configuration.
    """
    from warpforth.cli.baseline import Baseline, Geometry
    from warpforth.runtime import devices, samples
    from warpforth.runtime.devices.cpu import workers

    text, gpu = decode(files.read_bytes(file)), devices.choose(device)
    label, name = (gpu.label, gpu.name) if gpu else ("cpu", workers.processor_name())
    choices = [[(key, value.strip()) for value in values.split(",")] for key, values in defines.items()]
    if math.prod(map(len, choices)) > limits.SWEEP:
        product = " x ".join(f"{len(values):,}" for values in choices)
        raise ArgumentError(f"the sweep has {product} combinations, and the most is {limits.SWEEP:,}")
    rows = [_Row(dict(combination)) for combination in itertools.product(*choices)]
    statuses, given = [], list(map(trial.Setting, settings))

    def prepare(overrides: Mapping[str, str]) -> trial.Trial:
        made = trial.prepare(analyse(text, files.display_name(file), overrides), given, fma=not no_fma)
        # A file's array serves every variant.
        made.args.update({param.name: made.args[param.name].copy() for param in made.kernel.params if param.is_written})
        return made

    def launch(made: trial.Trial, geometry: Geometry, bounds_check: bool = True) -> LaunchResult:
        result = made.kernel.launch(made.args, *geometry, label, bounds_check=bounds_check, timeout=timeout)
        if not all(result.grid):
            raise ArgumentError("the grid is empty, so there is nothing to time. Does a scalar lack its `input`?")
        return result

    baseline = Baseline(prepare, launch, (grid, block), survives_faults=gpu is None)

    def measure(row: _Row) -> None:
        analysis, kernel, args = made = prepare(row.defines)
        console.show(console.without_hints(kernel.diagnostics) if row is rows[0] else [])
        before = {param.name: args[param.name].copy() for param in kernel.params if param.is_written}

        def launch_again() -> LaunchResult:
            for key, values in before.items():  # a kernel that works in place must see the same data each time
                args[key][...] = values
            return launch(made, (grid, block), bounds_check=not no_bounds_check)

        first = launch(made, (grid, block))
        if analysis.header.expects and not settings:
            row.expect = "failed" if any(samples.mismatches(analysis.header, args)) else "passed"
        row.outputs, row.outputs_reason = baseline.compare(row.defines, made)
        row.grid, row.block, row.seconds = first.grid, first.block, _times(launch_again, runs)

    with console.output_as_errors() if as_json else nullcontext():
        for row in rows:
            try:
                measure(row)
                statuses.append(Status.PROGRAM if row.is_wrong else Status.FINE)
            except (ArgumentError, CompileError, KernelFault) as error:
                row.error = str(error).partition("\n")[0]
                # In a sweep, a combination that cannot be compiled or launched is a result like any other.
                is_final = len(rows) == 1 or (gpu and isinstance(error, KernelFault))
                if is_final or (row is rows[-1] and not any(each.seconds for each in rows)):
                    raise
                statuses.append(Status.PROGRAM if isinstance(error, KernelFault) else Status.FINE)
    if as_json:
        results = [asdict(row) | {"median": row.median, "spread": row.spread} for row in rows]
        click.echo(json.dumps({"device": label, "device_name": name, "results": results}))
    else:
        click.echo(f"{printable(files.display_name(file))} on {label} ({name})")
        _print(rows)
    return max(statuses)


def _times(launch: Callable[[], LaunchResult], runs: int | None) -> list[float]:
    launch()  # which may compile
    warm_at = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < warm_at:
        launch()
    seconds, end = list[float](), time.perf_counter() + _TIMING_SECONDS
    while len(seconds) < (runs or (_MOST_RUNS if time.perf_counter() < end else _FEWEST_RUNS)):
        seconds.append(launch().seconds)
    return seconds


def _print(rows: Sequence[_Row]) -> None:
    best = min((row.median for row in rows if row.median and not row.is_wrong), default=None)
    table = [[*map(printable, rows[0].defines), "grid", "block", "median", "spread", "runs", ""]]
    for row in rows:
        cells = list(map(printable, row.defines.values()))
        if row.seconds and row.median is not None and row.grid and row.block:
            spread = "-" if row.spread is None or not row.median else f"±{row.spread / row.median / 2:.1%}"
            note = "fastest" if row.median == best else f"{row.median / best:.2f}x the time" if best else ""
            note = _remark(row, note * (len(rows) > 1))
            cells += [spelt(row.grid), spelt(row.block), _duration(row.median), spread, f"{len(row.seconds):,}", note]
        else:
            cells += ["-"] * 5 + [row.error or ""]
        table.append(cells)
    console.print_table(table, ">" * (len(table[0]) - 1) + "<")


def _remark(row: _Row, speed: str) -> str:
    if row.expect == "failed":
        return "expect failed"
    if row.outputs == "different":
        return f"unlike the default configuration: {row.outputs_reason}"
    return "; ".join(filter(None, [speed, row.outputs_reason and f"outputs not compared: {row.outputs_reason}"]))


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.2f} {unit}"
