"""`warpforth test`: checks kernels against their `expect` lines."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from warpforth.cli import files, options
from warpforth.cli.console import Status
from warpforth.errors import WarpForthError
from warpforth.frontend.program import sections
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.includes import Search

if TYPE_CHECKING:
    from warpforth.cli.reports.test import Report
    from warpforth.harness.results import RunResult
    from warpforth.harness.workload import LaunchOptions


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.only_kernel
@options.device
@options.defines
@options.include_path
@options.no_fma
@options.timeout
@options.schedule_seed
@click.option("--sanitize", "sanitizer_only", is_flag=True, help="Run the sanitizer alone, and no device after it.")
@options.as_json
def test(
    paths: Sequence[str],
    kernel: str | None,
    device: str | None,
    defines: Mapping[str, str],
    search: Search,
    no_fma: bool,
    timeout: float | None,
    schedule_seed: int | None,
    sanitizer_only: bool,
    as_json: bool,
) -> Status:
    """Run every kernel that has an `expect`: under the sanitizer on the CPU, and then on the device.

    A kernel or a library with errors fails, whether it has an `expect` or not. So does a call in which no kernel runs.
    """
    from warpforth.cli.reports.test import Report
    from warpforth.harness import kernel_output
    from warpforth.harness.workload import LaunchOptions

    launch = LaunchOptions(device=device, sanitize=sanitizer_only, timeout=timeout, schedule_seed=schedule_seed)
    report = Report()
    with kernel_output.to_standard_error() if as_json else nullcontext():
        try:
            tester = _Tester(report, launch, files.FileChecker(kernel, search), fma=not no_fma)
            for path, own_defines in files.select(paths, defines, kernel).items():
                tester.test_file(path, own_defines)
            report.summarise()
        except WarpForthError as error:
            report.abandon(error)
    if as_json:
        report.print_json()
    return report.status


class _Tester:
    """Tests one kernel after another, and gives each outcome to the report."""

    def __init__(self, report: Report, launch: LaunchOptions, checker: files.FileChecker, *, fma: bool) -> None:
        self._report = report
        self._launch = launch
        self._checker = checker
        self._fma = fma
        self._device = report.device = launch.choose_device()

    def test_file(self, path: str, defines: Mapping[str, str]) -> None:
        report = self._report
        report.start_file(path)
        try:
            file = self._checker.check(path, defines)
        except WarpForthError as error:
            report.add(None, error, seconds=0.0)
            return
        if file is None:
            return
        for each in file.programs:
            name = sections.kernel_name(each.layout) or None
            if not each.has_errors and not each.header.expects:
                report.skip(name, "without `expect`")
            elif not each.has_errors and not self._device.is_ready():
                report.skip(name, "not run, because an earlier kernel left the GPU unusable")
            else:
                started = time.perf_counter()
                outcome = self._test(each)
                report.add(name, outcome, time.perf_counter() - started, is_one_of_several=len(file.names.written) > 1)
                del outcome  # frees its arrays before the next kernel's are made

    def _test(self, analysis: Analysis) -> RunResult | WarpForthError:
        from warpforth.harness.verification import verify
        from warpforth.harness.workload import Workload

        try:
            workload = Workload.prepare(analysis, fma=self._fma)
            self._report.warn(workload.kernel.diagnostics)
            return verify(workload, self._launch)
        except WarpForthError as error:
            return error
