"""Converts the harness's result of a run to that of `warpforth.run`."""

import itertools
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.sites import Frame
from warpforth.diagnostics.source import Place
from warpforth.dtypes import DType
from warpforth.harness import results
from warpforth.harness.elements import as_objects, json_value, shortest_numbers
from warpforth.harness.samples import Difference
from warpforth.runtime import findings
from warpforth_lsp import command_types as json_types
from warpforth_lsp.locator import Locator

_MOST_DIFFERENCES = 10
_FEWEST_WRONG_LISTED = 1000
_MOST_PROBLEMS = 1000
_EXACT_IN_JAVASCRIPT = 2**53


def add_run(report: json_types.RunResult, run: results.RunResult, limit: int, locator: Locator) -> None:
    """Fills in what a finished launch showed. Each array is cut to `limit` values, in whole records."""
    launch, outputs = run.launch, run.outputs
    report["ok"] = run.is_ok
    report["deviceName"], report["seconds"] = launch.device_name, launch.seconds
    report["grid"], report["block"] = list(launch.grid), list(launch.block)
    report["outputs"] = {each.name: _first_elements(each, limit) for each in outputs}
    if fields := {each.name: _fields(each.dtype) for each in outputs if each.dtype.is_record}:
        report["fields"] = fields
    report["shapes"] = {each.name: list(each.values.shape) for each in outputs}
    report["dtypes"] = {each.name: each.dtype.name for each in outputs}
    report["written"] = [each.name for each in outputs if each.is_written]
    report["truncated"] = [each.name for each in outputs if each.values.size > len(report["outputs"][each.name])]
    if run.why_nothing_ran:
        report["note"] = run.why_nothing_ran
    if run.expect and not run.expect.why_skipped:
        report["expect"] = _expectation(run.expect, report["outputs"])
    if launch.counts:
        report["findings"] = [_finding(each, locator) for each in launch.findings]
        report["counts"] = _counts(launch.counts, locator)


def add_places(report: json_types.RunResult, problems: Sequence[Diagnostic], locator: Locator) -> None:
    """Says where the problems are: a fault, the findings, the wrong expected values or the source's errors."""
    if shown := problems[:_MOST_PROBLEMS]:
        report["ranges"] = [
            locator.location(each.file, each)["range"] for each in shown if each.file == locator.own_file
        ]
        report["places"] = [mark for each in shown for mark in locator.marks(each)]


def _first_elements(output: results.Output, limit: int) -> list[Any]:
    length = -(-limit // sum(1 for _ in output.dtype.leaves()))
    flat = output.values.ravel()[:length]
    return as_objects(flat, output.dtype, lambda numbers, _: list(map(_value, shortest_numbers(numbers))))


def _fields(record: DType) -> list[json_types.Field]:
    pairs = zip(record.leaves(), _paths(record), strict=True)
    return [{"name": leaf.path, "dtype": leaf.dtype.name, "path": path} for leaf, path in pairs]


def _paths(dtype: DType) -> list[list[str | int]]:
    """The keys that lead to each number of an element, in the order of memory."""
    return [
        [field.name, *indices, *rest]
        for field in dtype.fields
        for indices in itertools.product(*map(range, field.shape))
        for rest in _paths(field.dtype)
    ] or [[]]


def _value(number: int | float | str) -> json_types.Value:
    """The number itself, or a string if a JSON reader would get the number wrong."""
    return str(number) if isinstance(number, int) and abs(number) > _EXACT_IN_JAVASCRIPT else json_value(number)


def _expectation(expect: results.Expectation, shown: Mapping[str, Sized]) -> json_types.Expectation:
    """`shown` has the elements of each array that the result holds. Past those, only so many wrong ones are listed."""
    elements, fields = dict[str, list[int]](), dict[str, list[str]]()
    for each in expect.mismatches:
        in_sight = int(each.wrong.searchsorted(len(shown[each.name]) * len(each.leaves)))
        listed = each._replace(wrong=each.wrong[: max(in_sight, _FEWEST_WRONG_LISTED)])
        elements.setdefault(each.name, []).extend(listed.elements)
        if paths := listed.fields:
            fields.setdefault(each.name, []).extend(paths)
    expectation: json_types.Expectation = {
        "passed": not expect.mismatches,
        "checked": expect.listed,
        "wrong": sum(len(each.wrong) for each in expect.mismatches),
        "wrongElements": elements,
        "differences": list(map(_difference, itertools.islice(expect.differences(), _MOST_DIFFERENCES))),
    }
    if fields:
        expectation["wrongFields"] = fields
    if reasons := [each.reason for each in expect.mismatches if each.reason]:
        expectation["reasons"] = reasons
    return expectation


def _difference(found: Difference) -> json_types.Difference:
    expected, actual = _value(found.expected), _value(found.actual)
    plain: json_types.Difference = {"name": found.name, "index": found.element, "expected": expected, "actual": actual}
    return {**plain, "field": found.field} if found.field else plain


def _frame(frame: Frame, locator: Locator) -> json_types.Frame:
    location = locator.location(frame.file, Place(frame.line, frame.column, frame.line, frame.column + len(frame.word)))
    return {**location, "file": frame.file, "line": frame.line, "column": frame.column, "word": frame.word}


def _traced(
    access: findings.Finding | findings.OtherAccess | findings.SiteCounts, locator: Locator
) -> json_types.Traced:
    trace = [_frame(each, locator) for each in access.trace]
    return {
        "uri": trace[0]["uri"],
        "range": trace[0]["range"],
        "file": access.file,
        "line": access.line,
        "column": access.column,
        "trace": trace,
    }


def _thread_access(access: findings.Finding | findings.OtherAccess, locator: Locator) -> json_types.ThreadAccess:
    return {**_traced(access, locator), "block": list(access.block), "thread": list(access.thread)}


def _finding(finding: findings.Finding, locator: Locator) -> json_types.Finding:
    return {
        **_thread_access(finding, locator),
        "code": finding.code,
        "message": finding.message,
        "label": finding.diagnostic.label,
        "help": finding.diagnostic.help,
        "array": finding.array,
        "index": finding.index,
        "field": finding.field,
        "count": finding.count,
        "other": _thread_access(finding.other, locator) if finding.other else None,
        "scheduleSeed": finding.schedule_seed,
        "related": locator.marks(finding.diagnostic)[1:],
    }


def _counts(counts: findings.Counts, locator: Locator) -> json_types.Counts:
    return {
        "globalLoads": counts.global_loads,
        "globalStores": counts.global_stores,
        "sharedLoads": counts.shared_loads,
        "sharedStores": counts.shared_stores,
        "atomics": counts.atomics,
        "barriers": counts.barriers,
        "arrays": {name: _array_counts(each) for name, each in counts.arrays.items()},
        "sites": [_site_counts(each, locator) for each in counts.sites],
    }


def _array_counts(array: findings.ArrayCounts) -> json_types.ArrayCounts:
    writes = results.write_histogram(array)
    counts: json_types.ArrayCounts = {
        "space": array.space,
        "loads": array.loads,
        "stores": array.stores,
        "atomics": array.atomics,
        "bytesRead": array.bytes_read,
        "bytesWritten": array.bytes_written,
        "writes": _writes(writes) if writes else None,
    }
    if by_field := results.field_histograms(array):
        counts["fieldWrites"] = {name: _writes(each) for name, each in by_field.items()}
    return counts


def _writes(writes: results.WriteHistogram) -> json_types.Writes:
    return {"never": writes.never, "once": writes.once, "moreThanOnce": writes.more_than_once}


def _site_counts(site: findings.SiteCounts, locator: Locator) -> json_types.SiteCounts:
    return {
        **_traced(site, locator),
        "word": site.word,
        "kind": site.kind,
        "space": site.space,
        "arrays": list(site.arrays),
        "requests": site.requests,
        "accesses": site.accesses,
        "transactions": site.transactions,
        "fewestTransactions": site.fewest_transactions,
        "efficiency": site.efficiency,
        "bankConflicts": site.bank_conflicts,
    }
