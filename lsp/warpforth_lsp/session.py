"""The server's state, and the registration of request handlers, which run on threads."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import psutil
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

import warpforth
from warpforth import cancellation
from warpforth.frontend.project.workspace import FileChangedError, IndexCache, Workspace
from warpforth_lsp import progress
from warpforth_lsp.diagnostics_json import SentDiagnostics
from warpforth_lsp.document import Document
from warpforth_lsp.documents import ContentModifiedError, Documents
from warpforth_lsp.markup import without_links
from warpforth_lsp.open_files import OpenFiles
from warpforth_lsp.paths import path_of
from warpforth_lsp.protocol import Json, Protocol
from warpforth_lsp.run_diagnostics import RunDiagnostics
from warpforth_lsp.settings import Settings
from warpforth_lsp.worker_pool import WorkerPool

_LARGE_FILE_CHARACTERS = 50_000
_TYPING_PAUSE_SECONDS = 0.05
_SILENT_SECONDS = 0.2  # a search that takes longer shows its progress
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


async def _on_a_thread(work: Callable[[], Json]) -> Json:
    """Does some work on a thread. Cancelling this stops that too, at its next checkpoint."""
    stop = threading.Event()

    def run() -> Json:
        cancellation.signal.set(stop)
        return work()

    try:
        return await asyncio.to_thread(run)
    finally:
        stop.set()


class Session(LanguageServer):
    """The server for one client: its documents, settings and workers."""

    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("warpforth", warpforth.__version__, protocol_cls=Protocol)
        self.documents = Documents(lambda: (self.folders, self.encoding, self.settings.include_path))
        self.documents.on_error = lambda error: self.report_server_error(error, JsonRpcException)
        self.workers = WorkerPool()
        self.run_diagnostics = RunDiagnostics()
        self.settings = Settings()
        self.client: Future[psutil.Process] = Future()
        self.sent_diagnostics: dict[str, SentDiagnostics] = {}  # of each open document, by URI
        self.answering: set[asyncio.Task[Any]] = set()  # the requests under way, but for the commands
        self.handlers: dict[str, Callable[..., object]] = {}  # those given to `request`, by method
        self._indexes: IndexCache = {}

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

    def end_with(self, process_id: int | None) -> None:
        """Has the server end when a process does. One that it cannot see, as from a container, is not watched."""
        if process_id and not self.client.done():
            with suppress(psutil.Error, ValueError, OverflowError):
                self.client.set_result(psutil.Process(process_id))

    def supports(self, capability: str) -> Any:
        return self.protocol.supports(capability)

    def report_server_error(self, error: Exception, source: Any) -> None:
        if not (source is JsonRpcException and self.protocol.report_if_not_json(error)):
            super().report_server_error(error, source)

    def show_message(self, message: str, type: types.MessageType = types.MessageType.Warning) -> None:
        self.window_show_message(types.ShowMessageParams(type, without_links(message)))

    def request(
        self, method: str, options: object = None, *, waits_for_typing: bool = False, searches: str = ""
    ) -> Callable[[_Handler], _Handler]:
        """Registers `handler(document, params)`, to run on a thread. A document that is not open gets null.

        `waits_for_typing` suits a costly request that a client makes by itself after each edit. In a large file it
        starts after a pause, so that diagnostics come first, and the next edit ends it. With `searches`, which titles
        its progress, the handler also gets a `Workspace`.
        """

        def register(handler: _Handler) -> _Handler:
            async def compute(document: Document, params: Any, delay: float = 0) -> Json:
                if delay:
                    await asyncio.sleep(delay)
                if searches:
                    return await self.search(searches, params, document.files, partial(handler, document, params))
                return await _on_a_thread(lambda: self.protocol.encode(handler(document, params)))

            async def answer(params: Any) -> Json | None:
                if (uri := params.text_document.uri) not in self.documents:
                    while self.documents.checking:  # the answer then tells a client that all diagnostics are out
                        await asyncio.wait(self.documents.checking)
                    return None
                edit, document = self.documents.next_edit(uri), await self.documents.current(uri)
                if not waits_for_typing or len(document.text.content) <= _LARGE_FILE_CHARACTERS:
                    return await compute(document, params)
                job = asyncio.create_task(compute(document, params, _TYPING_PAUSE_SECONDS))
                try:
                    await asyncio.wait(list[asyncio.Future[Any]]([job, edit]), return_when=asyncio.FIRST_COMPLETED)
                    if not job.done():
                        raise ContentModifiedError
                    return job.result()
                finally:
                    job.cancel()

            self.async_request(method, options)(answer)
            self.handlers[method] = handler
            return handler

        return register

    def async_request(self, method: str, options: object = None) -> Callable[[Callable[[Any], Awaitable[Any]]], None]:
        """Registers `handler(params)`, to run on the event loop."""

        def register(handler: Callable[[Any], Awaitable[Any]]) -> None:
            async def answer(params: Any) -> Any:
                if task := asyncio.current_task():
                    self.answering.add(task)
                    task.add_done_callback(self.answering.discard)
                return await handler(params)

            self.feature(method, options)(answer)

        return register

    async def search(self, title: str, params: Any, files: OpenFiles, find: Callable[[Workspace], object]) -> Json:
        """Runs `find` on a thread, and shows its progress."""
        latest = 0, 0

        def note_progress(done: int, total: int) -> None:
            nonlocal latest
            latest = done, total

        # The libraries of closed files are dropped with this copy of the project.
        workspace = Workspace(files.project.with_edits({}), files.folders, self._indexes, note_progress)
        job = asyncio.create_task(_on_a_thread(lambda: self.protocol.encode(find(workspace))))
        token = getattr(params, "work_done_token", None)
        try:
            if token is not None or (await asyncio.wait([job], timeout=_SILENT_SECONDS))[1]:
                async with progress.indicator(self, title, token, has_percentage=True) as report:
                    while (await asyncio.wait([job], timeout=_SILENT_SECONDS))[1]:
                        report(f"{latest[0]:,} of {latest[1]:,} files", 100 * latest[0] // max(latest[1], 1))
            return await job
        except FileChangedError:
            raise ContentModifiedError from None
        finally:
            job.cancel()
