"""One launch on a GPU: copy in, run between two events, wait, copy out."""

import ctypes
import math
import struct
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from warpforth.errors import ArgumentError, KernelFault
from warpforth.frontend.source import quoted
from warpforth.limits import Dim3
from warpforth.runtime.arguments import Argument, HostArray
from warpforth.runtime.cuda import driver
from warpforth.runtime.cuda.device import RESTART, STICKY, Device, has_happened
from warpforth.runtime.cuda.driver import DriverError, call
from warpforth.runtime.cuda.modules import Entry
from warpforth.runtime.cuda.transfers import Transfers
from warpforth.runtime.geometry import spelt

_SECONDS_OF_SPINNING = 0.002
_LONGEST_SLEEP = 0.01


def run(
    device: Device,
    entry: Entry,
    values: Sequence[Argument],
    grid: Dim3,
    block: Dim3,
    stream: object = None,
    timeout: float | None = None,
) -> float:
    """Returns the seconds that the kernel took, by the device's clock."""
    if math.prod(block) > entry.most_threads:
        raise ArgumentError(
            f"the block is {spelt(block)}, but {device.label} has registers for only {entry.most_threads} threads "
            f"of {quoted(entry.name)}"
        )
    queue = _stream(stream)
    with device.current(), ExitStack() as resources:
        transfers = Transfers([value for value in values if isinstance(value, HostArray)], queue, resources)
        start, end = _event(resources), _event(resources)
        packed = [
            ctypes.create_string_buffer(
                struct.pack("=Q", transfers.on_device(value.address)) if isinstance(value, HostArray) else value
            )
            for value in values
        ]
        pointers = (ctypes.c_void_p * len(packed))(*map(ctypes.addressof, packed))
        call("cuEventRecord", start, queue)
        params = ctypes.addressof(pointers) if packed else 0
        call("cuLaunchKernel", entry.function, *grid, *block, entry.dynamic_shared, queue, params, 0)
        try:
            call("cuEventRecord", end, queue)
            _wait(device, end, timeout)
        except DriverError as error:
            if error.name not in STICKY:
                raise
            resources.pop_all()  # the context can free nothing now
            device.fatal_fault = f"the kernel {quoted(entry.name)} faulted on {device.label} (CUDA_ERROR_{error.name})"
            raise KernelFault(STICKY[error.name], f"{device.fatal_fault}. {RESTART}") from None
        except BaseException:
            # Freeing memory waits for the kernel, which may never end.
            device.abandoned.append((end, resources.pop_all().close))
            raise
        transfers.copy_back()
        return float(call("cuEventElapsedTime", start, end)) / 1000


def _event(resources: ExitStack) -> Any:
    event = call("cuEventCreate", 0)
    resources.callback(call, "cuEventDestroy", event)
    return event


def _wait(device: Device, event: Any, timeout: float | None) -> None:
    """Polls, because a wait inside the driver hears neither the clock nor Ctrl-C."""
    start = time.perf_counter()
    while not has_happened(event):
        waited = time.perf_counter() - start
        if timeout is not None and waited > timeout:
            raise KernelFault(
                "timeout",
                f"the kernel was still running on {device.label} after {timeout:g} s. CUDA cannot stop it: "
                "it runs until it ends, or the process does. To find the loop, run it on the CPU",
            )
        if waited > _SECONDS_OF_SPINNING:
            time.sleep(min(waited / 20, _LONGEST_SLEEP))


def _stream(given: Any) -> Any:
    """From a handle, or from the stream of cuda.bindings, cuda.core, PyTorch or CuPy."""
    stream_type = driver.bindings().CUstream
    if isinstance(given, stream_type):
        return given
    if given is None:
        handle = 0
    elif hasattr(given, "__cuda_stream__"):
        handle = given.__cuda_stream__()[1]
    else:
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", given))
    if not isinstance(handle, int) or isinstance(handle, bool) or not 0 <= handle < 2**64:
        raise ArgumentError(f"the stream is a CUDA stream or its handle, not {quoted(repr(given))}")
    return stream_type(handle)
