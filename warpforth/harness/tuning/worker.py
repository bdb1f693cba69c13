"""A process for trials that could harm this one: a fault ruins a CUDA context, and only an exit stops its kernel."""

import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import Any

import psutil

from warpforth.errors import DeviceError, WarpForthError

# It takes its import path from us, and imports nothing of the caller's program.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_SECONDS_BETWEEN_LOOKS = 1.0


class WorkerLostError(Exception):
    """The worker did not start, or has ended without an answer."""


class Worker:
    """Holds one object in another process, and calls its `run`. What the process prints is discarded."""

    def __init__(self) -> None:
        if not sys.executable or getattr(sys, "frozen", False):
            raise WorkerLostError("this program has no Python to start")
        command = [sys.executable, "-P", "-c", _START, *(each for each in sys.path if isinstance(each, str))]
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            raise WorkerLostError(error.strerror) from None

    def hold(self, kind: type, *arguments: object) -> None:
        self._ask(kind, arguments)

    def run(self, request: object) -> Any:
        return self._ask(None, (request,))

    def _ask(self, kind: type | None, arguments: tuple[object, ...]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((kind, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            raise WorkerLostError(f"it ended with the status {self._process.returncode}") from None
        if isinstance(answer, DeviceError):
            raise answer
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def serve() -> None:
    """The worker's loop."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    threading.Thread(target=_end_with, args=(psutil.Process().parent(),), daemon=True).start()
    held: Any = None
    while True:
        kind, arguments = pickle.load(sys.stdin.buffer)
        answer: object = None
        try:
            if kind is None:
                answer = held.run(*arguments)
            else:
                held = None  # frees its memory first
                held = kind(*arguments)
        except WarpForthError as error:
            answer = DeviceError(str(error))
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def _end_with(parent: psutil.Process | None) -> None:
    """Keeps a kernel that never ends from outliving the program."""
    while parent is not None and parent.is_running():
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)
