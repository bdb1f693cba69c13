"""The sanitizer's findings and counts, as a worker reports them."""

import re
from dataclasses import asdict

from warpforth.diagnostics.source import Place
from warpforth.harness import sanitizer_json
from warpforth.runtime.results import LaunchResult
from warpforth_lsp.worker_pool import Message


def report(launch: LaunchResult) -> Message:
    """The fields of `run --sanitize --json`, with names in camel case. The server adds the ranges afterwards."""
    assert launch.counts
    snake_case = sanitizer_json.findings_and_counts(launch)
    counts = snake_case["counts"]
    arrays = {
        name: _camel_case(each) | {"writes": each["writes"] and _camel_case(each["writes"])}
        for name, each in counts["arrays"].items()
    }
    sites = [
        _camel_case(fields)
        | {"efficiency": site.efficiency, "bankConflicts": site.bank_conflicts}
        | {"place": asdict(Place(site.line, site.column, site.line, site.column + len(site.word)))}
        for fields, site in zip(counts["sites"], launch.counts.sites, strict=True)
    ]
    return {"findings": snake_case["findings"], "counts": _camel_case(counts) | {"arrays": arrays, "sites": sites}}


def _camel_case(fields: Message) -> Message:
    return {re.sub("[_ ](.)", lambda match: match[1].upper(), name): value for name, value in fields.items()}
