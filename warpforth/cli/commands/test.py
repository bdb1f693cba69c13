"""`warpforth test`: checks kernels against their `expect` lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import CompileError, WarpForthError
from warpforth.frontend.program import sections
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.text import printable

if TYPE_CHECKING:
    from warpforth.harness.workload import LaunchOptions


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.only_kernel
@options.device
@options.defines
@options.no_fma
@options.timeout
@options.schedule_seed
@click.option("--sanitize", "sanitizer_only", is_flag=True, help="Run the sanitizer alone, and no device after it.")
def test(
    paths: Sequence[str],
    kernel: str | None,
    device: str | None,
    defines: Mapping[str, str],
    no_fma: bool,
    timeout: float | None,
    schedule_seed: int | None,
    sanitizer_only: bool,
) -> Status:
    """Run every kernel that has an `expect`: under the sanitizer on the CPU, and then on the device.

    A kernel or a library with errors fails, whether it has an `expect` or not. So does a call in which no kernel runs.
    """
    from warpforth.harness.workload import LaunchOptions

    launch = LaunchOptions(device=device, sanitize=sanitizer_only, timeout=timeout, schedule_seed=schedule_seed)
    tester = _Tester(launch, fma=not no_fma)
    checker = files.FileChecker(kernel)
    for path, own_defines in files.select(paths, defines, kernel).items():
        try:
            file = checker.check(path, own_defines)
        except WarpForthError as error:
            tester.record(path, console.report_error(error, err=False))
            continue
        if file is not None:
            tester.test_file(path, file)
    return tester.summarise()


class _Tester:
    """Tests one kernel after another, prints each result, and counts them."""

    def __init__(self, launch: LaunchOptions, *, fma: bool) -> None:
        self._launch = launch
        self._device = launch.choose_device()
        self._fma = fma
        self._status = Status.OK
        self._tally = Counter[str]()
        self._shown: set[Diagnostic] = set()  # for this file

    def test_file(self, path: str, file: CheckedFile) -> None:
        self._shown.clear()
        for each in file.programs:
            if not each.has_errors and not each.header.expects:
                self._tally["without `expect`"] += 1
            elif not each.has_errors and not self._device.is_ready():
                self._tally["not run, because an earlier kernel left the GPU unusable"] += 1
            else:
                name = sections.kernel_name(each.layout) if len(file.names.written) > 1 else ""
                self.record(f"{path}: {name}" if name else path, self._test(each))

    def record(self, subject: str, status: Status) -> None:
        self._status = max(self._status, status)
        self._tally["failed" if status else "passed"] += 1
        label = console.paint("FAIL", "error") if status else console.paint("ok  ", "good")
        click.echo(f"{label} {printable(subject)}")

    def summarise(self) -> Status:
        summary = ", ".join(f"{number:,} {what}" for what, number in sorted(self._tally.items()))
        click.echo(f"{summary}, on {self._device}")
        if not self._tally["passed"] and not self._tally["failed"]:
            click.echo("nothing ran: give a kernel `\\! input` and `\\! expect` lines", err=True)
            return Status.PROGRAM_ERROR
        return self._status

    def _test(self, analysis: Analysis) -> Status:
        from warpforth.harness.verification import verify
        from warpforth.harness.workload import Workload

        try:
            workload = Workload.prepare(analysis, fma=self._fma)
            self._show_once(workload.kernel.diagnostics)
            result = verify(workload, self._launch)
        except CompileError as error:
            self._show_once(error.diagnostics)
            return Status.PROGRAM_ERROR
        except WarpForthError as error:
            return console.report_error(error, err=False)
        console.show_diagnostics(result.problems, err=False)
        return Status.OK if result.is_ok else Status.PROGRAM_ERROR

    def _show_once(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Prints a kernel's warnings and errors. Those of the shared part come only with the first kernel."""
        new = [each for each in diagnostics if each not in self._shown]
        self._shown.update(new)
        console.show_warnings(new, err=False)
