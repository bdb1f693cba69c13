"""`warpforth check`: prints the diagnostics of source files."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.errors import ArgumentError
from warpforth.frontend.program.includes import Search
from warpforth.frontend.program.sample_files import missing_files
from warpforth.text import count


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.only_kernel
@options.defines
@options.include_path
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@options.as_json
def check(
    paths: Sequence[str], kernel: str | None, defines: Mapping[str, str], search: Search, strict: bool, as_json: bool
) -> Status:
    """Find mistakes in files, or in the .forth files below folders."""
    status, checked, checker = Status.OK, 0, files.FileChecker(kernel, search)
    diagnostics: list[Diagnostic] = []
    for path, own_defines in files.select(paths, defines, kernel).items():
        try:
            file = checker.check(path, own_defines)
        except ArgumentError as error:
            status = console.report_error(error)
            continue
        if file is None:
            continue
        checked += 1
        found = [*file.diagnostics, *missing_files(file.programs)]
        diagnostics += found
        if not as_json:
            console.show_diagnostics(found, err=False)
    tally = Counter(diagnostic.severity for diagnostic in diagnostics)
    if as_json:
        click.echo(json.dumps(list(map(console.diagnostic_json, diagnostics)), indent=2))
    elif checked:
        totals = ", ".join(count(tally[severity], severity) for severity in Severity if tally[severity])
        click.echo(f"checked {count(checked, 'file')}: {totals or 'no problems'}")
    has_failed = tally[Severity.ERROR] or (strict and tally[Severity.WARNING])
    return max(status, Status.PROGRAM_ERROR if has_failed else Status.OK)
