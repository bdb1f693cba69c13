"""The `warpforth` command."""

import importlib

import click

import warpforth
from warpforth.cli import console

# Each command is the function of its name, in the module of its name in `commands`.
_COMMANDS = (
    "bench",
    "check",
    "compile",
    "dap",
    "doctor",
    "explain",
    "fmt",
    "lsp",
    "repl",
    "run",
    "test",
    "trace",
    "words",
)


class _LazyGroup(click.Group):
    """A group that imports only the command that is called, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For an unknown name all are loaded, so that click can suggest a similar one.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            self.add_command(getattr(importlib.import_module(f"warpforth.cli.commands.{name}"), name))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_LazyGroup, context_settings=console.CONTEXT_SETTINGS)
@click.version_option(warpforth.__version__, message="warpforth %(version)s")
def commands() -> None:
    """GPU kernels in Forth.

    The exit status is 0 if all is well, 1 if the program is at fault, and 2 if the call or the machine is.
    """


def main() -> None:
    console.run_and_exit(commands, "warpforth")
