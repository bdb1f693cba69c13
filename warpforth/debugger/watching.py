"""Finds the accesses to one element, by running the launch with its bytes watched."""

import ctypes
import operator
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.abi.tracing import TraceState, WatchedAccess, array_bit
from warpforth.debugger.arrays import array_named
from warpforth.debugger.elements import Element
from warpforth.debugger.replays import Replay, TracedLaunch
from warpforth.debugger.steps import Access
from warpforth.diagnostics.sites import trace_of
from warpforth.errors import ArgumentError
from warpforth.harness.elements import converted
from warpforth.ir.types import Array, Space
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.views.ndarrays import bytes_at, numpy_type
from warpforth.text import quoted

_MOST_PENDING = 1024


def watchable_array(traced: TracedLaunch, element: Element) -> Array:
    """An element's array. Raises `ArgumentError` if its accesses cannot be seen."""
    array = array_named(traced, element.array.name)
    if array.space is Space.PRIVATE or array.is_data:
        raise ArgumentError(
            f"{quoted(array.name)} is each thread's own: only a global or a shared array can be watched"
        )
    return array


def accesses(
    traced: TracedLaunch, element: Element, *, loads: bool, block: int | None = None, thread: int | None = None
) -> Iterator[Access]:
    """Checks the request at once, and runs the launch as the result is read. With `thread`, it numbers the steps."""
    array, replay, part = watchable_array(traced, element), Replay(traced), element.bytes
    watcher = _Watcher(traced, replay.launch, array, _start_of(array, element.indices, replay.launch), block, thread)

    def run() -> Iterator[Access]:
        replay.start(thread, on_access=watcher.note)
        state = watcher.state = replay.state
        state.watched_start, state.watched_bytes, state.watches_loads = watcher.start + part.start, len(part), loads
        state.watched_array, state.probes_every_block = array_bit(array), loads and thread is None
        try:
            while not (replay.run.has_ended or replay.finished_lanes >> state.pausing_lane & 1):
                replay.advance()
                while watcher.pending:
                    yield watcher.pending.popleft()
            if thread is None and (fault := replay.run.fault):
                raise fault
        finally:
            replay.close()

    return run()


def _start_of(array: Array, indices: Sequence[int], launch: Launch) -> int:
    """The element's address, which in shared memory counts from the block's own."""
    position: int = launch.origin_of(array) + sum(map(operator.mul, indices, launch.strides_of(array)))
    base = launch.program.code.scratch_offsets[array] if array.space is Space.SHARED else launch.address_of(array)
    return base + position * array.dtype.size


class _Watcher:
    """Answers the kernel's reports, on the kernel's thread. `start` is the element's address."""

    def __init__(
        self, traced: TracedLaunch, launch: Launch, array: Array, start: int, block: int | None, thread: int | None
    ) -> None:
        self.pending: deque[Access] = deque()
        self.start = start
        self.state: TraceState
        self._traced, self._launch, self._array, self._block, self._thread = traced, launch, array, block, thread

    def note(self, number: int, block: int, first_thread: int, mask: int, origin: int) -> bool:
        """Is called just after a warp's access, and returns whether the run must pause."""
        traced, watched = self._traced, self._traced.layout.accesses[number - 1]
        first = block * traced.block_threads + first_thread
        if self._block not in (None, block) or not (self._thread is None or self._thread in traced.warp_of(first)):
            return False
        lanes = [lane for lane in range(traced.code.lanes) if mask >> lane & 1]
        places = trace_of(watched.site, traced.program.source)
        final = bytes_at(origin + self.start, self._array.dtype.size).tobytes()
        left = {lane: self._left_by(watched, lane, lanes, origin + self.start, final) for lane in lanes}
        if not watched.is_atomic:  # of several stores at once, the one that stays comes last
            lanes.sort(key=lambda lane: left[lane] == final)
        for lane in lanes:
            if self._thread in (None, first + lane):
                step = None if self._thread is None else self.state.steps[lane] - 1
                value = np.frombuffer(left[lane], numpy_type(self._array.dtype))[0]
                self.pending.append(Access(first + lane, places, watched.writes, watched.is_atomic, value, step))
        return len(self.pending) >= _MOST_PENDING

    def _left_by(self, watched: WatchedAccess, lane: int, lanes: Sequence[int], address: int, final: bytes) -> bytes:
        """The element as one lane left it. Memory has only the `final` result of all the `lanes`."""
        if not watched.rows or len(lanes) == 1:
            return final
        addresses = self.state.addresses
        source: int | None = lane
        if watched.gives_replaced:  # an atomic leaves what the next one finds
            source = next((each for each in lanes if each > lane and addresses[each] == addresses[lane]), None)
        if source is None:
            return final
        stored, start = self._stored(watched, source), addresses[lane] - address
        return (final[: max(start, 0)] + stored[max(-start, 0) :] + final[start + len(stored) :])[: len(final)]

    def _stored(self, watched: WatchedAccess, lane: int) -> bytes:
        dtype, lanes = watched.access.dtype, self._traced.code.lanes
        words = ctypes.string_at(self.state.address + TraceState.values.offset, watched.rows * lanes * WORD)
        cells = np.frombuffer(words, np.float64 if dtype.is_float else np.int64)[lane::lanes]
        return (converted(cells, dtype) if dtype.is_float else cells.astype(f"i{dtype.size}")).tobytes()
