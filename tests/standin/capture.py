"""Captures a block's work into a graph, as `torch.cuda.graph` does, for tests that have no PyTorch for CUDA.

It calls the library's exported functions directly, so `driver_calls` counts none of its own calls.
"""

import contextlib
import weakref
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import SupportsInt

from tests.standin.library import call

_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}
_NODE_TYPES = {0: "kernel", 1: "memcpy", 2: "memset", 10: "mem_alloc", 11: "mem_free"}
_NON_BLOCKING = 1
_AUTO_FREE_ON_LAUNCH = 1


class Capture:
    """A stream to capture on and, after the block, the executable graph. Closing or dropping it destroys both."""

    def __init__(self, device: int, *, blocking: bool) -> None:
        self._context, self._executable, stream = c_void_p(), c_void_p(), c_void_p()
        call("cuInit", 0)
        call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        with _current(self._context):
            call("cuStreamCreate", byref(stream), 0 if blocking else _NON_BLOCKING)
        self.stream = stream.value or 0
        self.nodes: list[str] = []  # the type of each node, such as "kernel", in the order of capture
        self.close = weakref.finalize(self, _destroy, device, self._context, stream, self._executable)
        self.close.atexit = False

    def replay(self, stream: SupportsInt | None = None) -> None:
        """Launches the graph, by default on the legacy stream, and does not wait for it."""
        with _current(self._context):
            call("cuGraphLaunch", self._executable, c_void_p(None if stream is None else int(stream)))

    def _begin(self, mode: str) -> None:
        with _current(self._context):
            call("cuCtxSynchronize")
            call("cuStreamBeginCapture_v2", c_void_p(self.stream), _MODES[mode])

    def _end(self) -> None:
        graph = c_void_p()
        with _current(self._context), _unsafe_calls_allowed():
            call("cuStreamEndCapture", c_void_p(self.stream), byref(graph))
            self.nodes = _node_types(graph)
            call("cuGraphInstantiateWithFlags", byref(self._executable), graph, c_uint64(_AUTO_FREE_ON_LAUNCH))
            call("cuGraphDestroy", graph)


@contextlib.contextmanager
def capturing(mode: str = "global", *, blocking: bool = False, device: int = 0) -> Iterator[Capture]:
    """Waits for the device, and captures a new stream during the block. A failed capture raises a RuntimeError."""
    capture = Capture(device, blocking=blocking)
    capture._begin(mode)
    try:
        yield capture
    except BaseException:
        with contextlib.suppress(RuntimeError):  # the block's own error is the one to see
            capture._end()
        capture.close()
        raise
    try:
        capture._end()
    except RuntimeError:
        capture.close()
        raise


def _node_types(graph: c_void_p) -> list[str]:
    count, kind = c_size_t(), c_int()
    call("cuGraphGetNodes", graph, None, byref(count))
    nodes = (c_void_p * count.value)()
    call("cuGraphGetNodes", graph, nodes, byref(count))
    types = []
    for node in nodes:
        call("cuGraphNodeGetType", c_void_p(node), byref(kind))
        types.append(_NODE_TYPES[kind.value])
    return types


def _destroy(device: int, context: c_void_p, stream: c_void_p, executable: c_void_p) -> None:
    # After a reset or a fault, the calls fail and there is nothing to destroy.
    with contextlib.suppress(RuntimeError), _current(context), _unsafe_calls_allowed():
        call("cuStreamDestroy_v2", stream)
        if executable:
            call("cuGraphExecDestroy", executable)
    call("cuDevicePrimaryCtxRelease_v2", device)


@contextlib.contextmanager
def _current(context: c_void_p) -> Iterator[None]:
    call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", None)


@contextlib.contextmanager
def _unsafe_calls_allowed() -> Iterator[None]:
    """Keeps this module's calls from invalidating another capture, such as one that the collector interrupts."""
    mode = c_int(_MODES["relaxed"])
    call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", byref(mode))
