"""What every command shares: exit statuses, error messages, and colour."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from enum import IntEnum
from typing import NoReturn

import click

from warpforth.diagnostics.diagnostic import Diagnostic, Severity, worth_showing
from warpforth.errors import CompileError, KernelFault, WarpForthError
from warpforth.text import clipped, printable

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_COLOURS = {"error": "red", "warning": "yellow", "hint": "cyan", "margin": "blue", "good": "green"}


class Status(IntEnum):
    FINE = 0
    PROGRAM = 1
    CALL = 2  # or the environment
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def paint(text: str, role: str) -> str:
    """click drops the colour where the output is not a terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=_COLOURS.get(role), bold=True)


def show(diagnostics: Iterable[Diagnostic], *, err: bool = True) -> None:
    every = list(diagnostics)
    shown = worth_showing(every)
    for diagnostic in shown:
        click.echo(diagnostic.render(paint) + "\n", err=err)
    if len(every) > len(shown):
        click.echo(f"... and {len(every) - len(shown):,} more\n", err=err)


def without_hints(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [each for each in diagnostics if each.severity is not Severity.HINT]


def report(error: WarpForthError, *, err: bool = True) -> Status:
    if isinstance(error, CompileError):
        show(without_hints(error.diagnostics), err=err)
    elif isinstance(error, KernelFault) and error.diagnostic:
        show([error.diagnostic], err=err)
    elif isinstance(error, KernelFault):
        click.echo(f"{paint(f'error[{error.code}]', 'error')}: {error.message}", err=err)
    else:
        click.echo(f"{paint('error', 'error')}: {clipped(str(error))}", err=err)
    return Status.PROGRAM if isinstance(error, (CompileError, KernelFault)) else Status.CALL


def execute(command: click.Command, name: str) -> NoReturn:
    """Runs a command, which may return its status, so that no mistake of the user's ends in a traceback."""
    atexit.register(gc.freeze)  # which spares Python a search of every object as it exits
    if sys.getfilesystemencoding() == "ascii":  # so that arguments and file names agree with the sources' UTF-8
        os.execve(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"  # with no line of Python
    try:
        status = command.main(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        message = io.StringIO()
        error.show(message)  # which repeats the user's text in full
        click.echo("\n".join(map(printable, clipped(message.getvalue()).split("\n"))), err=True, nl=False)
        status = Status.CALL
    except WarpForthError as error:
        status = report(error)
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        os._exit(Status.INTERRUPTED)  # an orderly exit could pull LLVM from under a thread that is compiling
    except MemoryError:
        status = report(WarpForthError("there is not enough memory"))
    except OSError as error:
        # Python would try to flush the output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Status.PIPE_CLOSED if isinstance(error, BrokenPipeError) else report(WarpForthError(str(error)))
    sys.exit(int(status or 0))


@contextmanager
def output_as_errors() -> Iterator[None]:
    """Keeps what a kernel prints out of JSON. A GPU's driver writes to the descriptor itself, through C's buffer."""
    import ctypes

    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def print_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """`alignments` has a `<` or a `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        click.echo("  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in cells).rstrip())
