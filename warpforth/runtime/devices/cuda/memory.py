"""Memory for copies of host arrays. It is kept between launches, because allocating is slow and freeing may wait."""

import threading
from typing import NamedTuple

from warpforth.runtime.devices.cuda.driver import call

_WORD = 4
_MOST_IDLE_BLOCKS = 64
_MOST_IDLE_BYTES = 256 << 20
# Other libraries cannot ask for the memory back, so never keep much of a small GPU's.
_LARGEST_SHARE = 1 / 16


class Block(NamedTuple):
    address: int
    size: int


class IdleBlocks:
    """Blocks that no launch is using. Each serves only its exact size, so that a memory checker sees overruns."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._blocks: list[Block] = []  # the least recently used first
        self._lock = threading.Lock()

    def take(self, size: int) -> Block | None:
        with self._lock:
            for position in reversed(range(len(self._blocks))):
                if self._blocks[position].size == size:
                    return self._blocks.pop(position)
        return None

    def give_back(self, block: Block) -> None:
        """Keeps or frees a block. No queued work may still use it, since the next launch may be on another stream."""
        if block.size > self._most_bytes:
            call("cuMemFree", block.address)
            return
        with self._lock:
            self._blocks.append(block)
        self.trim(self._most_bytes)

    def trim(self, most_bytes: int) -> None:
        surplus = []
        with self._lock:
            while len(self._blocks) > _MOST_IDLE_BLOCKS or sum(block.size for block in self._blocks) > most_bytes:
                surplus.append(self._blocks.pop(0))
        for block in surplus:
            call("cuMemFree", block.address)


def most_idle_bytes(device_bytes: int) -> int:
    """How much unused memory each of our stores may keep on a GPU of this size."""
    return min(_MOST_IDLE_BYTES, int(device_bytes * _LARGEST_SHARE))


def whole_words(size: int) -> int:
    """Rounds a size up, since an atomic on a narrow element works on the whole word around it."""
    return size + -size % _WORD


def allocate(size: int) -> int:
    return int(call("cuMemAlloc", size))
