"""What the sanitizer found and counted, as a worker reports it."""

import re
from dataclasses import asdict

from warpforth.cli import sanitizing
from warpforth.diagnostics.source import Place
from warpforth.runtime.results import LaunchResult
from warpforth_lsp.workers import Message


def report(launch: LaunchResult) -> Message:
    """That of `run --json`, in the protocol's spelling. Each finding and site lacks only its range."""
    assert launch.counts
    plain = sanitizing.as_json(launch)
    counts = plain["counts"]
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
    return {"findings": plain["findings"], "counts": _camel_case(counts) | {"arrays": arrays, "sites": sites}}


def _camel_case(fields: Message) -> Message:
    return {re.sub("[_ ](.)", lambda match: match[1].upper(), name): value for name, value in fields.items()}
