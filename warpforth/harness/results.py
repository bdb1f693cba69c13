"""The judged result of one run, from which every report is made: text, `--json`, and the language server's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data
from warpforth.harness.samples import Difference, Mismatch
from warpforth.runtime.findings import ArrayCounts
from warpforth.runtime.results import LaunchResult

EMPTY_GRID = "the grid is empty, so no thread ran. Does a scalar lack its `input`?"

Verdict = Literal["passed", "failed", "skipped"]


class Output(NamedTuple):
    """An array param, as the launch left it."""

    name: str
    dtype: DType
    is_written: bool
    values: Data


@dataclass(frozen=True, kw_only=True)
class Expectation:
    """The comparison of a run's arrays with the header's `expect` lines."""

    listed: int  # how many values those lines have
    mismatches: Sequence[Mismatch] = ()
    why_skipped: str | None = None  # completes "skipped, because"

    @property
    def verdict(self) -> Verdict:
        return "skipped" if self.why_skipped else "failed" if self.mismatches else "passed"

    def differences(self) -> Iterator[Difference]:
        for each in self.mismatches:
            yield from each.differences()


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """What one launch of a workload showed. A launch that faults raises `KernelFault` instead, unless sanitized."""

    kernel: str
    launch: LaunchResult
    outputs: Sequence[Output]
    expect: Expectation | None  # None if the header has no `expect`
    problems: Sequence[Diagnostic]  # the sanitizer's findings, or else the mismatches

    @property
    def is_ok(self) -> bool:
        return not self.problems

    @property
    def verdict(self) -> Verdict | None:
        return self.expect.verdict if self.expect else None

    @property
    def why_nothing_ran(self) -> str | None:
        return None if all(self.launch.grid) else EMPTY_GRID

    def require_threads(self) -> None:
        """Raises `ArgumentError` if no thread ran, since such a launch tests and times nothing."""
        if self.why_nothing_ran:
            raise ArgumentError(self.why_nothing_ran)


class WriteHistogram(NamedTuple):
    """How many of an array's elements were written never, once, and more often."""

    never: int
    once: int
    more_than_once: int


def write_histogram(array: ArrayCounts) -> WriteHistogram | None:
    """None if the sanitizer did not count this array's writes. In records it counts each number, and no padding."""
    return None if array.writes is None else _histogram(array.writes)


def field_histograms(array: ArrayCounts) -> dict[str, WriteHistogram]:
    """The histogram of each field, if the array is of records and its writes were counted."""
    writes = array.writes
    return {} if writes is None else {name: _histogram(writes[name]) for name in writes.dtype.names or ()}


def _histogram(writes: Data) -> WriteHistogram:
    if names := writes.dtype.names:
        return WriteHistogram(*map(sum, zip(*(_histogram(writes[name]) for name in names), strict=True)))
    once, more = int((writes == 1).sum()), int((writes > 1).sum())
    return WriteHistogram(writes.size - once - more, once, more)
