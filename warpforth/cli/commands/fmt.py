"""`warpforth fmt`: formats source files."""

import sys
from collections.abc import Sequence

import click

from warpforth.cli import console, files, options, outputs
from warpforth.cli.console import Status
from warpforth.cli.reports import diff
from warpforth.diagnostics.source_files import decode, encode_like
from warpforth.errors import ArgumentError
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.program.includes import Search
from warpforth.ide import formatter
from warpforth.text import printable


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--check", "check_only", is_flag=True, help="Change nothing, and exit with 1 if anything would change.")
@click.option("--diff", "as_diff", is_flag=True, help="As --check, but print the changes as a unified diff.")
@options.include_path
def fmt(paths: Sequence[str], check_only: bool, as_diff: bool, search: Search) -> Status:
    """Indent files by control flow, in place. With `-`, from standard input to standard output."""
    status, sources = Status.OK, files.find_sources(paths)
    if as_diff:  # a second diff of one file would not apply
        sources = list({diff.patched_name(path): path for path in sources}.values())
    for path in sources:
        try:
            status = max(status, _format(path, search, check_only=check_only or as_diff, as_diff=as_diff))
        except ArgumentError as error:
            status = console.report_error(error)
    return status


def _format(path: str, search: Search, *, check_only: bool, as_diff: bool) -> Status:
    before, name = files.read_bytes(path), files.display_name(path)
    text = decode(before)
    if encode_like(before, text) != before:
        raise ArgumentError(f"cannot format {printable(name)}: its encoding is damaged, and writing it would lose text")
    try:
        after, obstacle = encode_like(before, formatter.formatted(text)), ""
    except formatter.NotFormattableError as reason:
        after, obstacle = before, str(reason)
    if path == files.STANDARD_STREAM and not check_only:
        sys.stdout.buffer.write(after)
    elif after != before and as_diff:
        diff.print_diff(diff.patched_name(path), before, after)
    elif after != before:
        if not check_only:
            outputs.write_file(path, lambda stream: stream.write(after))
        click.echo(f"{'would format' if check_only else 'formatted'} {printable(name)}")
    if obstacle:
        diagnostics = check_file(text, name, read=search.read).diagnostics
        console.show_diagnostics(each for each in diagnostics if each.severity == "error")
        click.echo(f"{printable(name)} is left as it is, because {obstacle}", err=True)
    return Status.PROGRAM_ERROR if obstacle or (check_only and after != before) else Status.OK
