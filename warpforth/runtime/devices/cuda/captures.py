"""Other libraries' stream captures: noticing one, and keeping alive what its graph will use."""

import ctypes
import sys
import threading
from collections.abc import Iterable
from ctypes import c_int, c_void_p

from warpforth.errors import ArgumentError, DeviceError
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.python_api import c_function
from warpforth.runtime.views import streams
from warpforth.runtime.views.streams import LEGACY_DEFAULT

# The result of asking about the legacy stream while a blocking stream is being captured. Using it would ruin that.
_IMPLICIT = 906
_INVALIDATED = 2
_NO_DESTRUCTOR_SYNC = _MOVE_REFERENCE = 1


def library_stream(ordinal: int) -> int | None:
    """PyTorch's or CuPy's current stream on a GPU, if it is being captured.

    Work that has no stream of its own goes there, or it would run once and be missing from the graph.
    """
    handles = []
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if getattr(getattr(torch, "cuda", None), "_initialized", False):
        handles.append(streams.torch_stream_reader(torch)(ordinal))
    if hasattr(cupy, "ndarray"):
        handles.append(streams.handle_of(cupy.cuda.get_current_stream()))  # type: ignore[union-attr]
    for handle in handles:
        if handle > LEGACY_DEFAULT and is_capturing(handle):
            return handle
    return None


def is_capturing(stream: int) -> bool:
    status = c_int()
    return not driver.direct().get_capture_status(stream, ctypes.byref(status)) and bool(status.value)


def forbids_legacy_stream() -> bool:
    """Whether a blocking stream of the current context is being captured, which the legacy stream would wait for."""
    return driver.direct().get_capture_status(LEGACY_DEFAULT, ctypes.byref(c_int())) == _IMPLICIT


def require_legacy_stream() -> None:
    if forbids_legacy_stream():
        raise ArgumentError(
            "a blocking stream is being captured in a CUDA graph, and work on the legacy default stream would "
            "ruin that: launch on the captured stream, or capture a non-blocking one"
        )


def is_any_seen(ordinal: int) -> bool:
    """Whether a capture is known to be under way. The driver cannot list them, so one may go unseen."""
    return forbids_legacy_stream() or library_stream(ordinal) is not None


def captured_among(used: Iterable[int], ordinal: int) -> list[int]:
    """The streams on which work that uses these would be captured. It is empty if the work is to run as usual."""
    used = list(dict.fromkeys(used))
    captured = list(filter(is_capturing, used))
    if not captured and LEGACY_DEFAULT in used:
        if used[0] == LEGACY_DEFAULT and (stream := library_stream(ordinal)):
            return [stream]
        require_legacy_stream()
    return captured


def refusal(what: str, advice: str) -> ArgumentError:
    return ArgumentError(f"{what} cannot be captured in a CUDA graph: {advice}")


_new_lock = c_function("PyThread_allocate_lock", c_void_p)
_acquire = c_function("PyThread_acquire_lock", c_int, c_void_p, c_int)
_free_lock = c_function("PyThread_free_lock", None, c_void_p)
_RELEASE_LOCK = ctypes.cast(c_function("PyThread_release_lock", None, c_void_p), c_void_p).value


class GraphReferences:
    """Holds the modules and the memory that captured graphs use, until the driver says that each graph is gone.

    The driver says so from a thread of its own, where no Python may run. So each graph has a native lock that is
    held, and the callback is the C function that releases it.
    """

    def __init__(self) -> None:
        self._by_capture: dict[int, tuple[int, list[object]]] = {}
        self._lock = threading.Lock()

    def add(self, stream: int, objects: Iterable[object]) -> None:
        """Holds objects for the graph that a stream is being captured into."""
        status, capture, graph, *_ = call("cuStreamGetCaptureInfo", stream)
        if status == _INVALIDATED:
            raise DeviceError("the stream's capture has been invalidated by an earlier call: end it, and begin again")
        with self._lock:
            if (capture := int(capture)) not in self._by_capture:
                _acquire(lock := _new_lock(), 0)
                user_object = call("cuUserObjectCreate", lock, _RELEASE_LOCK, 1, _NO_DESTRUCTOR_SYNC)
                call("cuGraphRetainUserObject", graph, user_object, 1, _MOVE_REFERENCE)
                self._by_capture[capture] = lock, []
            self._by_capture[capture][1].extend(objects)

    def drop_unused(self) -> None:
        """Lets go of what was held for graphs that have been destroyed."""
        if not self._by_capture:
            return
        with self._lock:
            gone = [capture for capture, (lock, _) in self._by_capture.items() if _acquire(lock, 0)]
            entries = [self._by_capture.pop(capture) for capture in gone]
        for lock, _ in entries:
            _free_lock(lock)
