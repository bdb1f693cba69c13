"""The `warpforth` command."""

import importlib

import click

import warpforth
from warpforth.cli import console

# Each is in the module of its name.
_COMMANDS = ("bench", "check", "compile", "doctor", "explain", "fmt", "run", "test", "words")


class _LazyGroup(click.Group):
    """Imports only the command that is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_COMMANDS, *self.commands})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # click suggests a near name from those that are loaded.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            self.add_command(getattr(importlib.import_module(f"warpforth.cli.commands.{name}"), name))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_LazyGroup, context_settings=console.SETTINGS)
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
