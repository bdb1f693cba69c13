"""What every command shares: exit statuses, error messages, and colour."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NoReturn

import click

from warpforth.diagnostics.colours import paint as paint  # click drops the colour where the output is no terminal
from warpforth.diagnostics.diagnostic import Diagnostic, Severity, worth_showing
from warpforth.errors import CompileError, KernelFault, WarpForthError
from warpforth.text import aligned, clipped, printable

CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_JSON_FIELDS = ("file", "line", "column", "end_line", "end_column", "severity", "code", "message")


class Status(IntEnum):
    """A command's exit status. Where several apply, the largest wins."""

    OK = 0
    PROGRAM_ERROR = 1
    USAGE_ERROR = 2  # a wrong call, or a machine that lacks something
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def show_diagnostics(diagnostics: Iterable[Diagnostic], *, err: bool = True) -> None:
    """Prints diagnostics up to the limit for one file, to standard error unless `err` is false."""
    all_diagnostics = list(diagnostics)
    shown = worth_showing(all_diagnostics)
    for diagnostic in shown:
        click.echo(diagnostic.render(paint) + "\n", err=err)
    if len(all_diagnostics) > len(shown):
        click.echo(f"... and {len(all_diagnostics) - len(shown):,} more\n", err=err)


def show_warnings(diagnostics: Iterable[Diagnostic], *, err: bool = True) -> None:
    """Prints the warnings and any errors. Only `check` shows hints."""
    show_diagnostics((each for each in diagnostics if each.severity is not Severity.HINT), err=err)


def diagnostic_json(diagnostic: Diagnostic) -> dict[str, object]:
    """A diagnostic as every `--json` has it."""
    return {name: getattr(diagnostic, name) for name in _JSON_FIELDS}


def report_error(error: WarpForthError, *, err: bool = True) -> Status:
    """Prints an error, and returns the exit status that it calls for."""
    if isinstance(error, CompileError):
        show_warnings(error.diagnostics, err=err)
    elif isinstance(error, KernelFault) and error.diagnostic:
        show_diagnostics([error.diagnostic], err=err)
    elif isinstance(error, KernelFault):
        click.echo(f"{paint(f'error[{error.code}]', 'error')}: {error.message}", err=err)
    else:
        click.echo(f"{paint('error', 'error')}: {clipped(str(error))}", err=err)
    return Status.PROGRAM_ERROR if isinstance(error, (CompileError, KernelFault)) else Status.USAGE_ERROR


def run_and_exit(command: click.Command, name: str) -> NoReturn:
    """Runs a command, and exits with the status that it returns. No mistake of the user's ends in a traceback."""
    atexit.register(gc.freeze)  # spares Python a garbage collection as it exits
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"  # omits the line of Python
    try:
        status = command.main(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        message = io.StringIO()
        error.show(message)  # repeats the user's text in full, so it is clipped below
        click.echo("\n".join(map(printable, clipped(message.getvalue()).split("\n"))), err=True, nl=False)
        status = Status.USAGE_ERROR
    except WarpForthError as error:
        status = report_error(error)
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        os._exit(Status.INTERRUPTED)  # an orderly exit could pull LLVM from under a thread that is compiling
    except MemoryError:
        status = report_error(WarpForthError("there is not enough memory"))
    except OSError as error:
        # Python would try to flush the output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Status.PIPE_CLOSED if isinstance(error, BrokenPipeError) else report_error(WarpForthError(str(error)))
    sys.exit(int(status or 0))


def print_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Prints rows in aligned columns. `alignments` has a `<` or a `>` for each column."""
    for line in aligned(rows, alignments):
        click.echo(line)
