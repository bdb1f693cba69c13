"""The server's state, and the registration of request handlers."""

import asyncio
import copy
from collections.abc import Callable
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

import warpforth
from warpforth_lsp.markup import without_links
from warpforth_lsp.paths import path_of
from warpforth_lsp.project import Project
from warpforth_lsp.protocol import Protocol
from warpforth_lsp.run_diagnostics import RunDiagnostics
from warpforth_lsp.settings import Settings
from warpforth_lsp.worker_pool import WorkerPool

_LARGE_FILE_CHARACTERS = 50_000
_TYPING_PAUSE_SECONDS = 0.05
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class Session(LanguageServer):
    """The server for one client: its documents, settings and workers."""

    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("warpforth", warpforth.__version__, protocol_cls=Protocol)
        self.project = Project()
        self.documents = self.project.documents
        self.workers = WorkerPool()
        self.run_diagnostics = RunDiagnostics()
        self.settings = Settings()

    @property
    def encoding(self) -> str:
        """The encoding in whose code units the client counts columns."""
        chosen = self.workspace.position_encoding
        return str(getattr(chosen, "value", chosen))

    @property
    def folders(self) -> list[str]:
        """The paths of the workspace's folders."""
        roots = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri]
        return [path for uri in roots if uri and (path := path_of(uri))]

    def supports(self, capability: str) -> Any:
        return self.protocol.supports(capability)

    def report_server_error(self, error: Exception, source: Any) -> None:
        if not (source is JsonRpcException and self.protocol.report_if_not_json(error)):
            super().report_server_error(error, source)

    def show_message(self, message: str, type: types.MessageType = types.MessageType.Warning) -> None:
        self.window_show_message(types.ShowMessageParams(type, without_links(message)))

    def request(
        self, method: str, options: object = None, *, waits_for_typing: bool = False
    ) -> Callable[[_Handler], _Handler]:
        """Registers `handler(document, params)`. A request about a document that is not open gets null.

        `waits_for_typing` suits requests about a whole file. In a large file they wait for a pause in the typing, so
        that diagnostics come first and the client has time to cancel them.
        """

        def register(handler: _Handler) -> _Handler:
            def handle(params: Any) -> Any:
                document = self.documents.get(params.text_document.uri)
                return handler(document, params) if document else None

            async def handle_after_pause(params: Any) -> Any:
                if (document := self.documents.get(params.text_document.uri)) is None:
                    return None
                snapshot, seen = copy.copy(document), None  # the answer must be about the text as it was
                while len(document.file.text) > _LARGE_FILE_CHARACTERS and seen is not document.file:
                    seen = document.file
                    await asyncio.sleep(_TYPING_PAUSE_SECONDS)
                return handler(snapshot, params)

            self.feature(method, options)(handle_after_pause if waits_for_typing else handle)
            return handler

        return register
