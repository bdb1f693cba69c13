"""Puts the server together and runs it."""

import logging
import sys

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth_lsp.features import (
    commands,
    configuration,
    document_sync,
    editing,
    hints_and_completion,
    navigation,
    outline,
    selection_ranges,
    semantic_tokens,
)
from warpforth_lsp.session import Session


def create() -> Session:
    """Makes a server with every feature registered."""
    server = Session()
    for feature in (
        configuration,
        document_sync,
        hints_and_completion,
        navigation,
        outline,
        selection_ranges,
        semantic_tokens,
        editing,
        commands,
    ):
        feature.register(server)

    @server.feature(types.SHUTDOWN)
    async def shut_down(params: None) -> None:
        await server.workers.close()

    return server


def _is_unexpected(record: logging.LogRecord) -> bool:
    """A log filter that drops error responses, which are answers and need no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


def serve() -> int:
    """Serves standard input and output, and returns the exit status that the protocol asks for."""
    logging.basicConfig(level=logging.ERROR, stream=sys.stderr)
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    server = create()
    server.start_io()
    return 0 if server.protocol.is_shut_down else 1
