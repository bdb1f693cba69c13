"""Runs a session's motions on a thread of their own, so that requests are answered in the meantime."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event

from warpforth.cancellation import CancelledError
from warpforth.debugger.deadlines import cancelled_by
from warpforth.debugger.motions import Exit, Motion, Stop


class Runner:
    """Runs one motion at a time, and calls `on_end` from its thread when that has ended."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._thread = ThreadPoolExecutor(1, "motion")
        self._signal = Event()
        self._running: tuple[Motion, Future[Stop | Exit]] | None = None

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def start(self, motion: Motion) -> None:
        self._signal.clear()
        self._running = motion, (future := self._thread.submit(self._run, motion))
        future.add_done_callback(lambda _: self._on_end())

    def _run(self, motion: Motion) -> Stop | Exit:
        with cancelled_by(self._signal):
            return motion.run()

    def result(self, seconds: float) -> Stop | Exit | None:
        """How the motion has ended, if it does in some time. Raises whatever it raised."""
        if not self._running or not wait([future := self._running[1]], seconds).done:
            return None
        self._running = None
        return future.result()

    def halt(self) -> Motion | None:
        """Cancels the motion, and returns it. If it has ended first, its result is left to be taken."""
        if not self._running:
            return None
        motion, future = self._running
        self._signal.set()
        if not isinstance(future.exception(), CancelledError):
            return None
        self._running = None
        return motion

    def abandon(self) -> None:
        self.halt()
        self._running = None
