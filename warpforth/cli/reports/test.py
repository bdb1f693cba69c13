"""Prints the outcomes of `warpforth test`: as text while the kernels run, and as JSON at the end."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import click

from warpforth.cli import console, files
from warpforth.cli.console import Status
from warpforth.cli.reports.sanitizer import finding_json
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import CompileError, KernelFault, WarpForthError
from warpforth.harness.elements import json_value
from warpforth.harness.results import RunResult, Verdict
from warpforth.harness.samples import Mismatch
from warpforth.runtime.devices.base import Device
from warpforth.text import printable

_MOST_DIFFERENCES = 100  # of one mismatch
_NOTHING_RAN = "nothing ran: give a kernel `\\! input` and `\\! expect` lines"
_FAULT_FIELDS = ("code", "message", "file", "line", "column", "block", "thread", "array", "index", "field")

_Json = dict[str, Any]


@dataclass(kw_only=True)
class _Result:
    """One entry of the JSON's `results`."""

    file: str
    name: str | None
    status: Verdict
    seconds: float = 0.0
    reason: str | None = None
    diagnostics: list[_Json] = field(default_factory=list)
    findings: list[_Json] = field(default_factory=list)
    fault: _Json | None = None
    mismatches: list[_Json] = field(default_factory=list)


class Report:
    """Prints each kernel's outcome as it comes, and keeps the results for the summary and the JSON."""

    def __init__(self) -> None:
        self.device: Device | None = None
        self.status = Status.OK
        self._results: list[_Result] = []
        self._error: str | None = None  # of the command as a whole
        self._path = ""
        self._shown: set[Diagnostic] = set()  # for this file
        self._diagnostics: list[Diagnostic] = []  # of this kernel

    def start_file(self, path: str) -> None:
        self._path = path
        self._shown.clear()

    def warn(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Prints a kernel's warnings and errors. Those of the shared part are printed only with the first kernel."""
        self._diagnostics += diagnostics
        new = [each for each in self._diagnostics if each not in self._shown]
        self._shown.update(new)
        console.show_warnings(dict.fromkeys(new), err=False)

    def skip(self, name: str | None, reason: str) -> None:
        self._results.append(_Result(file=files.display_name(self._path), name=name, status="skipped", reason=reason))

    def add(
        self, name: str | None, outcome: RunResult | WarpForthError, seconds: float, *, is_one_of_several: bool = False
    ) -> None:
        """Reports a kernel's last run, or the error that stopped its test."""
        result = _Result(file=files.display_name(self._path), name=name, status="passed", seconds=seconds)
        status = self._add_run(result, outcome) if isinstance(outcome, RunResult) else self._add_error(result, outcome)
        diagnostics, self._diagnostics = dict.fromkeys(self._diagnostics), []
        result.diagnostics = list(map(console.diagnostic_json, diagnostics))
        if status:
            errors = (each.message for each in diagnostics if each.severity == "error")
            result.status, result.reason = "failed", result.reason or next(errors, None)
        self._results.append(result)
        self.status = max(self.status, status)
        label = console.paint("FAIL", "error") if status else console.paint("ok  ", "good")
        click.echo(f"{label} {printable(f'{self._path}: {name}' if name and is_one_of_several else self._path)}")

    def _add_run(self, result: _Result, run: RunResult) -> Status:
        console.show_diagnostics(run.problems, err=False)
        self._diagnostics += run.problems
        result.findings = list(map(finding_json, run.launch.findings))
        result.mismatches = list(map(_mismatch, run.expect.mismatches)) if run.expect else []
        return Status.OK if run.is_ok else Status.PROGRAM_ERROR

    def _add_error(self, result: _Result, error: WarpForthError) -> Status:
        if isinstance(error, CompileError):
            self.warn(error.diagnostics)
            return Status.PROGRAM_ERROR
        if isinstance(error, KernelFault):
            self._diagnostics += filter(None, [error.diagnostic])
            result.fault = {name: getattr(error, name) for name in _FAULT_FIELDS}
            result.fault["trace"] = list(map(asdict, error.trace))
        result.reason = error.message if isinstance(error, KernelFault) else str(error)
        return console.report_error(error, err=False)

    def summarise(self) -> None:
        tally = Counter(each.reason or "" if each.status == "skipped" else each.status for each in self._results)
        summary = ", ".join(f"{number:,} {what}" for what, number in sorted(tally.items()))
        click.echo(f"{summary}, on {self.device}")
        if not tally["passed"] and not tally["failed"]:
            click.echo(_NOTHING_RAN, err=True)
            self.status, self._error = Status.PROGRAM_ERROR, _NOTHING_RAN

    def abandon(self, error: WarpForthError) -> None:
        """Reports an error that is no one file's, such as a missing device."""
        self.status, self._error = console.report_error(error), str(error)

    def print_json(self) -> None:
        tally = Counter(each.status for each in self._results)
        document = {
            "device": self.device and self.device.label,
            "device_name": self.device and self.device.name,
            **{status: tally[status] for status in ("passed", "failed", "skipped")},
            "error": self._error,
            "results": list(map(vars, self._results)),
        }
        click.echo(json.dumps(document, allow_nan=False))


def _mismatch(mismatch: Mismatch) -> _Json:
    differences = [
        {
            "index": each.element,
            "field": each.field,
            "expected": json_value(each.expected),
            "actual": json_value(each.actual),
        }
        for each in itertools.islice(mismatch.differences(), _MOST_DIFFERENCES)
    ]
    return {"array": mismatch.name, "wrong": len(mismatch.wrong), "differences": differences}
