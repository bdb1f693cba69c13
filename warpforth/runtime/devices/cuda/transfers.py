"""Copies of host arrays on the device. Arrays that overlap on the host share one, and so overlap there too."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from warpforth.runtime.devices.cuda import memory
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.launch.arguments import HostArray

# A copy has its original's address modulo this, so that the widest access is aligned in both or in neither.
ALIGNMENT = 16


@dataclass(eq=False)
class Segment:
    start: int
    end: int
    on_device: int = 0

    @property
    def size(self) -> int:
        return self.end - self.start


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
    def __init__(self, arrays: Sequence[HostArray], stream: int, pool: memory.MemoryPool, resources: ExitStack) -> None:
        self._stream = stream
        self._segment_of = segments_of(arrays)
        self._written = {(array.address, array.size) for array in arrays if array.is_written and array.size}
        for segment in dict.fromkeys(self._segment_of.values()):
            if segment.size:  # an empty one keeps the null address
                lead = segment.start % ALIGNMENT
                segment.on_device = _borrow(pool, memory.whole_words(lead + segment.size), stream, resources) + lead
                call("cuMemcpyHtoDAsync", segment.on_device, segment.start, segment.size, stream)

    def on_device(self, address: int) -> int:
        segment = self._segment_of[address]
        return segment.on_device + address - segment.start

    def copy_back(self) -> None:
        for address, size in self._written:
            call("cuMemcpyDtoHAsync", address, self.on_device(address), size, self._stream)
        if self._written:
            call("cuStreamSynchronize", self._stream)


def _borrow(pool: memory.MemoryPool, size: int, stream: int, resources: ExitStack) -> int:
    block = pool.take(size)

    def release(error: type[BaseException] | None, *_: object) -> None:
        try:
            if error:  # a copy may still be queued
                call("cuStreamSynchronize", stream)
        finally:
            pool.give_back(block)

    resources.push(release)
    return block.address
