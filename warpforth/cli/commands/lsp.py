"""`warpforth lsp`: starts the language server."""

import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it unasked
def lsp() -> int:
    """Run the language server on standard input and output."""
    from warpforth_lsp.server import serve

    return serve()
