"""Prepares a kernel and its arguments, launches it, and judges what it did. Every command that runs one comes here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from warpforth.frontend.header.samples import Sample
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import inputs, samples
from warpforth.harness.elements import Data
from warpforth.harness.expected_files import ExpectedFile
from warpforth.harness.results import Expectation, Output, RunResult
from warpforth.harness.sample_files import SampleFiles, blaming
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
    files: SampleFiles = field(default_factory=SampleFiles)
    has_defines: bool = False  # whether the caller gave any, which may change the shape that an `expect` file has
    unwritten_expects: frozenset[str] = frozenset()  # the params whose `expect` file is yet to be saved

    @classmethod
    def prepare(
        cls,
        analysis: Analysis,
        overrides: Sequence[inputs.InputOverride] = (),
        *,
        fma: bool = True,
        files: SampleFiles | None = None,
    ) -> Self:
        """The kernel with its sample data, but for the params in `overrides`, which may decide constants and types.

        Raises `CompileError` if the source or a file that it names is wrong, and `ArgumentError` if the data cannot
        be made.
        """
        files = files or SampleFiles()
        decided, args = inputs.apply_overrides(analysis, overrides, files)
        return cls(
            analysis=decided,
            kernel=kernel_of(decided, fma=fma),
            args=args,
            has_sample_inputs=not overrides,
            files=files,
            has_defines=bool(analysis.defines),
        )

    def copy_written_arrays(self) -> dict[str, Data]:
        return {param.name: self.args[param.name].copy() for param in self.kernel.params if param.is_written}

    def copy(self) -> Self:
        """A workload whose launches leave this one's arguments unchanged."""
        return replace(self, args=self.args | self.copy_written_arrays())

    def launch(self, options: LaunchOptions) -> LaunchResult:
        return self.kernel.launch(self.args, **vars(options))

    def run(self, options: LaunchOptions) -> RunResult:
        """Launches the kernel, and compares its results with the header's `expect` lines."""
        expected_files = self._read_expected_files()  # first, so that a bad file wastes no launch
        launch = self.launch(options)
        expect = self._compare(launch, expected_files)
        problems = [finding.diagnostic for finding in launch.findings]
        problems += [samples.diagnose(mismatch, self.analysis) for mismatch in (expect.mismatches if expect else ())]
        arrays = (param for param in self.kernel.params if param.shape)
        types = {param.name: param.dtype for param in self.analysis.header.params}
        outputs = [Output(param.name, types[param.name], param.is_written, self.args[param.name]) for param in arrays]
        return RunResult(kernel=self.kernel.name, launch=launch, outputs=outputs, expect=expect, problems=problems)

    def _read_expected_files(self) -> dict[Sample, ExpectedFile]:
        found = {}
        for sample in samples.expected_of(self.analysis.header, self.args) if self.has_sample_inputs else ():
            if sample.file and sample.target.name not in self.unwritten_expects:
                file = self.files.read(self.analysis, sample)
                with blaming(self.analysis, sample):
                    found[sample] = ExpectedFile.read(sample, file, self.args[sample.target.param.name])
        return found

    def _compare(self, launch: LaunchResult, files: Mapping[Sample, ExpectedFile]) -> Expectation | None:
        header = self.analysis.header
        if not header.expects:
            return None
        passed = samples.expected_of(header, self.args)
        usable = {sample: file for sample, file in files.items() if not (file.other_shape and self.has_defines)}
        compared = [sample for sample in passed if not sample.file or sample in usable]
        listed = sum(usable[sample].numbers if sample.file else len(sample.values) for sample in compared)
        if launch.findings:  # after a race, right results would only be luck
            return Expectation(listed=listed, why_skipped="of what the sanitizer found")
        if not self.has_sample_inputs:
            return Expectation(listed=listed, why_skipped="--set changed the sample data")
        if not passed:
            return Expectation(listed=listed, why_skipped="its arrays are left out")
        if not compared:
            return Expectation(listed=listed, why_skipped="-D changed the shape" if files else "--save makes its file")
        mismatches: list[samples.Mismatch] = []
        for sample in compared:
            array = self.args[sample.target.param.name]
            mismatches += (
                usable[sample].mismatches(header, array)
                if sample.file
                else samples.listed_mismatches(header, sample, array)
            )
        return Expectation(listed=listed, mismatches=mismatches)
