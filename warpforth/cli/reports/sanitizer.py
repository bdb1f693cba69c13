"""Prints the sanitizer's counts and verdict, for `run --sanitize`."""

from dataclasses import asdict, fields
from typing import Any

import click

from warpforth.cli import console
from warpforth.harness.count_tables import labelled, tables_of
from warpforth.harness.results import field_histograms, write_histogram
from warpforth.runtime.findings import ArrayCounts, Finding
from warpforth.runtime.results import LaunchResult
from warpforth.text import count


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
    writes, by_field = write_histogram(array), {name: labelled(each) for name, each in field_histograms(array).items()}
    return _fields(array) | {"writes": writes and labelled(writes)} | ({"field_writes": by_field} if by_field else {})


def print_summary(launch: LaunchResult) -> None:
    """Prints nothing if the launch did not use the sanitizer."""
    if (counts := launch.counts) is None:
        return
    click.echo()
    for rows, alignments, note in tables_of(counts):
        console.print_table(rows, alignments)
        click.echo(f"{note}\n" if note else "")
    verdict = (
        console.paint(count(len(launch.findings), "finding"), "error")
        if launch.findings
        else console.paint("clean", "good")
    )
    click.echo(f"sanitizer: {verdict}, with {count(counts.barriers, 'barrier')} passed")
