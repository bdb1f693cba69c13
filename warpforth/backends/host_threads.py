"""The threads that compile kernels, and the starting of any thread whose stack must have a known size."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

from warpforth.ir.float_mode import default_float_mode

_Params, _Result = ParamSpec("_Params"), TypeVar("_Result")

# LLVM recurses along chains of instructions. Pages that it does not reach cost nothing.
_COMPILER_STACK_BYTES = 128 * 2**20

_compiling, _starting = threading.RLock(), threading.RLock()
# A fork waits for each in turn, since no thread would be left in the child to release it.
awaited_by_forks: list[AbstractContextManager[object]] = [_compiling, _starting]


class _CompilerThread(threading.Thread):
    pass


def start(thread: threading.Thread, stack_bytes: int) -> None:
    with _starting:
        usual = threading.stack_size(stack_bytes)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)


def on_compiler_thread(compile: Callable[_Params, _Result]) -> Callable[_Params, _Result]:
    """Runs a function in a thread with a deep stack and the default float mode, while no other compiles or forks.

    The caller waits in Python, where Ctrl-C can reach it.
    """

    @functools.wraps(compile)
    def run(*args: _Params.args, **named: _Params.kwargs) -> _Result:
        if isinstance(threading.current_thread(), _CompilerThread):
            return compile(*args, **named)
        made: list[_Result] = []
        raised: list[BaseException] = []

        def work() -> None:
            try:
                with _compiling, default_float_mode():
                    made.append(compile(*args, **named))
            except BaseException as error:
                raised.append(error)

        thread = _CompilerThread(target=work, name="warpforth-compiler", daemon=True)
        start(thread, _COMPILER_STACK_BYTES)
        thread.join()
        if raised:
            raise raised.pop()
        return made[0]

    return run


class _Fork(threading.local):
    """The locks that this thread holds for its fork: fewer than all, if Ctrl-C has cut the wait short."""

    def __init__(self) -> None:
        self._held: list[AbstractContextManager[object]] = []

    def begin(self) -> None:
        for lock in awaited_by_forks:
            lock.__enter__()
            self._held.append(lock)

    def end(self) -> None:
        while self._held:
            self._held.pop().__exit__(None, None, None)


if hasattr(os, "register_at_fork"):
    _fork = _Fork()
    os.register_at_fork(before=_fork.begin, after_in_parent=_fork.end, after_in_child=_fork.end)
