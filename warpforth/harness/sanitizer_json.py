"""The sanitizer's findings and counts as JSON values, for `run --json` and the language server."""

from dataclasses import asdict, fields
from typing import Any

from warpforth.runtime.findings import ArrayCounts
from warpforth.runtime.results import LaunchResult


def findings_and_counts(launch: LaunchResult) -> dict[str, Any]:
    """The fields `findings` and `counts`, or no fields if the launch did not use the sanitizer."""
    if (counts := launch.counts) is None:
        return {}
    findings = [_fields(each, "diagnostic") | {"other": each.other and asdict(each.other)} for each in launch.findings]
    arrays = {name: _fields(each, "writes") | {"writes": write_histogram(each)} for name, each in counts.arrays.items()}
    return {
        "findings": findings,
        "counts": _fields(counts) | {"arrays": arrays, "sites": list(map(asdict, counts.sites))},
    }


def write_histogram(array: ArrayCounts) -> dict[str, int] | None:
    """How many of an array's elements were written never, once, and more often. None if writes were not counted."""
    if array.writes is None:
        return None
    once, more = int((array.writes == 1).sum()), int((array.writes > 1).sum())
    return {"never": array.writes.size - once - more, "once": once, "more than once": more}


def _fields(record: Any, *left_out: str) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record) if each.name not in left_out}
