"""A progress indicator in the client, which the user may cancel."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from warpforth_lsp.markup import without_links
from warpforth_lsp.protocol import Protocol

_CREATION_TIMEOUT_SECONDS = 1.0


@asynccontextmanager
async def indicator(
    server: LanguageServer, title: str, token: types.ProgressToken | None, *, has_percentage: bool = False
) -> AsyncIterator[Callable[..., None]]:
    """Shows a progress indicator, and yields a function that sets its message, and perhaps its percentage.

    `token` is the client's, if it sent one. Cancelling the indicator cancels the current task.
    """
    progress, task = server.work_done_progress, asyncio.current_task()
    token = await _create_token(server) if token is None else token
    if token is None or task is None:
        yield lambda message, percentage=None: None
        return
    progress.begin(
        token,
        types.WorkDoneProgressBegin(without_links(title), cancellable=True, percentage=0 if has_percentage else None),
    )
    progress.tokens[token].add_done_callback(lambda cancelled: task.cancel())
    try:
        yield lambda message, percentage=None: progress.report(
            token, types.WorkDoneProgressReport(message=message, percentage=percentage)
        )
    finally:
        progress.end(token, types.WorkDoneProgressEnd())
        progress.tokens.pop(token, None)


async def _create_token(server: LanguageServer) -> str | None:
    assert isinstance(server.protocol, Protocol)
    if not server.protocol.supports("window.work_done_progress"):
        return None
    token = str(uuid.uuid4())
    try:
        await asyncio.wait_for(server.work_done_progress.create_async(token), _CREATION_TIMEOUT_SECONDS)
    except (TimeoutError, JsonRpcException):
        return None
    return token
