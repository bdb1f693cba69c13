"""Launches and copies that are kept, to be run again without their checks or the Python between them."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

from warpforth.errors import ArgumentError
from warpforth.runtime.devices.base import RecordedLaunch
from warpforth.runtime.replay import Replay, Step
from warpforth.runtime.untraced import untraced

# A copy of the context, such as a task's, may go to another thread or outlive the `with`.
_entered: ContextVar[tuple[Recording, ...]] = ContextVar("recordings", default=())

# False in nearly every launch, at less cost than `is_recording`, which must confirm it.
may_be_recording = _entered.get


class Recording:
    """Launches and copies that can be replayed. It is made by `warpforth.record`, and holds their arrays."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._held: list[object] = []
        self._thread: int | None = None  # whose launches it keeps, while it is open
        self._replay: Replay | None = None

    def __len__(self) -> int:
        return sum(isinstance(step.command, RecordedLaunch) for step in self._steps)

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} {'launch' if len(self) == 1 else 'launches'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a recording holds addresses, so it cannot be pickled or copied: record the launches again")

    @untraced
    def replay(self, *, timeout: float | None = None) -> None:
        """Repeats the launches and copies, in order, on the same memory and with the same scalars, devices and streams.

        As with one launch, it does not wait for a GPU if all the arrays are there and there is no `timeout`.
        """
        if self._replay is None:
            raise ArgumentError("a recording can be replayed only once its `with` block has ended without an error")
        self._replay.run(timeout)
        for outer in _open():
            outer._steps += self._steps
            outer._held += self._held


@contextmanager
def record() -> Iterator[Recording]:
    """This thread's launches and copies inside the `with` run as usual, and are kept in the `Recording`."""
    recording = Recording()
    recording._thread = threading.get_ident()
    token = _entered.set((*_open(), recording))
    try:
        yield recording
    finally:
        recording._thread = None
        _entered.reset(token)
    recording._replay = Replay(recording._steps)


@contextmanager
def suspended() -> Iterator[None]:
    """Keeps the launches and copies inside the `with` out of the recordings that are open."""
    token = _entered.set(())
    try:
        yield
    finally:
        _entered.reset(token)


def keep(step: Step) -> None:
    """Adds a step to each recording that this thread has open."""
    for recording in _open():
        recording._steps.append(step)


def hold(needed: object) -> None:
    """Keeps an object alive for as long as the recordings that this thread has open."""
    for recording in _open():
        recording._held.append(needed)


def is_recording() -> bool:
    return bool(_open())


def _open() -> Sequence[Recording]:
    entered = _entered.get()
    return entered and [each for each in entered if each._thread == threading.get_ident()]
