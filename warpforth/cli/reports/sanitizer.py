"""What `--sanitize` prints."""

from dataclasses import asdict, fields
from typing import Any

import click

from warpforth.cli import console
from warpforth.runtime.findings import ArrayCounts, Counts, SiteCounts
from warpforth.runtime.results import LaunchResult
from warpforth.text import count, printable

option = click.option(
    "--sanitize", is_flag=True, help="Look for races and uninitialised reads, and count accesses. It runs on the CPU."
)
_MOST_SITES = 12


def as_json(result: LaunchResult) -> dict[str, Any]:
    if (counts := result.counts) is None:
        return {}

    def plain(record: Any, *left_out: str) -> dict[str, Any]:
        return {each.name: getattr(record, each.name) for each in fields(record) if each.name not in left_out}

    findings = [plain(each, "diagnostic") | {"other": each.other and asdict(each.other)} for each in result.findings]
    arrays = {name: plain(each, "writes") | {"writes": _histogram(each)} for name, each in counts.arrays.items()}
    return {
        "findings": findings,
        "counts": plain(counts) | {"arrays": arrays, "sites": list(map(asdict, counts.sites))},
    }


def print_summary(result: LaunchResult) -> None:
    if (counts := result.counts) is None:
        return
    click.echo()
    _print_arrays(counts)
    _print_sites(counts)
    verdict = (
        console.paint(count(len(result.findings), "finding"), "error")
        if result.findings
        else console.paint("clean", "good")
    )
    click.echo(f"sanitizer: {verdict}, with {count(counts.barriers, 'barrier')} passed")


def _histogram(array: ArrayCounts) -> dict[str, int] | None:
    """How many elements were written never, once, and more often."""
    if array.writes is None:
        return None
    once, more = int((array.writes == 1).sum()), int((array.writes > 1).sum())
    return {"never": array.writes.size - once - more, "once": once, "more than once": more}


def _print_arrays(counts: Counts) -> None:
    rows = [["array", "space", "loads", "stores", "atomics", "bytes read", "bytes written", "elements written"]]
    for name, array in counts.arrays.items():
        numbers = (array.loads, array.stores, array.atomics, array.bytes_read, array.bytes_written)
        written = ", ".join(f"{number:,} {how}" for how, number in (_histogram(array) or {}).items() if number)
        rows.append([printable(name), array.space, *(f"{number:,}" for number in numbers), written])
    if counts.arrays:
        console.print_table(rows, "<<>>>>><")
        click.echo()


def _print_sites(counts: Counts) -> None:
    """Those that waste the most, in the order of the source."""
    worst = sorted(counts.sites, key=lambda site: (site.fewest_transactions - site.transactions, -site.transactions))
    rows = [["place", "word", "array", "requests", "on a GPU, each takes"]]
    for site in sorted(worst[:_MOST_SITES], key=lambda site: (site.line, site.column)):
        arrays = printable("|".join(site.arrays))[:40]
        rows.append(
            [f"{site.line}:{site.column}", printable(site.word)[:40], arrays, f"{site.requests:,}", _cost(site)]
        )
    if counts.sites:
        console.print_table(rows, "<<<><")
        click.echo(f"... and {len(worst) - _MOST_SITES:,} that waste no more\n" if len(worst) > _MOST_SITES else "")


def _cost(site: SiteCounts) -> str:
    each = f"{site.transactions / site.requests:.3g}"
    if site.space == "global":
        return f"{each} sector{'s' * (each != '1')}: {site.efficiency:.0%} coalesced"
    conflicts = f"{1 / site.efficiency:.3g}-way bank conflicts" if site.bank_conflicts else "no bank conflicts"
    return f"{each} pass{'es' * (each != '1')}: {conflicts}"
