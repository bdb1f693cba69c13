"""Prints the sanitizer's counts and verdict, for `run --sanitize`."""

from dataclasses import asdict, fields
from pathlib import PurePath
from typing import Any

import click

from warpforth.cli import console
from warpforth.harness.results import WriteHistogram, field_histograms, write_histogram
from warpforth.runtime.findings import ArrayCounts, Counts, Finding, SiteCounts
from warpforth.runtime.results import LaunchResult
from warpforth.text import count, printable

_MOST_SITES = 12


def json_fields(launch: LaunchResult) -> dict[str, Any]:
    """The fields `findings` and `counts` of `--json`, or no fields if the launch did not use the sanitizer."""
    if (counts := launch.counts) is None:
        return {}
    findings = list(map(finding_json, launch.findings))
    arrays = {name: _array_json(each) for name, each in counts.arrays.items()}
    sites = [
        asdict(each) | {"efficiency": each.efficiency, "bank_conflicts": each.bank_conflicts} for each in counts.sites
    ]
    return {"findings": findings, "counts": _fields(counts) | {"arrays": arrays, "sites": sites}}


def finding_json(finding: Finding) -> dict[str, Any]:
    nested = {"trace": list(map(asdict, finding.trace)), "other": finding.other and asdict(finding.other)}
    return _fields(finding, "diagnostic") | nested


def _fields(record: Any, *left_out: str) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record) if each.name not in left_out}


def _array_json(array: ArrayCounts) -> dict[str, Any]:
    writes, by_field = write_histogram(array), {name: _labelled(each) for name, each in field_histograms(array).items()}
    return _fields(array) | {"writes": writes and _labelled(writes)} | ({"field_writes": by_field} if by_field else {})


def _labelled(writes: WriteHistogram) -> dict[str, int]:
    return {"never": writes.never, "once": writes.once, "more than once": writes.more_than_once}


def _written(writes: WriteHistogram | None) -> str:
    return ", ".join(f"{number:,} {how}" for how, number in _labelled(writes).items() if number) if writes else ""


def print_summary(launch: LaunchResult) -> None:
    """Prints nothing if the launch did not use the sanitizer."""
    if (counts := launch.counts) is None:
        return
    click.echo()
    _print_arrays(counts)
    _print_sites(counts)
    verdict = (
        console.paint(count(len(launch.findings), "finding"), "error")
        if launch.findings
        else console.paint("clean", "good")
    )
    click.echo(f"sanitizer: {verdict}, with {count(counts.barriers, 'barrier')} passed")


def _print_arrays(counts: Counts) -> None:
    rows = [["array", "space", "loads", "stores", "atomics", "bytes read", "bytes written", "elements written"]]
    for name, array in counts.arrays.items():
        numbers = (array.loads, array.stores, array.atomics, array.bytes_read, array.bytes_written)
        by_field = field_histograms(array)
        written = "" if by_field else _written(write_histogram(array))
        rows.append([printable(name), array.space, *(f"{number:,}" for number in numbers), written])
        rows += ([f"  .{printable(field)}", *[""] * 6, _written(writes)] for field, writes in by_field.items())
    if counts.arrays:
        console.print_table(rows, "<<>>>>><")
        click.echo()


def _print_sites(counts: Counts) -> None:
    """Prints the accesses that waste the most memory transactions, in the order of the source."""
    worst = sorted(counts.sites, key=lambda site: (site.fewest_transactions - site.transactions, -site.transactions))
    rows = [["place", "word", "array", "requests", "on a GPU, each takes"]]
    for site in sorted(worst[:_MOST_SITES], key=lambda site: (site.line, site.column)):
        access, place, word = site.trace[0], f"{site.line}:{site.column}", printable(site.word)[:40]
        if access.file != site.file:
            word += f": {printable(access.word)[:40]} at {printable(PurePath(access.file).name)}"
            word += f":{access.line}:{access.column}"
        rows.append([place, word, printable("|".join(site.arrays))[:40], f"{site.requests:,}", _cost(site)])
    if counts.sites:
        console.print_table(rows, "<<<><")
        click.echo(f"... and {len(worst) - _MOST_SITES:,} that waste no more\n" if len(worst) > _MOST_SITES else "")


def _cost(site: SiteCounts) -> str:
    per_request = f"{site.transactions / site.requests:.3g}"
    if site.space == "global":
        return f"{per_request} sector{'' if per_request == '1' else 's'}: {site.efficiency:.0%} coalesced"
    conflicts = f"{1 / site.efficiency:.3g}-way bank conflicts" if site.bank_conflicts else "no bank conflicts"
    return f"{per_request} pass{'' if per_request == '1' else 'es'}: {conflicts}"
