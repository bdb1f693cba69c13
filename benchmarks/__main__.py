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
from benchmarks.sections import SECTIONS, run_section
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
@click.option("--json", "json_path", type=_FILE, callback=_in_a_folder, help="Write the results here.")
@click.option("--chart", "chart_path", type=_FILE, callback=_in_a_folder, help="Draw the ratios here, as SVG.")
def main(
    names: tuple[str, ...],
    rounds: int,
    small: bool,
    models: tuple[str, ...],
    json_path: Path | None,
    chart_path: Path | None,
) -> None:
    try:
        chart = importlib.import_module("benchmarks.chart") if chart_path else None
    except ImportError as error:
        raise click.ClickException(f"the chart needs {error.name}: run `pip install '.[bench]'`") from None
    workloads = [name for name in WORKLOADS if name in names]
    implied = [name for name, has_workloads in SECTIONS.items() if has_workloads or not workloads]
    settings = Settings(workloads or list(WORKLOADS), rounds, small, models)
    results: dict[str, list[Table]] = {}
    failures: list[str] = []
    for section in [name for name in SECTIONS if name in names] or implied:
        print(f"## {section}\n", flush=True)
        # In a new process, so that one section's threads, memory and libraries do not weigh on the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                results[section] = pool.submit(run_section, section, settings).result()
            except (Unavailable, WrongResult) as error:
                failures.append(f"{section}: {error}")
            else:
                failures += (f"{section}: {miss}" for table in results[section] for miss in table.misses())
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
