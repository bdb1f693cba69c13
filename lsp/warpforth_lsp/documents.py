"""The open documents, and the queue that checks them.

An edit changes a buffer's text at once, and checking follows on a thread. While that is busy, a newer version takes the
place of one that waits, so however fast the typing, the latest text is at most two checks away. Quick checks have a
thread of their own, so that a large file holds up no other.
"""

import asyncio
import os
import reprlib
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from warpforth.frontend.program.checker import LibraryCache
from warpforth.frontend.program.includes import IncludeError
from warpforth.frontend.project.files import FileId, identity
from warpforth.frontend.project.project import Project
from warpforth_lsp.document import Document
from warpforth_lsp.open_files import OpenFiles
from warpforth_lsp.paths import path_of
from warpforth_lsp.text import Text

# A check is expected to be quick if the last one took less than this or, for the first, if the text is this short.
_QUICK_SECONDS, _QUICK_CHARACTERS = 0.05, 20_000
# A client asks again and again for the revision of a closed file whose results it shows.
_MOST_CLOSED_FILES = 4


class ContentModifiedError(JsonRpcException):
    """A request is about a text that was replaced before it could be checked."""

    def __init__(self) -> None:
        super().__init__("the document has changed since this request", types.LSPErrorCodes.ContentModified)


class UnreadableFileError(JsonRpcInvalidParams):
    """A URI names neither an open document nor a file that can be read."""


@dataclass(eq=False)
class _Buffer:
    uri: str
    path: str
    version: int
    text: Text
    accepted: Document | None = None  # the last that was up to date when its check ended
    last_checked: Document | None = None  # which the next check starts from, even if an edit has overtaken it
    check: "_Check | None" = None  # of this text, unless `accepted` is up to date
    seconds: float = 0  # that the last check took
    included: set[FileId] = field(default_factory=set)
    next_edit: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def is_quick(self) -> bool:
        return self.seconds < _QUICK_SECONDS if self.last_checked else len(self.text.content) < _QUICK_CHARACTERS


@dataclass(eq=False)
class _Check:
    buffer: _Buffer
    version: int
    text: Text
    is_urgent: bool  # False if only an included file has changed, and nobody has asked
    is_quick: bool
    waiters: list[asyncio.Future[Document]] = field(default_factory=list)


class Documents:
    """Only the event loop may call this. `on_checked` gets each new version, with the one that it got before."""

    def __init__(self, settings: Callable[[], tuple[Sequence[str], str, Sequence[str]]]) -> None:
        """`settings` gives the workspace's folders, the client's position encoding and the include path."""
        self.on_checked: Callable[[Document, Document | None], None] = lambda document, before: None
        self.on_idle: Callable[[], None] = lambda: None  # when no check is waiting
        self.on_error: Callable[[Exception], None] = lambda error: None
        self._settings = settings
        self._buffers: dict[str, _Buffer] = {}  # by URI, with the one that was edited last at the end
        self._libraries: LibraryCache = {}
        self._queue: list[_Check] = []
        self._checkers: dict[bool, asyncio.Task[None]] = {}  # by whether they take the quick checks
        self._closed: dict[str, Document] = {}  # the last that commands asked for, by URI

    def __contains__(self, uri: str) -> bool:
        return uri in self._buffers

    @property
    def checking(self) -> list[asyncio.Task[None]]:
        """The tasks that end when every document has been checked."""
        return [task for task in self._checkers.values() if not task.done()]

    def files(self) -> OpenFiles:
        """Takes a snapshot of the buffers."""
        buffers, (folders, encoding, include_path) = self._buffers.values(), self._settings()
        texts = {each.path: each.text.content for each in buffers}
        return OpenFiles(
            project=Project(texts, self._libraries, has_current_folder=False, include_path=include_path, roots=folders),
            uris={each.path: each.uri for each in buffers},
            versions={each.uri: each.version for each in buffers},
            folders=folders,
            encoding=encoding,
        )

    def open(self, uri: str, version: int, content: str) -> None:
        self.close(uri)
        buffer = _Buffer(uri, path_of(uri) or uri, version, Text(content, self._settings()[1]))
        self._buffers = {uri: buffer} | self._buffers  # a new tab on a file does not displace one that has edits
        self._enqueue(buffer, is_urgent=True)
        self._refresh_includers_of(buffer)

    def change(self, uri: str, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        if buffer := self._buffers.pop(uri, None):
            self._buffers[uri] = buffer
            self._drop_old_work(buffer)
            buffer.version, buffer.text = version, buffer.text.edited(changes)
            self._enqueue(buffer, is_urgent=True)
            self._refresh_includers_of(buffer)

    def close(self, uri: str) -> None:
        if buffer := self._buffers.pop(uri, None):
            self._drop_old_work(buffer)
            buffer.check = None
            self._refresh_includers_of(buffer)
            self.forget_unused_libraries()

    def refresh(self) -> None:
        """Checks again every document that includes something, since files or the include path have changed."""
        self._refresh(
            each for each in self._buffers.values() if each.check or (each.accepted and each.accepted.checked.included)
        )

    def forget_unused_libraries(self) -> None:
        users = (each.last_checked.checked for each in self._buffers.values() if each.last_checked)
        Project(libraries=self._libraries).forget_libraries_except(users)

    def if_checked(self, uri: str) -> Document | None:
        """Returns a document if its last check is up to date. Otherwise it is closed, or `on_checked` will get it."""
        buffer = self._buffers.get(uri)
        return buffer.accepted if buffer and not buffer.check else None

    def next_edit(self, uri: str) -> asyncio.Future[None]:
        """Returns a future that is done when an open document is next edited, or closed."""
        return self._buffers[uri].next_edit

    async def current(self, uri: str) -> Document:
        """Returns an open document as it is at this call. Raises `ContentModifiedError`.

        It reads the included files again, since a client need not report their changes.
        """
        buffer = self._buffers[uri]
        text, document = buffer.text, await self._checked(buffer)
        project = self.files().project
        is_stale = bool(document.checked.included) and await asyncio.to_thread(
            project.has_new_includes, document.checked
        )
        if is_stale and buffer.text is text and self._buffers.get(uri) is buffer:
            self._refresh([buffer])
            document = await self._checked(buffer)
        return replace(document, files=self.files())

    async def latest(self, uri: str) -> Document:
        """Returns a file, open or closed, as it is now or later. Raises `UnreadableFileError`."""
        while uri in self._buffers:
            with suppress(ContentModifiedError):
                return await self.current(uri)
        if (path := path_of(uri)) is None:
            raise UnreadableFileError(f"{reprlib.repr(uri)} is neither an open document nor a file")
        files = self.files()
        files = replace(files, project=files.project.with_edits({}))  # its libraries are not to be kept
        try:
            text = Text(files.project.read(path, path).text, files.encoding)
        except IncludeError as error:
            raise UnreadableFileError(str(error)) from None
        document = self._closed.pop(uri, None)
        is_same = document and document.text.content == text.content
        if not (document and is_same) or await asyncio.to_thread(files.project.has_new_includes, document.checked):
            document = await asyncio.to_thread(Document.check, uri, 0, text, files, document)
        self._closed = dict([*self._closed.items(), (uri, document)][-_MOST_CLOSED_FILES:])
        return replace(document, files=files)

    async def _checked(self, buffer: _Buffer) -> Document:
        if buffer.check is None and buffer.accepted:
            return buffer.accepted
        check = buffer.check or self._enqueue(buffer, is_urgent=True)
        check.is_urgent, check.is_quick = True, buffer.is_quick
        self._start_checker(quick=check.is_quick)
        check.waiters.append(asyncio.get_running_loop().create_future())
        return await check.waiters[-1]

    def _drop_old_work(self, buffer: _Buffer) -> None:
        buffer.next_edit.set_result(None)
        buffer.next_edit = asyncio.Future()
        for check in [each for each in self._queue if each.buffer is buffer]:
            if all(waiter.done() for waiter in check.waiters) or not buffer.is_quick:
                self._queue.remove(check)
                _answer(check, ContentModifiedError())

    def _refresh_includers_of(self, library: _Buffer) -> None:
        if others := [each for each in self._buffers.values() if each is not library and (each.included or each.check)]:
            keys = _keys_of([os.path.realpath(library.path)])
            # What a check that is under way includes is not known yet.
            self._refresh(each for each in others if each.check or not keys.isdisjoint(each.included))

    def _refresh(self, buffers: Iterable[_Buffer]) -> None:
        waiting = set(self._queue)
        for buffer in buffers:
            if buffer.check not in waiting:
                self._enqueue(buffer, is_urgent=bool(buffer.check and buffer.check.is_urgent))

    def _enqueue(self, buffer: _Buffer, *, is_urgent: bool) -> _Check:
        is_quick = is_urgent and buffer.is_quick  # what an included file's change will cost is not known
        check = buffer.check = _Check(buffer, buffer.version, buffer.text, is_urgent, is_quick)
        self._queue.append(check)
        self._start_checker(quick=is_quick)
        return check

    def _start_checker(self, *, quick: bool) -> None:
        if self._checkers.get(quick) not in self.checking:
            self._checkers[quick] = asyncio.create_task(self._check_all(quick=quick))

    async def _check_all(self, *, quick: bool) -> None:
        """Makes the quick checks, or the others. Each waits for the one before, which may be checking its library."""
        while waiting := [each for each in self._queue if each.is_quick == quick]:
            if not quick and self._checkers.get(True) in self.checking:
                await asyncio.wait([self._checkers[True]])
                continue
            check = max(waiting, key=lambda each: each.is_urgent)
            self._queue.remove(check)
            try:
                await self._run(check)
            except Exception as error:
                _answer(check, error)
                if check.buffer.check is check:
                    check.buffer.check = check.buffer.accepted = None
                self.on_error(error)
        if not self._queue:
            self.on_idle()

    async def _run(self, check: _Check) -> None:
        buffer = check.buffer
        document, buffer.seconds = await asyncio.to_thread(_timed_check, check, self.files(), buffer.last_checked)
        buffer.last_checked = document
        _answer(check, document)
        if buffer.check is check:
            before, buffer.accepted, buffer.check = buffer.accepted, document, None
            buffer.included = _keys_of(document.included_paths)
            self.on_checked(document, before)
            if before and before.checked.library_keys - document.checked.library_keys:
                self.forget_unused_libraries()


def _timed_check(check: _Check, files: OpenFiles, previous: Document | None) -> tuple[Document, float]:
    """Counts only this thread's time, or a small file would seem slow for having waited while a large one ran."""
    start = time.thread_time()
    document = Document.check(check.buffer.uri, check.version, check.text, files, previous)
    return document, time.thread_time() - start


def _answer(check: _Check, result: Document | Exception) -> None:
    for waiter in (each for each in check.waiters if not each.done()):
        if isinstance(result, Exception):
            waiter.set_exception(result)
        else:
            waiter.set_result(result)


def _keys_of(real_paths: Sequence[str]) -> set[FileId]:
    """Keys for some files that still match if a file is replaced, or is reached by another of its names."""
    return {*real_paths, *map(identity, real_paths)}
