"""What a debugging session is asked to do, and how that ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from warpforth.debugger.problems import Moment, Problem


class Reason(Enum):
    ENTRY = auto()
    STEP = auto()
    BREAKPOINT = auto()
    ACCESS = auto()
    PROBLEM = auto()
    PAUSE = auto()
    SWITCH = auto()
    END = auto()


@dataclass(frozen=True)
class Stop:
    """Where a session stands, and why."""

    reason: Reason
    at: Moment  # with no step if the thread has not started
    description: str = ""  # in two or three words
    breakpoints: Sequence[int] = ()
    problem: Problem | None = None
    others: Sequence[Moment] = ()  # a race's access in another thread
    running: int | None = None  # at a pause, another thread that was still running


class Exit(NamedTuple):
    """The launch has run to its end."""

    is_ok: bool


class Motion(NamedTuple):
    """A move to the next stop, which may take any time."""

    run: Callable[[], Stop | Exit]  # may be cancelled, and then called again to go on
    reached: Callable[[], Moment]  # where to stop if it is paused instead
