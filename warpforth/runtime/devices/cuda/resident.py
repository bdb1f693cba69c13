"""The memory of device arrays. It is allocated, copied and freed in the order of the legacy default stream.

A launch on any other stream is ordered with that one both before and after, so dropping an array need not wait.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from warpforth.runtime.devices.cuda import events, memory
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT as STREAM


class Allocation:
    address = 0
    _is_lent = False

    def __init__(self, device: Device, size: int) -> None:
        self.device = device
        self._size = memory.whole_words(size)
        self._process = os.getpid()
        if size:
            with device.current():
                if device.abandoned:
                    device.tidy()
                self.address = device.memory.insist(size, self._allocate)

    def _allocate(self) -> int:
        if self.device.has_pools:
            return self.device.pool.allocate(self._size)
        self.device.memory.free_dropped()
        return memory.allocate(self._size)

    def lend(self) -> None:
        """To another library, which may use it on streams and GPUs that we know nothing of."""
        with self.device.current():
            if self.device.has_pools:
                self.device.pool.open_to_peers()
        self._is_lent = True

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """The collector can call this anywhere, so it takes no lock, and leaves a fault for the next launch to find."""
        if is_finalizing() or not self.address or self._process != os.getpid():
            return
        with suppress(DriverError):
            call("cuCtxPushCurrent", self.device.context)
            try:
                self._free()
            finally:
                call("cuCtxPopCurrent")

    def _free(self) -> None:
        """It never waits for a kernel, which may not end."""
        if self.device.has_pools:
            if self._is_lent:
                event = events.after_all_work()
                call("cuStreamWaitEvent", STREAM, event, 0)
                call("cuEventDestroy", event)
            self.device.pool.free(self.address, self._size)
        elif not self.device.was_reset():  # which has freed all but a pool's memory
            self.device.memory.drop(self.address)


def require_not_reset(owner: object, device: Device | None) -> None:
    """`device` is what `open_device` gives for the GPU of the array that has this owner."""
    if isinstance(owner, Allocation) and owner.device is not device:
        raise owner.device.reset_error()


def upload(device: Device, target: int, source: int, size: int) -> None:
    _transfer(device, "cuMemcpyHtoDAsync", target, source, size)


def download(device: Device, target: int, source: int, size: int) -> None:
    _transfer(device, "cuMemcpyDtoHAsync", target, source, size)


def _transfer(device: Device, function: str, target: int, source: int, size: int) -> None:
    """It has ended when this returns. The driver may use the host's memory later, even if that is pageable."""
    with device.current():
        wait(device)  # the long wait comes first, while Ctrl-C leaves no copy queued
        try:
            call(function, target, source, size, STREAM)
        finally:
            call("cuStreamSynchronize", STREAM)


def copy(device: Device, target: int, source: int, size: int) -> None:
    with device.current():
        call("cuMemcpyDtoDAsync", target, source, size, STREAM)


def order(device: Device, *, earlier: int = STREAM, later: int = STREAM) -> None:
    """Makes one stream wait for all that is on another so far."""
    if earlier != later:
        with device.current(), device.timers.borrowed() as timer:
            call("cuEventRecord", timer.end, earlier)
            call("cuStreamWaitEvent", later, timer.end, 0)


def wait(device: Device, stream: int = STREAM) -> None:
    """Hears Ctrl-C, as a wait inside the driver would not."""
    with device.current(), device.timers.borrowed() as timer:
        device.tidy()
        events.wait_for_stream(stream, timer)
        device.tidy()
