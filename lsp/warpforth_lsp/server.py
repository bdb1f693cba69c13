"""Puts the server together and runs it."""

import asyncio
import logging
import sys
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth_lsp import main_loop
from warpforth_lsp.features import (
    call_hierarchy,
    code_actions,
    commands,
    configuration,
    debugger_commands,
    diagnostics,
    document_sync,
    editing,
    hints_and_completion,
    navigation,
    outline,
    selection_ranges,
    semantic_tokens,
)
from warpforth_lsp.session import Session

_SWITCH_SECONDS = 0.0002  # a hover passes between threads several times, and waits this long for a busy one each time


def create() -> Session:
    """Makes a server with every feature registered."""
    server = Session()
    for feature in (
        configuration,
        document_sync,
        diagnostics,
        call_hierarchy,
        hints_and_completion,
        navigation,
        outline,
        selection_ranges,
        semantic_tokens,
        editing,
        code_actions,
        commands,
        debugger_commands,
    ):
        feature.register(server)

    @server.feature(types.SHUTDOWN)
    async def shut_down(params: None) -> None:
        await server.workers.close()

    return server


def _is_unexpected(record: logging.LogRecord) -> bool:
    """A log filter that drops error responses, which are answers and need no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


def serve(client_process: int | None = None) -> int:
    """Serves standard input and output, and returns the exit status that the protocol asks for.

    The server also ends when the process `client_process` does.
    """
    logging.basicConfig(level=logging.ERROR, stream=sys.stderr)
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    server = create()
    server.end_with(client_process)
    sys.setswitchinterval(_SWITCH_SECONDS)
    with suppress(KeyboardInterrupt):
        asyncio.run(main_loop.run(server))
    return 0 if server.protocol.is_shut_down else 1
