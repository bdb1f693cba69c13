"""Launches that are kept, to be run again without their checks or the Python between them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from warpforth.errors import ArgumentError

if TYPE_CHECKING:
    from warpforth.runtime.dispatch import Request
    from warpforth.runtime.replay import Replay

# The requests of each open recording, the innermost last.
_open: ContextVar[tuple[list[Request], ...]] = ContextVar("recordings", default=())


class Recording:
    """Made by `warpforth.record`. It holds its launches' arrays."""

    def __init__(self) -> None:
        self._requests: list[Request] = []
        self._replay: Replay | None = None

    def __len__(self) -> int:
        return len(self._requests)

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} launch{'es' * (len(self) != 1)}>"

    def replay(self, *, timeout: float | None = None) -> None:
        """Runs the launches again, in order, on the same memory and with the same scalars, devices and streams.

        As with one launch, it does not wait for a GPU if all the arrays are there and there is no `timeout`.
        """
        if self._replay is None:
            raise ArgumentError("a recording can be replayed only once its `with` block has ended without an error")
        self._replay.run(timeout)
        if is_recording():
            keep(*self._requests)


@contextmanager
def record() -> Iterator[Recording]:
    """This thread's launches inside the `with` run as usual, and are kept in the `Recording`."""
    from warpforth.runtime.replay import Replay  # which loads NumPy

    recording = Recording()
    token = _open.set((*_open.get(), recording._requests))
    try:
        yield recording
    finally:
        _open.reset(token)
    recording._replay = Replay(recording._requests)


def keep(*requests: Request) -> None:
    for kept in _open.get():
        kept.extend(requests)


def is_recording() -> bool:
    return bool(_open.get())
