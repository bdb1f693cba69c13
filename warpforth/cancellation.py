"""Lets one thread stop another's work in the front end, which Python cannot do by force."""

from contextvars import ContextVar
from threading import Event

# The event by which the current context's work may be stopped.
signal = ContextVar[Event | None]("signal", default=None)


class CancelledError(Exception):
    """Unwinds work whose result nobody wants any more."""


def checkpoint() -> None:
    """Raises `CancelledError` if the current work has been cancelled. Long loops call it at each step."""
    if (event := signal.get()) and event.is_set():
        raise CancelledError
