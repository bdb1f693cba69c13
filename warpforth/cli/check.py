"""`warpforth check`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

import click

from warpforth.cli import console, files, options
from warpforth.cli.console import Status
from warpforth.errors import ArgumentError
from warpforth.frontend.diagnostics import Diagnostic
from warpforth.frontend.problems import Severity, count

_JSON_FIELDS = ("file", "line", "column", "end_line", "end_column", "severity", "code", "message")


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.defines
@options.as_json
def check(paths: Sequence[str], defines: Mapping[str, str], as_json: bool) -> Status:
    """Find mistakes in files, or in the .forth files below folders."""
    status, checked = Status.FINE, 0
    diagnostics: list[Diagnostic] = []
    for path in files.sources(paths):
        try:
            diagnostics += files.analyse_file(path, defines).diagnostics
            checked += 1
        except ArgumentError as error:
            status = console.report(error)
    tally = Counter(diagnostic.severity for diagnostic in diagnostics)
    if as_json:
        click.echo(json.dumps([{name: getattr(each, name) for name in _JSON_FIELDS} for each in diagnostics], indent=2))
    elif checked:
        console.show(diagnostics, err=False)
        found = ", ".join(count(tally[severity], severity) for severity in Severity if tally[severity])
        click.echo(f"checked {count(checked, 'file')}: {found or 'no problems'}")
    return max(status, Status.PROGRAM if tally[Severity.ERROR] else Status.FINE)
