"""Serves one client on standard input and output."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import PurePath
from typing import BinaryIO, NoReturn

from warpforth.cancellation import CancelledError
from warpforth.dap.adapter import Adapter, Handler, NotStoppedError
from warpforth.dap.arguments import Arguments
from warpforth.dap.inbox import Inbox
from warpforth.dap.launch import ReadSet
from warpforth.dap.requests import breakpoints, evaluation, frames, lifecycle, moving, variables
from warpforth.dap.wire import Json, Malformed, Request, Writer, read_requests
from warpforth.debugger.deadlines import cancelled_by
from warpforth.diagnostics.diagnostic import Severity
from warpforth.errors import ArgumentError, CompileError, WarpForthError
from warpforth.text import clipped, count, quoted

_HANDLERS: dict[str, Handler] = {
    command: handler
    for module in (lifecycle, breakpoints, moving, frames, variables, evaluation)
    for command, handler in module.HANDLERS.items()
}
_LAST_WORK_SECONDS = 3  # after which the adapter leaves work that cannot be cancelled, such as LLVM's
_SWITCH_SECONDS = 0.0005  # that a request waits for a motion which is busy in Python, each time that it needs to
_END_OF_INPUT = Request(-1, "end of input")


def serve(read_set: ReadSet) -> NoReturn:
    """Answers requests until the client disconnects or closes the input, and then ends the process."""
    incoming, outgoing = _take_standard_streams()
    sys.setswitchinterval(_SWITCH_SECONDS)
    inbox, writer = Inbox(), Writer(outgoing)
    adapter = Adapter(writer, read_set, inbox.wake)
    threading.Thread(target=_read, args=(incoming, inbox, writer), daemon=True).start()
    while not adapter.is_disconnected:
        letter = inbox.take()
        adapter.afterwards.append(adapter.settle)
        _catch_up(adapter)
        if letter is None:
            continue
        if letter.message is _END_OF_INPUT:
            break
        with cancelled_by(letter.deadline):
            _answer(adapter, letter.message)
        inbox.answered(letter)
        _catch_up(adapter)
    _exit()


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keeps both streams for the protocol. What the sanitizer's runs print is dropped, since the traces repeat it."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return incoming, outgoing


def _read(stream: BinaryIO, inbox: Inbox, writer: Writer) -> NoReturn:
    last = None
    with suppress(OSError):
        for message in read_requests(stream):
            inbox.put(message)
            if isinstance(message, Request) and message.command == "disconnect":
                last = message
                break
    inbox.put(_END_OF_INPUT)
    time.sleep(_LAST_WORK_SECONDS)
    if last:
        writer.respond(last)
    _exit()


def _exit() -> NoReturn:
    os._exit(0)  # an orderly exit would wait for a kernel that is running, and could pull LLVM from under a compile


def _answer(adapter: Adapter, message: Request | Malformed) -> None:
    writer = adapter.writer
    if isinstance(message, Malformed):
        print(f"error: {message.reason}", file=sys.stderr, flush=True)  # a client may not know what is being answered
        writer.refuse(message.request, message.reason)
        return
    try:
        writer.respond(message, _handle(adapter, message))
    except CancelledError:
        writer.refuse(message, "the request was cancelled", code="cancelled")
    except NotStoppedError as error:
        writer.refuse(message, str(error), code="notStopped")
    except Exception as error:
        writer.refuse(message, _explained(error), is_shown=message.command in ("launch", "attach", "restart"))


def _handle(adapter: Adapter, request: Request) -> Json | None:
    if not (handler := _HANDLERS.get(request.command)):
        raise ArgumentError(f"the adapter has no request {quoted(request.command)}")
    if request.command == "disconnect":  # which nothing may make fail, because no more is read after it
        return handler(adapter, Arguments(None))
    if not adapter.is_initialized and request.command != "initialize":
        raise ArgumentError(f"`initialize` must come before {quoted(request.command)}")
    return handler(adapter, Arguments(request.arguments))


def _catch_up(adapter: Adapter) -> None:
    """Does what belongs to no response. A failure there would leave the client waiting, so it ends the session."""
    try:
        while adapter.afterwards:
            adapter.afterwards.pop(0)()
    except Exception as error:
        adapter.console.notice(_explained(error))
        adapter.afterwards.clear()
        adapter.terminate()


def _explained(error: Exception) -> str:
    if isinstance(error, CompileError) and (errors := [e for e in error.diagnostics if e.severity is Severity.ERROR]):
        # One line, because an editor shows it in a dialog. The console has the reports in full.
        first, more = errors[0], f" (and {count(len(errors) - 1, 'more error')})" if errors[1:] else ""
        place = f"{PurePath(first.file).name}:{first.line}:{first.column}"
        return clipped(f"{place}: error[{first.code}]: {first.message}{more}")
    if isinstance(error, WarpForthError):
        return clipped(str(error))
    return "there is not enough memory" if isinstance(error, MemoryError) else clipped(f"internal error: {error!r}")
