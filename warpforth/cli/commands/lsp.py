"""`warpforth lsp`: starts the language server."""

import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it unasked
@click.option("--clientProcessId", "client", type=int, metavar="N", help="End when the process N does.")
def lsp(client: int | None) -> int:
    """Run the language server on standard input and output."""
    from warpforth_lsp.server import serve

    return serve(client)
