"""`warpforth test`: checks kernels against their `expect` lines."""

from collections import Counter
from collections.abc import Mapping, Sequence

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.errors import WarpForthError
from warpforth.text import printable


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.device
@options.defines
@options.no_fma
@options.timeout
@click.option("--sanitize", "sanitizer_only", is_flag=True, help="Run the sanitizer alone, and no device after it.")
def test(
    paths: Sequence[str],
    device: str | None,
    defines: Mapping[str, str],
    no_fma: bool,
    timeout: float | None,
    sanitizer_only: bool,
) -> Status:
    """Run every kernel that has an `expect`: under the sanitizer on the CPU, and then on the device.

    A file with errors fails, whether it has an `expect` or not. So does a call in which no kernel runs.
    """
    from warpforth.harness.verification import verify
    from warpforth.harness.workload import LaunchOptions, Workload

    launch = LaunchOptions(device=device, sanitize=sanitizer_only, timeout=timeout)
    chosen = launch.choose_device()
    status, tally = Status.OK, Counter[str]()
    for path, own_defines in files.defines_by_file(defines, files.find_sources(paths)).items():
        try:
            analysis = files.analyse_file(path, own_defines)
            if not analysis.header.expects and not analysis.has_errors:
                tally["without `expect`"] += 1
                continue
            if not chosen.is_ready() and not analysis.has_errors:
                tally["not run, because an earlier kernel left the GPU unusable"] += 1
                continue
            workload = Workload.prepare(analysis, fma=not no_fma)
            console.show_warnings(workload.kernel.diagnostics, err=False)
            result = verify(workload, launch)
            console.show_diagnostics(result.problems, err=False)
            file_status = Status.OK if result.is_ok else Status.PROGRAM_ERROR
        except WarpForthError as error:
            file_status = console.report_error(error, err=False)
        status = max(status, file_status)
        tally["failed" if file_status else "passed"] += 1
        label = console.paint("FAIL", "error") if file_status else console.paint("ok  ", "good")
        click.echo(f"{label} {printable(path)}")
    summary = ", ".join(f"{number:,} {what}" for what, number in sorted(tally.items()))
    click.echo(f"{summary}, on {chosen}")
    if not tally["passed"] and not tally["failed"]:
        click.echo("nothing ran: give a kernel `\\! input` and `\\! expect` lines", err=True)
        return Status.PROGRAM_ERROR
    return status
