"""Prints the measurements of `warpforth bench`."""

import json
from collections.abc import Sequence

import click

from warpforth.cli import console
from warpforth.harness.sweep import Measurement
from warpforth.harness.timing import duration
from warpforth.text import dimensions, printable


def print_json(device: str, device_name: str, measurements: Sequence[Measurement]) -> None:
    results = [
        {
            "defines": each.defines,
            "grid": each.grid,
            "block": each.block,
            "seconds": each.seconds,
            "expect": each.expect,
            "outputs": each.comparison and each.comparison.verdict,
            "outputs_reason": each.comparison and each.comparison.reason,
            "error": each.error,
            "median": each.median,
            "spread": each.spread,
        }
        for each in measurements
    ]
    click.echo(json.dumps({"device": device, "device_name": device_name, "results": results}))


def print_table(measurements: Sequence[Measurement]) -> None:
    medians = [each.median for each in measurements if each.median and not each.is_wrong]
    fastest = min(medians) if medians and len(measurements) > 1 else None
    table = [[*map(printable, measurements[0].defines), "grid", "block", "median", "spread", "runs", ""]]
    for each in measurements:
        cells = list(map(printable, each.defines.values()))
        if each.seconds and each.median is not None and each.grid and each.block:
            spread = "-" if each.spread is None or not each.median else f"±{each.spread / each.median / 2:.1%}"
            cells += [
                dimensions(each.grid),
                dimensions(each.block),
                duration(each.median),
                spread,
                f"{len(each.seconds):,}",
            ]
            cells.append(_remark(each, _relative_time(each.median, fastest)))
        else:
            cells += ["-"] * 5 + [each.error or ""]
        table.append(cells)
    console.print_table(table, ">" * (len(table[0]) - 1) + "<")


def _relative_time(median: float, fastest: float | None) -> str:
    if fastest is None:
        return ""
    return "fastest" if median == fastest else f"{median / fastest:.2f}x the time"


def _remark(measurement: Measurement, relative_time: str) -> str:
    comparison = measurement.comparison
    if measurement.expect == "failed":
        return "expect failed"
    if comparison is None or comparison.verdict == "same":
        return relative_time
    if comparison.verdict == "different":
        return f"unlike the default configuration: {comparison.reason}"
    return "; ".join(filter(None, [relative_time, f"outputs not compared: {comparison.reason}"]))
