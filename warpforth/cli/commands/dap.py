"""`warpforth dap`: starts the debug adapter."""

import click


@click.command()
def dap() -> None:
    """Run the debug adapter on standard input and output."""
    from warpforth.cli.data.set_option import SetOption
    from warpforth.dap.server import serve

    serve(SetOption)
