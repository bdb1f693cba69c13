"""Runs each section in turn, or those named, and prints the ratios beside their targets.

NAMES are of sections and of workloads. The status is 1 if a target is missed, a result is wrong or a peer is missing.
"""

import importlib
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.harness import Settings, Unavailable
from benchmarks.results import Table
from benchmarks.sections import SECTIONS, instruction_sets, run_section
from benchmarks.workloads import WORKLOADS, WrongResult

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_EPILOG = f"Sections: {', '.join(SECTIONS)}.\n\nWorkloads: {', '.join(WORKLOADS)}."


def _in_a_folder(_context: click.Context, _param: click.Parameter, path: Path | None) -> Path | None:
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


@click.command(help=__doc__, epilog=_EPILOG)
@click.argument("names", nargs=-1, type=click.Choice([*SECTIONS, *WORKLOADS]), metavar="[NAMES]...")
@click.option("--rounds", type=click.IntRange(1), default=15, show_default=True, help="Of which the median counts.")
@click.option("--small", is_flag=True, help="Use tiny problems, to check that the benchmarks work.")
@click.option("--model", "models", multiple=True, help="For the section llm, as for generate.py. It can repeat.")
@click.option("--op", "ops", multiple=True, help="An op for pytorch, shapes or variants, or a family for ops.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="From which shapes are drawn.")
@click.option("--simd", type=click.Choice(instruction_sets()), help="Run only with these instructions, not with each.")
@click.option("--json", "json_path", type=_FILE, callback=_in_a_folder, help="Write the results here.")
@click.option("--chart", "chart_path", type=_FILE, callback=_in_a_folder, help="Draw the ratios here, as SVG.")
def main(
    names: tuple[str, ...],
    rounds: int,
    small: bool,
    models: tuple[str, ...],
    ops: tuple[str, ...],
    seed: int,
    simd: str | None,
    json_path: Path | None,
    chart_path: Path | None,
) -> None:
    try:
        chart = importlib.import_module("benchmarks.chart") if chart_path else None
    except ImportError as error:
        raise click.ClickException(f"the chart needs {error.name}: run `pip install '.[bench]'`") from None
    workloads = [name for name in WORKLOADS if name in names]
    implied = [name for name, section in SECTIONS.items() if section.has_workloads or not workloads]
    settings = Settings(workloads or list(WORKLOADS), rounds, small, models, ops, seed)
    results: dict[str, list[Table]] = {}
    failures: list[str] = []
    for section in [name for name in SECTIONS if name in names] or implied:
        print(f"## {section}\n", flush=True)
        for each in ([simd] if simd else instruction_sets()) if SECTIONS[section].has_each_simd else [""]:
            label = f"{section}, {each}" if each else section
            # In a new process, so that one section's threads, memory and libraries do not weigh on the next.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                try:
                    tables = pool.submit(run_section, section, settings._replace(simd=each)).result()
                except (Unavailable, WrongResult) as error:
                    failures.append(f"{label}: {error}")
                else:
                    results.setdefault(section, []).extend(tables)
                    failures += (f"{label}: {miss}" for table in tables for miss in table.misses())
    if json_path:
        sections = {name: [table.to_json() for table in tables] for name, tables in results.items()}
        json_path.write_text(json.dumps({"sections": sections, "failures": failures}, indent=2) + "\n", "utf-8")
    if chart:
        if charted := [table for tables in results.values() for table in tables if table.charted]:
            chart.draw(charted, chart_path)
        else:
            failures.append("chart: none of these results has a ratio to draw")
    print("\n".join(f"FAILED {failure}" for failure in failures) or "Every target that could be measured was met.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
