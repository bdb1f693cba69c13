"""The server's state, and the way in which features are attached to it."""

import asyncio
import copy
from collections.abc import Callable
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

import warpforth
from warpforth_lsp.markup import inert
from warpforth_lsp.paths import path_of
from warpforth_lsp.project import Project
from warpforth_lsp.protocol import Protocol
from warpforth_lsp.settings import Settings
from warpforth_lsp.worker_pool import Workers

_CHARACTERS_OF_A_LARGE_FILE = 50_000
_SECONDS_OF_DEFERENCE = 0.05
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class Session(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("warpforth", warpforth.__version__, protocol_cls=Protocol)
        self.project = Project()
        self.documents = self.project.documents
        self.workers = Workers()
        self.settings = Settings()

    @property
    def encoding(self) -> str:
        chosen = self.workspace.position_encoding
        return str(getattr(chosen, "value", chosen))

    @property
    def folders(self) -> list[str]:
        roots = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri]
        return [path for uri in roots if uri and (path := path_of(uri))]

    def supports(self, capability: str) -> Any:
        return self.protocol.supports(capability)

    def report_server_error(self, error: Exception, source: Any) -> None:
        if not (source is JsonRpcException and self.protocol.refuse_if_not_json(error)):
            super().report_server_error(error, source)

    def tell(self, message: str, type: types.MessageType = types.MessageType.Warning) -> None:
        self.window_show_message(types.ShowMessageParams(type, inert(message)))

    def request(self, method: str, options: object = None, *, defers: bool = False) -> Callable[[_Handler], _Handler]:
        """Registers `handler(document, params)`. A request about a document that is not open gets null.

        One that `defers` is about the whole file. In a large one it waits for a pause in the typing, so
        that diagnostics come first and the client has time to cancel it.
        """

        def register(handler: _Handler) -> _Handler:
            def handle(params: Any) -> Any:
                document = self.documents.get(params.text_document.uri)
                return handler(document, params) if document else None

            async def handle_later(params: Any) -> Any:
                if (document := self.documents.get(params.text_document.uri)) is None:
                    return None
                asked_about, seen = copy.copy(document), None  # the client reads the answer against that text
                while len(document.file.text) > _CHARACTERS_OF_A_LARGE_FILE and seen is not document.file:
                    seen = document.file
                    await asyncio.sleep(_SECONDS_OF_DEFERENCE)
                return handler(asked_about, params)

            self.feature(method, options)(handle_later if defers else handle)
            return handler

        return register
