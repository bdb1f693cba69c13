"""Prepares a kernel and its arguments, launches it, and judges what it did. Every command that runs one comes here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import inputs, samples
from warpforth.harness.elements import Data
from warpforth.harness.results import Expectation, Output, RunResult
from warpforth.limits import Dim3
from warpforth.runtime import devices
from warpforth.runtime.devices.base import Device
from warpforth.runtime.kernel import Kernel, kernel_of
from warpforth.runtime.launch import schedule_seeds
from warpforth.runtime.results import LaunchResult


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    """The options of `Kernel.launch`, with its defaults."""

    grid: Dim3 | None = None
    block: Dim3 | None = None
    device: str | None = None
    sanitize: bool = False
    bounds_check: bool = True
    timeout: float | None = None
    schedule_seed: int | None = None

    def choose_device(self) -> Device:
        """The device on which a workload runs with these options. Raises `ArgumentError` or `DeviceError`."""
        devices.check_name(self.device)
        if self.sanitize:
            return devices.sanitizer()
        return devices.choose(self.device if self.schedule_seed is None else schedule_seeds.device_name(self.device))


@dataclass(frozen=True, kw_only=True)
class Workload:
    """A kernel and its arguments. Launches write to `args` in place."""

    analysis: Analysis
    kernel: Kernel
    args: dict[str, Data]
    has_sample_inputs: bool = True  # `expect` applies only to the header's own inputs

    @classmethod
    def prepare(cls, analysis: Analysis, overrides: Sequence[inputs.InputOverride] = (), *, fma: bool = True) -> Self:
        """The kernel with its sample data, but for the params in `overrides`, which may decide constants and types.

        Raises `CompileError` if the source has errors, and `ArgumentError` if the data cannot be made.
        """
        analysis, args = inputs.apply_overrides(analysis, overrides)
        return cls(analysis=analysis, kernel=kernel_of(analysis, fma=fma), args=args, has_sample_inputs=not overrides)

    def copy_written_arrays(self) -> dict[str, Data]:
        return {param.name: self.args[param.name].copy() for param in self.kernel.params if param.is_written}

    def copy(self) -> Self:
        """A workload whose launches leave this one's arguments unchanged."""
        return replace(self, args=self.args | self.copy_written_arrays())

    def launch(self, options: LaunchOptions) -> LaunchResult:
        return self.kernel.launch(self.args, **vars(options))

    def run(self, options: LaunchOptions) -> RunResult:
        """Launches the kernel, and compares its results with the header's `expect` lines."""
        launch = self.launch(options)
        expect = self._compare(launch)
        problems = [finding.diagnostic for finding in launch.findings]
        problems += [samples.diagnose(mismatch, self.analysis) for mismatch in (expect.mismatches if expect else ())]
        arrays = (param for param in self.kernel.params if param.shape)
        types = {param.name: param.dtype for param in self.analysis.header.params}
        outputs = [Output(param.name, types[param.name], param.is_written, self.args[param.name]) for param in arrays]
        return RunResult(kernel=self.kernel.name, launch=launch, outputs=outputs, expect=expect, problems=problems)

    def _compare(self, launch: LaunchResult) -> Expectation | None:
        header = self.analysis.header
        if not header.expects:
            return None
        passed = [sample for name, sample in header.expects.items() if name in self.args]
        listed = sum(len(sample.values) for sample in passed)
        if launch.findings:  # after a race, right results would only be luck
            return Expectation(listed=listed, why_skipped="of what the sanitizer found")
        if not self.has_sample_inputs:
            return Expectation(listed=listed, why_skipped="--set changed the sample data")
        if not passed:
            return Expectation(listed=listed, why_skipped="its arrays are left out")
        return Expectation(listed=listed, mismatches=list(samples.mismatches(header, self.args)))
