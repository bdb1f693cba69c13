"""`warpforth repl`: an interactive Forth."""

import gc
import sys
from collections.abc import Callable

import click

import warpforth
from warpforth import dtypes, limits
from warpforth.cli import console, options
from warpforth.frontend.program.includes import Search
from warpforth.interactive.repl.interpreter import Reply
from warpforth.interactive.repl.session import Session
from warpforth.ir.types import Precision
from warpforth.runtime.timeouts import check_timeout
from warpforth.text import printable


@click.command()
@click.option("--precision", type=click.Choice(["f32", "f64"]), default="f64", help="Of every float. [default: f64]")
@click.option(
    "--lanes",
    type=click.IntRange(1, limits.WARP),
    default=1,
    metavar="N",
    help="Run in N lanes of a warp, each with its own stack. [default: 1]",
)
@options.include_path
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop a phrase that runs longer.")
def repl(precision: str, lanes: int, search: Search, timeout: float | None) -> None:
    """Type words, and see the stack."""
    if timeout is not None:
        check_timeout(timeout)
    session = Session(Precision(dtypes.SCALARS[precision]), search, lanes=lanes, timeout=timeout)
    is_typed = sys.stdin is not None and sys.stdin.isatty()
    if is_typed:
        click.echo(f"WarpForth {warpforth.__version__}. HELP lists the commands, and BYE leaves.")
    read = _reader(session, is_typed and sys.stdout.isatty())
    while True:
        try:
            if _answer_one(read, session, is_typed).is_last:
                return
        except KeyboardInterrupt:
            if not is_typed:
                raise
            session.abandon()
        except EOFError:
            if session.is_continuing:
                _show(session.enter("", is_last=True), session, is_typed)
            return


def _answer_one(read: Callable[[], str], session: Session, is_typed: bool) -> Reply:
    _show(reply := session.enter(read()), session, is_typed)
    # What a line leaves lasts, and scanning all of that again would make a long session stall.
    gc.collect()
    gc.freeze()
    return reply


def _reader(session: Session, is_on_a_terminal: bool) -> Callable[[], str]:
    if not is_on_a_terminal:
        return _read_plain_line
    from warpforth.interactive.repl.terminal import line_reader  # which a script need not wait for

    return line_reader(session)


def _read_plain_line() -> str:
    if not (line := sys.stdin and sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode(errors="surrogateescape").removeprefix("\ufeff").rstrip("\r\n")


def _show(reply: Reply, session: Session, is_typed: bool) -> None:
    printed = "".join(reply.printed)
    console.show_warnings(reply.warnings)
    if reply.is_unfinished:
        if not is_typed:
            click.echo(" compiled")
    elif reply.error or reply.is_interrupted or reply.is_last:
        click.echo(printed, nl=bool(printed) and not printed.endswith("\n"))
        if reply.error:
            console.report_error(reply.error)
        elif reply.is_interrupted:
            click.echo("interrupted", err=True)
    else:
        for name in reply.redefined:
            click.echo(f"redefined {printable(name)}", err=True)
        stack = "" if reply.has_shown_stack else session.stack_text
        click.echo(f"{printed} ok {stack}".removesuffix(" "))
