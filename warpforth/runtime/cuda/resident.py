"""The memory of device arrays. It is allocated, copied and freed in the order of the legacy default stream.

A launch on any other stream is ordered with that one both before and after, so dropping an array need not wait.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from warpforth.runtime.cuda import memory
from warpforth.runtime.cuda.device import Device
from warpforth.runtime.cuda.driver import DriverError, call
from warpforth.runtime.cuda.events import wait_until
from warpforth.runtime.cuda.streams import LEGACY_DEFAULT as STREAM


class Allocation:
    address = 0
    is_lent = False  # to another library, which may use it on streams that we know nothing of

    def __init__(self, device: Device, size: int) -> None:
        self._device = device
        self._process = os.getpid()
        if size:
            with device.current():
                self.address = device.memory.insist(size, lambda: self._allocate(memory.whole_words(size)))

    def _allocate(self, size: int) -> int:
        if self._device.has_pools:
            return int(call("cuMemAllocAsync", size, STREAM))
        return memory.allocate(size)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """The collector can call this anywhere, so it takes no lock, and leaves a fault for the next launch to find."""
        if is_finalizing() or not self.address or self._process != os.getpid():
            return
        with suppress(DriverError):
            call("cuCtxPushCurrent", self._device.context)
            try:
                if self.is_lent or not self._device.has_pools:  # `cuMemFree` does not promise to wait
                    call("cuCtxSynchronize")
                if self._device.has_pools:
                    call("cuMemFreeAsync", self.address, STREAM)
                else:
                    call("cuMemFree", self.address)
            finally:
                call("cuCtxPopCurrent")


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


def wait(device: Device) -> None:
    """Hears Ctrl-C, as a wait inside the driver would not."""
    with device.current(), device.timers.borrowed() as timer:
        device.tidy()
        call("cuEventRecord", timer.end, STREAM)
        wait_until(timer.has_ended)
        device.tidy()
