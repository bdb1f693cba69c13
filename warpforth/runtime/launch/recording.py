"""Launches that are kept, to be run again without their checks or the Python between them."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from warpforth.errors import ArgumentError
from warpforth.runtime.untraced import untraced

if TYPE_CHECKING:
    from warpforth.runtime.arrays import ArrayRecord
    from warpforth.runtime.arrays.copying import Copy
    from warpforth.runtime.launch.dispatch import Request
    from warpforth.runtime.launch.replay import Replay

# A copy of the context, such as a task's, may go to another thread or outlive the `with`.
_entered: ContextVar[tuple[Recording, ...]] = ContextVar("recordings", default=())


class Step(NamedTuple):
    work: Request | Copy
    arrays: Mapping[str, ArrayRecord]  # with their placements, by what a message calls each
    is_launch: bool


class Recording:
    """Made by `warpforth.record`. It holds its launches' arrays."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._thread: int | None = None  # whose launches it keeps, while it is open
        self._replay: Replay | None = None

    def __len__(self) -> int:
        return sum(step.is_launch for step in self._steps)

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} launch{'es' * (len(self) != 1)}>"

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


@contextmanager
def record() -> Iterator[Recording]:
    """This thread's launches and copies inside the `with` run as usual, and are kept in the `Recording`."""
    from warpforth.runtime.launch.replay import Replay  # which loads NumPy

    recording = Recording()
    recording._thread = threading.get_ident()
    token = _entered.set((*_open(), recording))
    try:
        yield recording
    finally:
        recording._thread = None
        _entered.reset(token)
    recording._replay = Replay(recording._steps)


def keep(step: Step) -> None:
    for recording in _open():
        recording._steps.append(step)


def is_recording() -> bool:
    return bool(_entered.get() and _open())


def _open() -> Sequence[Recording]:
    entered = _entered.get()
    return entered and [each for each in entered if each._thread == threading.get_ident()]
