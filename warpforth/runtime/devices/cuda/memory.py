"""Device memory that is kept between launches, because allocating is slow and freeing may wait for the whole GPU."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda import events
from warpforth.runtime.devices.cuda.driver import DriverError, call, has_happened
from warpforth.runtime.devices.cuda.pools import DriverPool
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT

_WORD = 4
_MOST_IDLE_BLOCKS = 64
_MOST_IDLE_BYTES = 256 << 20
# Other libraries cannot ask for the memory back, so never keep much of a small GPU's.
_LARGEST_SHARE = 1 / 16
_SECONDS_TO_WAIT_FOR_A_FREE = 0.002


class Block(NamedTuple):
    address: int
    size: int


class MemoryPool:
    """Needs its context to be current. A block serves only its exact size, so a memory checker sees overruns."""

    def __init__(self, device_bytes: int, driver_pool: DriverPool | None = None) -> None:
        self._device_bytes = device_bytes
        self._driver_pool = driver_pool
        self._most_idle_bytes = most_idle_bytes(device_bytes)
        self._idle: list[Block] = []  # the least recently used first
        self._dropped: deque[tuple[Any, int]] = deque()  # the event after which each address is unused, oldest first
        self._lock = threading.Lock()

    def take(self, size: int) -> Block:
        with self._lock:
            for position in reversed(range(len(self._idle))):
                if self._idle[position].size == size:
                    return self._idle.pop(position)
        return Block(self.insist(size, lambda: allocate(size)), size)

    def insist(self, size: int, allocator: Callable[[], int]) -> int:
        """The address from `allocator`, which gets a second try once all that is idle has been freed."""
        if size <= self._device_bytes:
            if address := _attempt(allocator):
                return address
            self.free_all_unused()
            if address := _attempt(allocator):
                return address
        spare, total = call("cuMemGetInfo")
        raise DeviceError(f"the GPU has no room for an array of {size:,} bytes: {spare:,} of {total:,} are free")

    def give_back(self, block: Block) -> None:
        """No queued work may still use it: the next launch may be on another stream."""
        if block.size > self._most_idle_bytes:
            _free(block)
            return
        with self._lock:
            self._idle.append(block)
        self._trim(self._most_idle_bytes)

    def drop(self, address: int) -> None:
        """Frees memory that any stream may still be using: at once if the GPU is idle, or else at a later call.

        `cuMemFree` need not wait for such work, and may wait for it without end. This takes no lock.
        """
        event = events.after_all_work()
        is_idle = events.wait_until(lambda: has_happened(event), _SECONDS_TO_WAIT_FOR_A_FREE)
        self._dropped.append((event, address))
        if is_idle:
            self.free_dropped()

    def free_dropped(self) -> None:
        """This may wait for the whole GPU."""
        with suppress(IndexError):
            while has_happened((oldest := self._dropped.popleft())[0]):
                call("cuEventDestroy", oldest[0])
                call("cuMemFree", oldest[1])
            self._dropped.appendleft(oldest)

    def free_all_unused(self) -> None:
        """Waits for the GPU, since dropped arrays are in use until then."""
        event = events.after_all_work()
        try:
            events.wait_until(lambda: has_happened(event))
        finally:
            call("cuEventDestroy", event)
        call("cuStreamSynchronize", LEGACY_DEFAULT)  # the driver's pool takes no poll as proof that a free is done
        self.free_dropped()
        self._trim(0)
        if self._driver_pool:
            self._driver_pool.free_idle()

    def _trim(self, most_bytes: int) -> None:
        surplus = []
        with self._lock:
            while len(self._idle) > _MOST_IDLE_BLOCKS or sum(block.size for block in self._idle) > most_bytes:
                surplus.append(self._idle.pop(0))
        for block in surplus:
            _free(block)


def most_idle_bytes(device_bytes: int) -> int:
    return min(_MOST_IDLE_BYTES, int(device_bytes * _LARGEST_SHARE))


def whole_words(size: int) -> int:
    """An atomic on a narrow element works on the whole word around it."""
    return size + -size % _WORD


def _free(block: Block) -> None:
    call("cuMemFree", block.address)


def allocate(size: int) -> int:
    return int(call("cuMemAlloc", size))


def _attempt(allocator: Callable[[], int]) -> int | None:
    try:
        return allocator()
    except DriverError as error:
        if error.name != "OUT_OF_MEMORY":
            raise
        return None
