"""The `warpforth` command."""

import click

import warpforth
from warpforth.cli import console
from warpforth.cli.bench import bench
from warpforth.cli.check import check
from warpforth.cli.compile import compile
from warpforth.cli.doctor import doctor
from warpforth.cli.fmt import fmt
from warpforth.cli.run import run
from warpforth.cli.test import test
from warpforth.cli.words import words


@click.group(commands=[check, compile, run, test, bench, fmt, words, doctor], context_settings=console.SETTINGS)
@click.version_option(warpforth.__version__, message="warpforth %(version)s")
def commands() -> None:
    """GPU kernels in Forth.

    The exit status is 0 if all is well, 1 if the program is at fault, and 2 if the call or the machine is.
    """


@commands.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it unasked
def lsp() -> int:
    """Run the language server on standard input and output."""
    from warpforth_lsp.server import serve

    return serve()


def main() -> None:
    console.execute(commands, "warpforth")
