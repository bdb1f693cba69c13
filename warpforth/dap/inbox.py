"""The requests that wait for the adapter, and how one of them cuts short the work on an earlier one."""

import queue
import threading
from typing import NamedTuple

from warpforth.dap.wire import Malformed, Request
from warpforth.debugger.deadlines import Deadline

ENDING = ("disconnect", "terminate", "restart")
_MOVING = ("continue", "next", "stepIn", "stepOut", "stepBack", "reverseContinue")
_OPTIONAL = ("warpforth/lineValues",)  # of no use once the thread has moved
_ENDING_SECONDS = 1  # for the requests before one that ends the session


class Letter(NamedTuple):
    message: Request | Malformed
    deadline: Deadline


class Inbox:
    """One thread puts requests in, and another takes them out in order."""

    def __init__(self) -> None:
        self._queue = queue.SimpleQueue[Letter | None]()
        self._lock = threading.Lock()
        self._unanswered: dict[int, Letter] = {}  # by identity

    def put(self, message: Request | Malformed) -> None:
        letter = Letter(message, Deadline())
        with self._lock:
            if isinstance(message, Request):
                for earlier, deadline in self._unanswered.values():
                    _overtake(message, earlier, deadline)
            self._unanswered[id(letter)] = letter
        self._queue.put(letter)

    def wake(self) -> None:
        self._queue.put(None)

    def take(self) -> Letter | None:
        """Waits for a request, or gives None after `wake`."""
        return self._queue.get()

    def answered(self, letter: Letter) -> None:
        with self._lock:
            del self._unanswered[id(letter)]


def _overtake(later: Request, earlier: Request | Malformed, deadline: Deadline) -> None:
    if isinstance(earlier, Malformed):
        return
    is_cancelled = isinstance(later.arguments, dict) and later.arguments.get("requestId") == earlier.seq
    if (later.command == "cancel" and is_cancelled) or (later.command in _MOVING and earlier.command in _OPTIONAL):
        deadline.set()
    elif later.command in ENDING:
        deadline.shorten(_ENDING_SECONDS)
