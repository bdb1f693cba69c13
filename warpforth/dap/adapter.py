"""The state that the requests share: the client, its breakpoints, and the session, which is stopped or moving."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from warpforth.dap.arguments import Arguments
from warpforth.dap.breakpoints import Breakpoints
from warpforth.dap.console import Console
from warpforth.dap.coordinates import Coordinates
from warpforth.dap.handles import Handles
from warpforth.dap.launch import ReadSet
from warpforth.dap.runner import Runner
from warpforth.dap.wire import Json, Writer
from warpforth.debugger.inspection import Item
from warpforth.debugger.motions import Exit, Motion, Reason, Stop
from warpforth.debugger.problems import Moment
from warpforth.debugger.session import Session
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.watches import Watch
from warpforth.errors import ArgumentError, WarpForthError

_REASONS = {
    Reason.ENTRY: "entry",
    Reason.STEP: "step",
    Reason.ACCESS: "data breakpoint",
    Reason.PROBLEM: "exception",
    Reason.PAUSE: "pause",
    Reason.SWITCH: "goto",
    Reason.END: "end",
}
_SETTLING_SECONDS = 0.5  # that a request waits for a stop, if the client has not waited for one itself


class NotStoppedError(ArgumentError):
    """A request needs the session to be stopped."""


class Frame(NamedTuple):
    """A call in a thread's stack. A thread that has no step has one frame, which shows nothing."""

    at: Moment
    call: int = 0  # from the innermost


class Adapter:
    """Only the thread that answers requests uses it. That leaves the session alone while a motion runs."""

    def __init__(self, writer: Writer, read_set: ReadSet, wake: Callable[[], None]) -> None:
        """`wake` makes that thread call `settle`."""
        self.writer, self.read_set = writer, read_set
        self.runner = Runner(wake)
        self.afterwards: list[Callable[[], None]] = []  # to do once the request at hand has its response
        self.frames, self.items = Handles[Frame]("frame"), Handles[Item]("variable reference")
        self.watches: dict[tuple[TracedKernel, str], Watch] = {}
        self.launch_arguments: Arguments | None = None
        self.session: Session | None = None
        self.is_initialized = self.is_configured = self.is_started = self.is_disconnected = False
        self._thread_ids: dict[int, int] = {}  # from 1, since a thread's number may be 0 or need more than 31 bits
        self.meet(Arguments(None))

    def meet(self, client: Arguments) -> None:
        self.coordinates = Coordinates(client)
        self.console = Console(self.writer, self.coordinates)
        self.breakpoints = Breakpoints(self.coordinates)

    def thread_id(self, thread: int) -> int:
        return self._thread_ids.setdefault(thread, len(self._thread_ids) + 1)

    def thread_in(self, arguments: Arguments) -> int:
        """The thread that a request names, or else the followed one."""
        if (wanted := arguments.optional("threadId", int)) is None:
            return self.launched().threads.followed.thread
        if not 0 < wanted <= len(self._thread_ids):
            raise ArgumentError(f"there is no thread with the id {wanted}: `threads` lists them")
        return list(self._thread_ids)[wanted - 1]

    def launched(self) -> Session:
        if self.session is None:
            raise ArgumentError("the session has ended" if self.launch_arguments else "no kernel has been launched")
        return self.session

    def stopped(self) -> Session:
        """The session, which stands at a stop. Raises `ArgumentError` otherwise."""
        self.settle(_SETTLING_SECONDS)
        session = self.launched()
        if not self.is_started:
            raise ArgumentError("the kernel has not started: it waits for `configurationDone`")
        if self.runner.is_busy:
            raise NotStoppedError("the kernel is running: pause it first")
        return session

    def open(self, session: Session, arguments: Arguments) -> None:
        self.session, self.launch_arguments, self.is_started = session, arguments, False
        self._thread_ids = {session.threads.followed.thread: 1}
        for status in self.breakpoints.move_to(session):
            self.writer.event("breakpoint", reason="changed", breakpoint=status)
        self.start_if_ready()

    def start_if_ready(self) -> None:
        if self.session and self.is_configured and not self.is_started:
            self.is_started = True
            self.move(self.session.start())

    def close(self) -> None:
        """Ends the session, with all its runs."""
        self.runner.abandon()
        self._forget_handles()
        self.watches.clear()
        if self.session:
            self.session.close()
        self.session = None

    def terminate(self) -> None:
        if self.session:
            self.close()
            self.writer.event("terminated")

    def move(self, motion: Motion) -> None:
        """Starts a motion, once the request at hand has its response."""
        self._forget_handles()
        self.afterwards.append(lambda: self.runner.start(motion))

    def _forget_handles(self) -> None:
        self.frames.clear()
        self.items.clear()

    @contextmanager
    def holding_still(self) -> Iterator[None]:
        """Keeps a motion from running while the session is changed, and lets it go on after the response."""
        motion = self.runner.halt()
        try:
            yield
        finally:
            if motion:
                self.move(motion)

    def pause(self) -> None:
        if motion := self.runner.halt():
            self._announce(self.launched().paused(motion))
        self.settle()

    def settle(self, seconds: float = 0) -> None:
        """Tells the client how the motion has ended, if it does in some time."""
        try:
            result = self.runner.result(seconds)
        except WarpForthError as error:
            self.console.notice(str(error))
            result = self.launched().stop
        if isinstance(result, Exit):
            self.writer.event("exited", exitCode=int(not result.is_ok))
            self.terminate()
        elif result:
            self._announce(result)

    def _announce(self, stop: Stop) -> None:
        self.launched().arrive(stop)
        if self.launch_arguments and self.launch_arguments.values.get("stateEvents"):
            self.writer.event("warpforth/state", **self.state())
        details = {
            "description": stop.description,
            "text": stop.problem and stop.problem.message,
            "hitBreakpointIds": list(stop.breakpoints),
        }
        self.writer.event(
            "stopped",
            reason=_REASONS.get(stop.reason) or self.breakpoints.reason_for(stop.breakpoints),
            threadId=self.thread_id(stop.at.thread),
            allThreadsStopped=True,
            **{name: value for name, value in details.items() if value},
        )

    def state(self) -> Json:
        session = self.launched()
        kernel, (thread, step) = session.kernel, session.stop.at
        launch = {"threads": kernel.threads, "grid": kernel.grid, "block": kernel.block}
        has_other = session.problems.race is not None
        return {
            "thread": thread,
            "threadId": self.thread_id(thread),
            "step": step,
            "hasOtherAccess": has_other,
            **launch,
        }


Handler = Callable[[Adapter, Arguments], Json | None]  # returns the response's body
