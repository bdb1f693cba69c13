"""A kernel with the arguments to run it on, and the outcome of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import ArgumentError
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import inputs, samples
from warpforth.harness.elements import Data
from warpforth.limits import Dim3
from warpforth.runtime.kernel import Kernel, kernel_of
from warpforth.runtime.results import LaunchResult

EMPTY_GRID = "the grid is empty, so no thread ran. Does a scalar lack its `input`?"

Verdict = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    """The options of `Kernel.launch`, with its defaults."""

    grid: Dim3 | None = None
    block: Dim3 | None = None
    device: str | None = None
    sanitize: bool = False
    bounds_check: bool = True
    timeout: float | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What one launch of a workload showed."""

    launch: LaunchResult
    expect: Verdict | None  # None if the header has no `expect`
    mismatches: Sequence[samples.Mismatch]
    problems: Sequence[Diagnostic]  # the sanitizer's findings, or else the mismatches


@dataclass(frozen=True, kw_only=True)
class Workload:
    """A kernel and its arguments. Launches write to `args` in place."""

    analysis: Analysis
    kernel: Kernel
    args: dict[str, Data]
    has_sample_inputs: bool = True  # `expect` applies only to the header's own inputs

    @classmethod
    def from_samples(cls, analysis: Analysis, kernel: Kernel) -> Self:
        """The kernel with a fresh copy of its header's sample data."""
        return cls(analysis=analysis, kernel=kernel, args=samples.arguments(analysis.header))

    @classmethod
    def with_overrides(cls, analysis: Analysis, overrides: Sequence[inputs.InputOverride], *, fma: bool) -> Self:
        """The kernel with its sample data, but for the params in `overrides`, which may decide constants and types."""
        analysis, args = inputs.apply_overrides(analysis, overrides)
        return cls(analysis=analysis, kernel=kernel_of(analysis, fma=fma), args=args, has_sample_inputs=not overrides)

    @property
    def expected_values(self) -> int:
        """How many values the header's `expect` lines list."""
        return sum(len(sample.values) for sample in self.analysis.header.expects.values())

    def copy_written_arrays(self) -> dict[str, Data]:
        return {param.name: self.args[param.name].copy() for param in self.kernel.params if param.is_written}

    def copy(self) -> Self:
        """A workload whose launches leave this one's arguments unchanged."""
        return replace(self, args=self.args | self.copy_written_arrays())

    def launch(self, options: LaunchOptions) -> LaunchResult:
        return self.kernel.launch(self.args, **vars(options))

    def run(self, options: LaunchOptions) -> Outcome:
        """Launches the kernel, and compares its results with the header's `expect` lines."""
        launch, header = self.launch(options), self.analysis.header
        mismatches: list[samples.Mismatch] = []
        expect: Verdict = "skipped"
        # After a finding, such as a race, right results would only be luck.
        if self.has_sample_inputs and not launch.findings:
            mismatches = list(samples.mismatches(header, self.args))
            expect = "failed" if mismatches else "passed"
        problems = [finding.diagnostic for finding in launch.findings]
        problems += [samples.diagnose(mismatch, self.analysis) for mismatch in mismatches]
        return Outcome(
            launch=launch, expect=expect if header.expects else None, mismatches=mismatches, problems=problems
        )


def is_grid_empty(launch: LaunchResult) -> bool:
    return not all(launch.grid)


def require_threads(launch: LaunchResult) -> None:
    """Raises `ArgumentError` for a launch in which no thread ran, since that tests and times nothing."""
    if is_grid_empty(launch):
        raise ArgumentError(EMPTY_GRID)
