"""Launches and copies that are kept, to be run again without their checks or the Python between them."""

from __future__ import annotations

import operator
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, SupportsIndex

from warpforth.dtypes import CELL_MAX
from warpforth.errors import ArgumentError
from warpforth.runtime.devices.base import RecordedLaunch
from warpforth.runtime.replay import Replay, Step
from warpforth.runtime.untraced import untraced
from warpforth.text import quoted

_MOST_REPEATED_STEPS = 4096  # that a replay adds to an open recording. More are kept as one step.

# A copy of the context, such as a task's, may go to another thread or outlive the `with`.
_entered: ContextVar[tuple[Recording, ...]] = ContextVar("recordings", default=())

# False in nearly every launch, at less cost than `is_recording`, which must confirm it.
may_be_recording = _entered.get


class Recording:
    """Launches and copies that can be replayed. It is made by `warpforth.record`, and holds their arrays."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._launches = 0
        self._held: list[object] = []
        self._thread: int | None = None  # whose launches it keeps, while it is open
        self._replay: Replay | None = None

    def __len__(self) -> int:
        return self._launches

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} {'launch' if len(self) == 1 else 'launches'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a recording holds addresses, so it cannot be pickled or copied: record the launches again")

    @untraced
    def replay(self, times: SupportsIndex = 1, *, timeout: float | None = None) -> None:
        """Repeats the launches and copies, in order, on the same memory and with the same scalars, devices and streams.

        It does so as many `times`, all within the `timeout`. As with one launch, it does not wait for a GPU if all the
        arrays are there and there is no `timeout`.
        """
        if self._replay is None:
            raise ArgumentError("a recording can be replayed only once its `with` block has ended without an error")
        times = times if type(times) is int and 0 <= times <= CELL_MAX else _checked_times(times)
        self._replay.run(timeout, times)
        for outer in _open():
            outer._steps += self._repeated(self._replay, times)
            outer._launches += self._launches * times
            outer._held += self._held

    def _repeated(self, replay: Replay, times: int) -> list[Step]:
        if times == 1 or len(self._steps) * times <= _MOST_REPEATED_STEPS:
            return self._steps * times
        # Steps that do nothing still have an outer replay check that their arrays have not moved.
        checks = [step._replace(run_alone=None) for step in self._steps]
        device = max((step.device for step in self._steps), key=lambda each: each.has_streams)
        return [*checks, Step(device, None, lambda timeout: replay.run(timeout, times), {}, [])]


def _checked_times(times: Any) -> int:
    try:
        if type(times) is not bool and 0 <= operator.index(times) <= CELL_MAX:
            return operator.index(times)
    except TypeError:
        pass
    given = "one outside that" if type(times) is int and times.bit_length() > 64 else quoted(repr(times))
    raise ArgumentError(f"replay: `times` is an integer from 0 to 2^63-1, and not {given}")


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
        recording._launches += isinstance(step.command, RecordedLaunch)


def hold(needed: object) -> None:
    """Keeps an object alive for as long as the recordings that this thread has open."""
    for recording in _open():
        recording._held.append(needed)


def is_recording() -> bool:
    return bool(_open())


def _open() -> Sequence[Recording]:
    entered = _entered.get()
    return entered and [each for each in entered if each._thread == threading.get_ident()]
