"""Runs compilations on a thread of their own, and starts any thread whose stack must have a known size."""

import functools
import queue
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from warpforth import forks
from warpforth.ir.float_mode import default_float_mode

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")

# LLVM recurses along chains of instructions. Pages that it does not reach cost nothing.
_COMPILER_STACK_BYTES = 128 * 2**20

# The size of new threads' stacks is a setting of the whole process.
_starting = threading.RLock()
forks.other_locks.append(_starting)


class _CompilerThread(threading.Thread):
    """Runs jobs in turn. It outlives each, since starting a thread is a few percent of a small kernel's time."""

    def __init__(self) -> None:
        super().__init__(name="warpforth-compiler", daemon=True)
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def run(self) -> None:
        while True:
            self.jobs.get()()


_compiler: _CompilerThread | None = None


def start(thread: threading.Thread, stack_bytes: int) -> None:
    """Starts a thread with a stack of this size."""
    with _starting:
        usual = threading.stack_size(stack_bytes)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)


def _compiler_thread() -> _CompilerThread:
    global _compiler
    with _starting:
        if not (_compiler and _compiler.is_alive()):  # a forked child has none
            start(thread := _CompilerThread(), _COMPILER_STACK_BYTES)
            _compiler = thread
        return _compiler


def on_compiler_thread(compile: Callable[_Params, _Result]) -> Callable[_Params, _Result]:
    """Makes a function run in a thread with a deep stack and the default float mode, while no other compiles or forks.

    The caller waits in Python, where Ctrl-C can reach it.
    """

    @functools.wraps(compile)
    def run(*args: _Params.args, **named: _Params.kwargs) -> _Result:
        if isinstance(threading.current_thread(), _CompilerThread):
            return compile(*args, **named)
        made: list[_Result] = []
        raised: list[BaseException] = []
        done = threading.Lock()

        def work() -> None:
            try:
                with forks.compiling, default_float_mode():
                    made.append(compile(*args, **named))
            except BaseException as error:
                raised.append(error)
            done.release()

        done.acquire()
        _compiler_thread().jobs.put(work)
        done.acquire()
        if raised:
            raise raised.pop()
        return made.pop()

    return run
