"""`warpforth test`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import click

from warpforth.cli import console, files, options, sanitizing
from warpforth.cli.console import Status
from warpforth.errors import WarpForthError
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.source import printable
from warpforth.runtime.kernel import Kernel


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.device
@options.defines
@options.no_fma
@options.timeout
@sanitizing.option
def test(
    paths: Sequence[str],
    device: str | None,
    defines: Mapping[str, str],
    no_fma: bool,
    timeout: float | None,
    sanitize: bool,
) -> Status:
    """Run every kernel that has an `expect`. A file with errors fails, whether it has one or not."""
    from warpforth.runtime import devices

    devices.check_name(device)
    gpu = None if sanitize else devices.choose(device)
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
            outcome = _run(analysis, gpu.label if gpu else "cpu", timeout, fma=not no_fma, sanitize=sanitize)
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
    return status


def _run(analysis: Analysis, device: str, timeout: float | None, *, fma: bool, sanitize: bool) -> Status:
    from warpforth.runtime import samples

    kernel, args = Kernel(analysis, fma=fma), samples.arguments(analysis.header)
    console.show(console.without_hints(kernel.diagnostics), err=False)
    if findings := kernel.launch(args, device=device, sanitize=sanitize, timeout=timeout).findings:
        console.show((finding.diagnostic for finding in findings), err=False)
        return Status.PROGRAM
    mismatches = list(samples.mismatches(analysis.header, args))
    console.show((samples.diagnose(mismatch, analysis) for mismatch in mismatches), err=False)
    return Status.PROGRAM if mismatches else Status.FINE
