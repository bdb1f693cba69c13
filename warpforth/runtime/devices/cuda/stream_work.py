"""Puts a kernel or a graph on a stream, in one of three ways: to run later, to be waited for, or to be captured."""

import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from warpforth.errors import ArgumentError, DeviceError, KernelFault, WarpForthError
from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.devices.cuda import captures, driver, events
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.devices.cuda.faults import STICKY
from warpforth.runtime.devices.cuda.pending import PendingLaunch
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.devices.cuda.transfers import Transfers
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views.streams import LEGACY_DEFAULT
from warpforth.runtime.views.view import HOST, ArrayView, Lifetime

_FOREIGN_STREAM = (
    "the launch's stream, or an array's, is not of the primary context of the GPU that the kernel is to run on: "
    "name the stream's GPU as the `device`"
)


class _CapturedTime:
    """The time of a launch that has not run."""

    known_seconds = 0.0

    def wait(self) -> float:
        raise ArgumentError("the launch was captured in a CUDA graph, and has no time of its own: time the graph")


class StreamWork(ABC):
    """The work of some kernels, by their `names`, on arrays that are like `views` and lie in `slots`."""

    _result: Callable[..., LaunchResult]  # from a time, for work that is ever timed

    def __init__(
        self,
        resources: Resources,
        names: tuple[str, ...],
        slots: Sequence[ArraySlot],
        views: Sequence[ArrayView],
        *,
        prints: bool = False,
    ) -> None:
        on_device = [(slot, view) for slot, view in zip(slots, views, strict=True) if view.device != HOST]
        self.names = names
        self._resources = resources
        self._slots = slots
        self._has_host_arrays = len(on_device) < len(views)
        self._has_device_arrays = bool(on_device)
        self._writes_unordered = any(slot.is_written and view.ignores_stream for slot, view in on_device)
        self._holds_arrays = any(view.lifetime is Lifetime.HELD for _, view in on_device)
        # Only a wait makes the driver print, or orders a library that follows no stream.
        self.must_wait = self._has_host_arrays or not on_device or self._writes_unordered or prints

    @abstractmethod
    def enqueue(self, arguments: bytes, stream: int) -> None:
        """The one call to the driver that puts the work on a stream."""

    def enqueue_in_capture(self, arguments: bytes, stream: int) -> None:
        self.enqueue(arguments, stream)

    def launch(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int | None, timeout: float | None, is_timed: bool
    ) -> LaunchResult | None:
        """See `KernelLauncher`. Every warm launch comes here, so the usual case is written out, with few calls."""
        resources = self._resources
        context, pending, calls = resources.context, resources.pending, resources.context.calls
        if context.refusal:
            raise context.unusable_error()
        stream, status, others = stream or LEGACY_DEFAULT, ctypes.c_int(), []
        for view in views:
            if view.stream and view.stream != stream and view.stream not in others:
                others.append(view.stream)
        if result := calls.push_context(context.handle):
            raise self._explained(driver.failure("cuCtxPushCurrent", result))
        try:
            may_be_captured = stream == LEGACY_DEFAULT and captures.library_stream(context.ordinal)
            for each in (stream, *others):
                may_be_captured = (
                    may_be_captured or calls.get_capture_status(each, ctypes.byref(status)) or status.value
                )
            if may_be_captured and (captured := captures.captured_among([stream, *others], context.ordinal)):
                self._capture(arguments, views, captured, timeout)
                return self._result(_CapturedTime()) if is_timed else None
            if pending.abandoned or resources.is_release_due:
                with context.current():
                    resources.release_unused()
            if self.must_wait or timeout is not None:
                seconds = self._run_and_wait(arguments, views, stream, others, timeout)
                return self._result(seconds) if is_timed else None

            if others:
                resources.events.order(others, [stream])
            has_events, time = is_timed or self._holds_arrays, None  # otherwise nobody would read them
            if has_events and not resources.events.idle:
                resources.events.refill()  # a poll that is due is left to the next launch
            elif pending.launches_until_poll <= 0:
                pending.poll()
            if has_events:
                try:
                    pair = resources.events.idle.pop()
                except IndexError:  # another thread took the last
                    pair = resources.events.take()
                try:
                    if not (result := calls.record_event(pair[0], stream)):
                        self.enqueue(arguments, stream)
                        result = calls.record_event(pair[1], stream)
                    if result:
                        raise driver.failure("cuEventRecord", result)
                except BaseException:
                    resources.events.idle.append(pair)
                    raise
                time = PendingLaunch(pending, stream, self.names, pair, views if self._holds_arrays else ())
            else:
                self.enqueue(arguments, stream)
                pending.eventless[self.names, stream] = None
            if others:  # whatever an array's library does with it next must follow the kernel
                resources.events.order([stream], others)
        except DriverError as error:
            raise self._explained(error) from None
        finally:
            calls.pop_context(None)
        return self._result(time) if is_timed and time else None

    def launch_in_order(self, arguments: bytes, stream: int | None) -> None:
        """See `KernelLauncher`. With the context current, no capture and nothing to release, it only enqueues."""
        resources, status = self._resources, ctypes.c_int()
        context, pending, stream = resources.context, resources.pending, stream or LEGACY_DEFAULT
        is_due = pending.abandoned or resources.is_release_due or pending.launches_until_poll <= 0
        if is_due or self.must_wait or "cupy" in sys.modules or not context.is_current():
            if not context.is_usable():
                raise context.unusable_error()
        elif not context.calls.get_capture_status(stream, ctypes.byref(status)) and not status.value:
            try:
                self.enqueue(arguments, stream)
            except DriverError as error:
                raise self._explained(error) from None
            pending.eventless[self.names, stream] = None
            return
        self.launch(arguments, (), stream, None, False)

    def _explained(self, error: DriverError) -> WarpForthError:
        if error.name in STICKY:
            return DeviceError(self._resources.context.record_fault(error.name).message)
        return ArgumentError(_FOREIGN_STREAM) if error.name in ("INVALID_HANDLE", "INVALID_CONTEXT") else error

    def _capture(
        self, arguments: bytes, views: Sequence[ArrayView], streams: Sequence[int], timeout: float | None
    ) -> None:
        """Adds the work to the graph that these streams are being captured into."""
        if self._has_host_arrays:
            raise captures.refusal("a launch with an array in the host's memory", "move the array to the GPU first")
        if timeout is not None:
            raise captures.refusal("a launch with a `timeout`", "it would have to wait, so leave that out")
        if self._writes_unordered:
            advice = "pass `stream=`, and order that library's work yourself"
            raise captures.refusal("a launch that writes an array whose library names no stream", advice)
        with self._resources.capturing(streams, views, self) as stream:
            self.enqueue_in_capture(arguments, stream)

    def _run_and_wait(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int, others: Sequence[int], timeout: float | None
    ) -> float:
        """Copies the host arrays in, runs, waits, and copies them out. Gives the seconds by the device's clock."""
        resources = self._resources
        with resources.context.current(), ExitStack() as cleanup:
            resources.release_unused()
            start, end = pair = resources.events.take()
            cleanup.callback(resources.events.give_back, pair)
            transfers = Transfers(resources, stream, cleanup)
            if self._has_host_arrays:
                # A copy of pageable memory may wait for the stream inside the driver, past the timeout and Ctrl-C.
                if not resources.pending.wait_for_stream(stream, timeout):
                    raise KernelFault("timeout", f"{self._still_queued(timeout)}, so it was not launched")
                arguments = transfers.upload(arguments, self._slots, views)
            resources.events.order(others, [stream])
            resources.pending.poll()
            earlier = resources.pending.eventless_on(stream)
            call("cuEventRecord", start, stream)
            self.enqueue(arguments, stream)
            try:
                call("cuEventRecord", end, stream)
                for other in others:
                    call("cuStreamWaitEvent", other, end, 0)
                self._wait(pair, timeout)
            except DriverError as error:
                if error.name not in STICKY:
                    raise
                cleanup.pop_all()  # the context can free nothing now
                fault = resources.context.record_fault(error.name, self.names, can_locate=not self._has_device_arrays)
                raise fault.error() from None
            except BaseException:
                # Its memory is in use until the kernel ends, which may be never.
                cleanup.callback(list(views).clear)  # which holds the arrays until then
                resources.pending.abandoned.append((end, cleanup.pop_all()))
                raise
            resources.pending.note_ended(earlier)
            call("cuEventSynchronize", end)  # the driver writes what a kernel printed at a wait, and not at a poll
            transfers.download()
            return float(call("cuEventElapsedTime", start, end)) / 1000

    def _wait(self, pair: events.EventPair, timeout: float | None) -> None:
        start, end = pair
        if events.wait_until(lambda: events.has_happened(end), timeout):
            return
        if not events.has_happened(start):
            raise KernelFault("timeout", f"{self._still_queued(timeout)}. It will run when that work ends")
        raise KernelFault(
            "timeout",
            f"the kernel was still running on {self._resources.context.label} after {timeout:g} s. "
            "CUDA cannot stop it: it runs until it ends, or the process does. To find the loop, run it on the CPU",
        )

    def _still_queued(self, timeout: float | None) -> str:
        return f"the kernel was still waiting for earlier work on {self._resources.context.label} after {timeout:g} s"
