"""Locks that a forked child finds free. The thread that held one in the parent is not there to release it."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

_Value = TypeVar("_Value")
_locks: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock() -> threading.Lock:
    _locks.add(lock := threading.Lock())
    return lock


class cached_property(functools.cached_property[_Value]):
    """Python 3.12's, which has no lock. That of 3.11 holds one for all the instances of a class."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


def _free_all() -> None:
    for lock in _locks:
        lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_all)
