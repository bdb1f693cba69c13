"""Puts the server together and runs it."""

import logging
import sys

from lsprotocol import types

from warpforth_lsp.features import assistance, commands, diagnostics, editing, navigation, outline, tokens
from warpforth_lsp.session import Session


def create() -> Session:
    server = Session()
    for feature in (diagnostics, assistance, navigation, outline, tokens, editing, commands):
        feature.register(server)

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.settings = params.initialization_options

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and "warpforth" in params.settings:
            server.settings = params.settings["warpforth"]
            if server.supports("workspace.inlay_hint.refresh_support"):
                server.workspace_inlay_hint_refresh(None)

    @server.feature(types.SHUTDOWN)
    async def shut_down(params: None) -> None:
        server.was_shut_down = True
        await server.workers.close()

    return server


def serve() -> int:
    """Returns the exit status that the protocol asks for."""
    logging.basicConfig(level=logging.ERROR, stream=sys.stderr)
    server = create()
    server.start_io()
    return 0 if server.was_shut_down else 1
