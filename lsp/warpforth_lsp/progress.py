"""A progress indicator in the client, which the user may cancel."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from warpforth_lsp.markup import without_links
from warpforth_lsp.session import Session

_CREATION_TIMEOUT_SECONDS = 1.0


@asynccontextmanager
async def indicator(
    server: Session, title: str, token: types.ProgressToken | None
) -> AsyncIterator[Callable[[str], None]]:
    """Shows a progress indicator, and yields a function that sets its message.

    `token` is the client's, if it sent one. Cancelling the indicator cancels the current task.
    """
    progress, task = server.work_done_progress, asyncio.current_task()
    token = await _create_token(server) if token is None else token
    if token is None or task is None:
        yield lambda message: None
        return
    progress.begin(token, types.WorkDoneProgressBegin(without_links(title), cancellable=True))
    progress.tokens[token].add_done_callback(lambda cancelled: task.cancel())
    try:
        yield lambda message: progress.report(token, types.WorkDoneProgressReport(message=message))
    finally:
        progress.end(token, types.WorkDoneProgressEnd())


async def _create_token(server: Session) -> str | None:
    if not server.supports("window.work_done_progress"):
        return None
    token = str(uuid.uuid4())
    try:
        await asyncio.wait_for(server.work_done_progress.create_async(token), _CREATION_TIMEOUT_SECONDS)
    except (TimeoutError, JsonRpcException):
        return None
    return token
