"""`warpforth test`."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, redirect_stdout

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import ArgumentError, WarpForthError
from warpforth.frontend.program.analysis import Analysis
from warpforth.runtime.kernel import Kernel
from warpforth.text import printable


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.device
@options.defines
@options.no_fma
@options.timeout
@click.option("--sanitize", "only_sanitizes", is_flag=True, help="Run the sanitizer alone, and no device after it.")
def test(
    paths: Sequence[str],
    device: str | None,
    defines: Mapping[str, str],
    no_fma: bool,
    timeout: float | None,
    only_sanitizes: bool,
) -> Status:
    """Run every kernel that has an `expect`: under the sanitizer on the CPU, and then on the device.

    A file with errors fails, whether it has an `expect` or not. So does a call in which no kernel runs.
    """
    from warpforth.runtime import devices

    devices.check_name(device)
    gpu = None if only_sanitizes else devices.choose(device)
    chosen = None if only_sanitizes else gpu.label if gpu else "cpu"
    status, tally = Status.FINE, Counter[str]()
    for path, share in files.share_out(defines, files.sources(paths)).items():
        try:
            analysis = files.analyse_file(path, share)
            if not analysis.header.expects and not analysis.has_errors:
                tally["without `expect`"] += 1
                continue
            if gpu and (gpu.fatal_fault or gpu.abandoned) and not analysis.has_errors:
                tally["not run, because an earlier kernel left the GPU unusable"] += 1
                continue
            outcome = _run(analysis, chosen, timeout, fma=not no_fma)
        except WarpForthError as error:
            outcome = console.report(error, err=False)
        status = max(status, outcome)
        tally["failed" if outcome else "passed"] += 1
        label = console.paint("FAIL", "error") if outcome else console.paint("ok  ", "good")
        click.echo(f"{label} {printable(path)}")
    summary = ", ".join(f"{number:,} {what}" for what, number in sorted(tally.items()))
    click.echo(f"{summary}, on {f'{gpu.label} ({gpu.name})' if gpu else 'cpu'}")
    if not tally["passed"] and not tally["failed"]:
        click.echo("nothing ran: give a kernel `\\! input` and `\\! expect` lines", err=True)
        return Status.PROGRAM
    return status


def _run(analysis: Analysis, device: str | None, timeout: float | None, *, fma: bool) -> Status:
    """The sanitizer goes first, so that a fault that it can find never leaves a GPU unusable."""
    kernel = Kernel(analysis, fma=fma)
    console.show(console.without_hints(kernel.diagnostics), err=False)
    # What the kernel prints is shown once: from the last launch.
    with redirect_stdout(io.StringIO()) if device else nullcontext() as printed:
        problems = _problems(analysis, kernel, None, timeout)
    if device and not problems:
        problems = _problems(analysis, kernel, device, timeout)
    elif printed:
        click.echo(printed.getvalue(), nl=False)
    console.show(problems, err=False)
    return Status.PROGRAM if problems else Status.FINE


def _problems(analysis: Analysis, kernel: Kernel, device: str | None, timeout: float | None) -> list[Diagnostic]:
    """With no device, under the sanitizer."""
    from warpforth.harness import samples

    args = samples.arguments(analysis.header)
    result = kernel.launch(args, device=device, sanitize=device is None, timeout=timeout)
    if not all(result.grid):
        raise ArgumentError("the grid is empty, so no thread ran. Does a scalar lack its `input`?")
    findings = [finding.diagnostic for finding in result.findings]
    return findings or [samples.diagnose(each, analysis) for each in samples.mismatches(analysis.header, args)]
