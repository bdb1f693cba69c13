"""Copies of host arrays on the device. Arrays that overlap on the host share one, and so overlap there too."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from warpforth.errors import DeviceError
from warpforth.runtime.arguments import HostArray
from warpforth.runtime.cuda.driver import DriverError, call


@dataclass(eq=False)
class Segment:
    start: int
    end: int
    on_device: int = 0


def segments_of(arrays: Sequence[HostArray]) -> dict[int, Segment]:
    """For each array's address, the run of overlapping arrays that it lies in."""
    found: dict[int, Segment] = {}
    segment = Segment(0, 0)
    for array in sorted(arrays, key=lambda array: array.address):
        if array.address >= segment.end:
            segment = Segment(array.address, array.address)
        segment.end = max(segment.end, array.address + array.size)
        found[array.address] = segment
    return found


class Transfers:
    def __init__(self, arrays: Sequence[HostArray], stream: Any, resources: ExitStack) -> None:
        self._stream = stream
        self._segment_of = segments_of(arrays)
        self._written = {(array.address, array.size) for array in arrays if array.is_written}
        for segment in dict.fromkeys(self._segment_of.values()):
            size = segment.end - segment.start
            pointer = _allocate(size)
            resources.callback(call, "cuMemFree", pointer)
            segment.on_device = int(pointer)
            call("cuMemcpyHtoDAsync", pointer, segment.start, size, stream)

    def on_device(self, address: int) -> int:
        segment = self._segment_of[address]
        return segment.on_device + address - segment.start

    def copy_back(self) -> None:
        for address, size in self._written:
            call("cuMemcpyDtoHAsync", address, self.on_device(address), size, self._stream)
        call("cuStreamSynchronize", self._stream)


def _allocate(size: int) -> Any:
    try:
        return call("cuMemAlloc", size)
    except DriverError as error:
        if error.name != "OUT_OF_MEMORY":
            raise
        free, total = call("cuMemGetInfo")
        raise DeviceError(
            f"the GPU has no room for an array of {size:,} bytes: {free:,} of {total:,} are free"
        ) from None
