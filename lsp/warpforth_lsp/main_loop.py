"""Reads the client's messages, and hands them to the protocol until the client ends."""

import asyncio
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import psutil
from lsprotocol import types
from pygls import io_
from pygls.exceptions import JsonRpcException

from warpforth_lsp.memory import Collector
from warpforth_lsp.session import Session

_THREADS = 32  # enough that a hover never waits for one
# Quick work is finished in the order of its messages. A check, or a request, that takes longer than this is passed.
_CHECK_SECONDS, _REQUEST_SECONDS = 0.03, 0.005
_NEVER_WAITING = (types.TEXT_DOCUMENT_DID_CHANGE, types.CANCEL_REQUEST, types.EXIT)
_LAST_WORK_SECONDS = 5  # for what is under way when the client is done
_POLLING_SECONDS = 1
_END = object()


async def run(server: Session) -> None:
    loop, inbox = asyncio.get_running_loop(), asyncio.Queue[Any]()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    server.protocol.set_writer(io_.StdoutWriter(sys.stdout.buffer))
    threading.Thread(target=_read_messages, args=(server, loop, inbox), daemon=True).start()
    tasks = [asyncio.create_task(each) for each in (_handle_messages(server, inbox), _until_client_dies(server))]
    try:
        for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
            task.result()
    finally:
        server.protocol.fall_silent()


def _read_messages(server: Session, loop: asyncio.AbstractEventLoop, inbox: asyncio.Queue[Any]) -> None:
    def put(message: object, *_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, message)

    receiver: Any = SimpleNamespace(structure_message=server.protocol.structure_message, handle_message=put)
    try:
        # Python cannot exit while a thread is reading `sys.stdin` itself.
        with open(os.dup(sys.stdin.fileno()), "rb") as stream:  # noqa: PTH123
            io_.run(threading.Event(), stream, receiver, error_handler=put)
    finally:
        put(_END)


async def _handle_messages(server: Session, inbox: asyncio.Queue[Any]) -> None:
    deadlines = WeakKeyDictionary[asyncio.Task[Any], float]()
    collector = Collector()
    while not server.protocol.has_exited:
        message = await inbox.get()
        method = message.get("method") if isinstance(message, dict) else None
        work = [task for task in (*server.answering, *server.documents.checking) if not task.done()]
        if work and (message is _END or method == types.SHUTDOWN):
            await asyncio.wait(work, timeout=_LAST_WORK_SECONDS)
        elif work and method not in _NEVER_WAITING:
            now = time.monotonic()
            for task in work:
                deadline = deadlines.setdefault(
                    task, now + (_REQUEST_SECONDS if task in server.answering else _CHECK_SECONDS)
                )
                if (left := deadline - time.monotonic()) > 0:
                    await asyncio.wait([task], timeout=left)
        if message is _END:
            return
        try:
            if isinstance(message, Exception):
                raise message
            server.protocol.handle_message(message)
        except BrokenPipeError:
            return
        except Exception as error:
            server.report_server_error(error, JsonRpcException)
        await asyncio.sleep(0)  # a request now takes hold of its document, before any later edit
        collector.note_activity()


async def _until_client_dies(server: Session) -> None:
    client = await asyncio.wrap_future(server.client)
    with suppress(psutil.NoSuchProcess):
        while client.is_running() and client.status() != psutil.STATUS_ZOMBIE:
            await asyncio.sleep(_POLLING_SECONDS)
