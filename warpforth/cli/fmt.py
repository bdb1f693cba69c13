"""`warpforth fmt`."""

import sys
from collections.abc import Sequence

import click

from warpforth.cli import console, files, outputs
from warpforth.cli.console import Status
from warpforth.diagnostics.source_files import decode, encode_like
from warpforth.errors import ArgumentError
from warpforth.frontend.program.checker import analyse
from warpforth.ide import formatter
from warpforth.ide.file import File
from warpforth.text import printable


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--check", "only_checks", is_flag=True, help="Change nothing, and exit with 1 if anything would change.")
def fmt(paths: Sequence[str], only_checks: bool) -> Status:
    """Indent files by control flow, in place. With `-`, from standard input to standard output."""
    status = Status.FINE
    for path in files.sources(paths):
        try:
            status = max(status, _format(path, only_checks))
        except ArgumentError as error:
            status = console.report(error)
    return status


def _format(path: str, only_checks: bool) -> Status:
    before, name = files.read_bytes(path), files.display_name(path)
    text = decode(before)
    file = File(analyse(text, name))
    if encode_like(before, text) != before:
        raise ArgumentError(f"cannot format {printable(name)}: its encoding is damaged, and writing it would lose text")
    obstacle = formatter.why_not_formattable(file)
    after = before if obstacle else encode_like(before, formatter.formatted(file))
    if path == files.STANDARD_STREAM and not only_checks:
        sys.stdout.buffer.write(after)
    elif after != before:
        if not only_checks:
            outputs.write_file(path, lambda stream: stream.write(after))
        click.echo(f"{'would format' if only_checks else 'formatted'} {printable(name)}")
    if obstacle:
        console.show(each for each in file.analysis.diagnostics if each.severity == "error")
        click.echo(f"{printable(name)} is left as it is, because {obstacle}", err=True)
    return Status.PROGRAM if obstacle or (only_checks and after != before) else Status.FINE
