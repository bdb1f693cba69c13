"""Device memory that is kept between launches, because allocating is slow and freeing waits for the whole GPU."""

import threading
from typing import NamedTuple

from warpforth.errors import DeviceError
from warpforth.runtime.cuda.driver import DriverError, call

_MOST_IDLE_BLOCKS = 64
_MOST_IDLE_BYTES = 256 << 20
# Other libraries cannot ask for the memory back, so never keep much of a small GPU's.
_LARGEST_SHARE = 1 / 16


class Block(NamedTuple):
    address: int
    size: int


class MemoryPool:
    """Needs its context to be current. A block serves only its exact size, so a memory checker sees overruns."""

    def __init__(self, device_bytes: int) -> None:
        self._most_idle_bytes = min(_MOST_IDLE_BYTES, int(device_bytes * _LARGEST_SHARE))
        self._idle: list[Block] = []  # the least recently used first
        self._lock = threading.Lock()

    def take(self, size: int) -> Block:
        with self._lock:
            for position in reversed(range(len(self._idle))):
                if self._idle[position].size == size:
                    return self._idle.pop(position)
        if block := _allocate(size):
            return block
        self.trim(0)
        if block := _allocate(size):
            return block
        spare, total = call("cuMemGetInfo")
        raise DeviceError(f"the GPU has no room for an array of {size:,} bytes: {spare:,} of {total:,} are free")

    def give_back(self, block: Block) -> None:
        """No queued work may still use it: the next launch may be on another stream."""
        if block.size > self._most_idle_bytes:
            free(block)
            return
        with self._lock:
            self._idle.append(block)
        self.trim(self._most_idle_bytes)

    def trim(self, most_bytes: int) -> None:
        surplus = []
        with self._lock:
            while len(self._idle) > _MOST_IDLE_BLOCKS or sum(block.size for block in self._idle) > most_bytes:
                surplus.append(self._idle.pop(0))
        for block in surplus:
            free(block)


def free(block: Block) -> None:
    call("cuMemFree", block.address)


def _allocate(size: int) -> Block | None:
    try:
        return Block(int(call("cuMemAlloc", size)), size)
    except DriverError as error:
        if error.name != "OUT_OF_MEMORY":
            raise
        return None
