"""The server's state, and the way in which features are attached to it."""

from collections.abc import Callable
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

import warpforth
from warpforth_lsp.document import Document
from warpforth_lsp.workers import Workers

_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class _Protocol(LanguageServerProtocol):
    """Leaves the documents to `Session`, and lets a cancellation reach a running command."""

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_OPEN](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_CLOSE](params)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"there is no command {params.command!r}")
        return await self.fm.commands[params.command](params)


class Session(LanguageServer):
    def __init__(self) -> None:
        super().__init__("warpforth", warpforth.__version__, protocol_cls=_Protocol)
        self.documents: dict[str, Document] = {}
        self.workers = Workers()
        self.settings: object = None
        self.was_shut_down = False

    @property
    def encoding(self) -> str:
        chosen = self.workspace.position_encoding
        return str(getattr(chosen, "value", chosen))

    def supports(self, capability: str) -> Any:
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    def setting(self, path: str, default: Any) -> Any:
        """One of the wrong type counts as absent."""
        value = self.settings
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return (
            value
            if isinstance(value, bool) == isinstance(default, bool) and isinstance(value, (int, float))
            else default
        )

    def tell(self, message: str, type: types.MessageType = types.MessageType.Warning) -> None:
        # VS Code makes links of `[text](target)` in a notification, and a name may be spelt so.
        self.window_show_message(types.ShowMessageParams(type, message.replace("](", "] (")))

    def request(self, method: str, options: object = None) -> Callable[[_Handler], _Handler]:
        """Registers `handler(document, params)`. A request about a document that is not open gets null."""

        def register(handler: _Handler) -> _Handler:
            def handle(params: Any) -> Any:
                document = self.documents.get(params.text_document.uri)
                return handler(document, params) if document else None

            self.feature(method, options)(handle)
            return handler

        return register
