"""Lets a forked child compile and launch, although the threads that held locks at the fork are gone."""

import _imp
import functools
import importlib
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

# A launch may be the first to import these, in any thread.
_IMPORTED_LATE = ("warpforth", "cuda", "llvmlite", "ml_dtypes", "numpy", "platformdirs")
_SECONDS_TO_WAIT_FOR_IMPORTS = 10  # in case one is itself waiting for the thread that forks

# Held for the whole of each compilation, so a fork that has it finds none half done.
compiling = threading.RLock()
# Each is held only briefly once no thread is compiling or importing.
other_locks: list[AbstractContextManager[object]] = []
_freed_in_child: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock() -> threading.Lock:
    """A lock that a forked child finds free, whichever thread held it in the parent."""
    _freed_in_child.add(lock := threading.Lock())
    return lock


def _free_locks() -> None:
    for lock in _freed_in_child:
        lock._at_fork_reinit()


def _our_modules() -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] == "warpforth" and sys.modules.get(name)]


@contextmanager
def _imports_paused() -> Iterator[None]:
    """Lets other threads finish importing our modules, and begin no more. A child would wait for them for ever."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_IMPORTS
    _imp.acquire_lock()
    try:
        while _is_another_thread_importing() and time.monotonic() < deadline:
            _imp.release_lock()
            try:
                time.sleep(0.001)
            finally:
                _imp.acquire_lock()
        yield
    finally:
        _imp.release_lock()


def _is_another_thread_importing() -> bool:
    references = list(importlib._bootstrap._module_locks.items())  # type: ignore[attr-defined]
    locks = (reference() for name, reference in references if name.partition(".")[0] in _IMPORTED_LATE)
    return any(lock and lock.owner != threading.get_ident() for lock in locks)


class _Fork(threading.local):
    """Takes the locks before a fork, and releases them on both sides of it."""

    def __init__(self) -> None:
        self._held: list[AbstractContextManager[object]] = []  # fewer than all, if Ctrl-C has cut the wait short

    def begin(self) -> None:
        self._take(compiling)
        self._take(_imports_paused())
        for lock in other_locks:
            self._take(lock)

    def _take(self, lock: AbstractContextManager[object]) -> None:
        lock.__enter__()
        self._held.append(lock)

    def end(self) -> None:
        while self._held:
            self._held.pop().__exit__(None, None, None)


def _unlock_cached_properties() -> None:
    """Before Python 3.12, a cached property has one lock for all of its class's objects."""
    members = (member for name in _our_modules() for member in vars(sys.modules[name]).values())
    for attribute in (each for member in members if type(member) is type for each in vars(member).values()):
        if type(attribute) is functools.cached_property:
            vars(attribute)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    _fork = _Fork()
    os.register_at_fork(before=_fork.begin, after_in_parent=_fork.end, after_in_child=_fork.end)
    os.register_at_fork(after_in_child=_free_locks)
    if sys.version_info < (3, 12):
        os.register_at_fork(after_in_child=_unlock_cached_properties)
