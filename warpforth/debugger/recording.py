"""Records one warp's history in windows, and keeps the last few.

Going forward continues a suspended run. Going back past the windows that are kept runs the launch again, which cuts its
windows at the same places. Each window leaves a small summary, so a search loads only those that have what it seeks.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from warpforth.backends.cpu.abi.places import Print
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.abi.tracing import KIND_SHIFT, Entry, TraceState
from warpforth.debugger.replays import Replay, TracedLaunch, WindowMemory, Words, unrepeatable
from warpforth.errors import KernelFault
from warpforth.runtime.devices.cpu.host_calls import CallingWarp
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.printer import MAX_LINES, lines_of

_WINDOWS_KEPT = 3
_POINT, _LANES, _ROWS = (field.offset // WORD for field in (Entry.point, Entry.lanes, Entry.rows))
_SLOT_BITS = (1 << KIND_SHIFT) - 1


class Summary(NamedTuple):
    """What a window holds so far. A loop's windows repeat, so equal summaries are kept as one."""

    entries: int
    steps: tuple[int, ...]  # that each lane takes in it
    points: bytes  # the numbers of those that any lane passes, as words
    lanes: bytes  # for each of them, the mask of the lanes that do

    def points_of(self, lane: int) -> Words:
        points, lanes = (np.frombuffer(each, np.int64) for each in (self.points, self.lanes))
        return points.compress(lanes >> lane & 1)


class Window:
    """The entries and rows of one window, with what each slot held as it began."""

    def __init__(self, memory: WindowMemory, replay: Replay) -> None:
        self.memory = memory
        self.first_steps = replay.state.steps[: memory.rows.shape[1]]  # by the lane
        self._earlier_rows, self._earlier_labels = replay.latest_rows.copy(), replay.latest_labels.copy()
        self.grow_to(0, 0)

    def grow_to(self, entries: int, rows: int) -> None:
        self.entries, self._rows = entries, rows
        self._by_lane: dict[int, tuple[Words, Words]] = {}
        self._by_slot: dict[int, list[int]] = {}

    def steps_of(self, lane: int) -> tuple[Words, Words]:
        """The number of each entry in which a lane is active, and its point."""
        if lane not in self._by_lane:
            entries = self.memory.entries[: self.entries]
            own = np.flatnonzero(entries[:, _LANES] >> lane & 1)
            self._by_lane[lane] = own, entries[own, _POINT]
        return self._by_lane[lane]

    def active_lanes(self, entry: int) -> int:
        return int(self.memory.entries[entry, _LANES])

    def steps_before(self, entry: int) -> list[int]:
        """How many steps each lane has taken before an entry."""
        masks, counts = np.unique(self.memory.entries[:entry, _LANES], return_counts=True)
        taken = counts @ (masks[:, None] >> np.arange(len(self.first_steps)) & 1)
        return [first + more for first, more in zip(self.first_steps, taken.tolist(), strict=True)]

    def cell(self, entry: int, lane: int, slot: int) -> tuple[int, int]:
        """The number of the kind of a slot's value at an entry, or 0 if it has none yet, and its bits."""
        memory = self.memory
        if (rows := self._by_slot.get(slot)) is None:
            rows = self._by_slot[slot] = np.flatnonzero(memory.labels[: self._rows] & _SLOT_BITS == slot).tolist()
        if before := bisect_right(rows, memory.entries.item(entry, _ROWS) - 1):
            return memory.labels.item(rows[before - 1]) >> KIND_SHIFT, memory.rows.item(rows[before - 1], lane)
        return self._earlier_labels.item(slot) >> KIND_SHIFT, self._earlier_rows.item(slot, lane)

    def cells(self, entries: Words, lane: int, slot: int) -> tuple[Words, Words]:
        """As `cell`, at each of some entries."""
        memory = self.memory
        rows = np.flatnonzero(memory.labels[: self._rows] & _SLOT_BITS == slot)
        before = np.searchsorted(rows, memory.entries[entries, _ROWS])
        labels = np.append(self._earlier_labels[slot], memory.labels[rows])
        return labels[before] >> KIND_SHIFT, np.append(self._earlier_rows[slot, lane], memory.rows[rows, lane])[before]


class _Printed:
    """What the launch has printed, each line with the window and the entry before which it came."""

    def __init__(self, launch: Launch) -> None:
        self.lines: list[str] = []
        self.times: list[tuple[int, int]] = []
        self.window = 0
        self._launch = launch

    def start_run(self, state: TraceState) -> None:
        self._state, self._count = state, 0

    def record(self, call: Print, warp: CallingWarp) -> None:
        if len(self.lines) >= MAX_LINES:
            return
        self._count += warp.mask.bit_count()
        if self._count > len(self.lines):  # or else an earlier run has printed them
            self.lines += lines_of(call, warp, self._launch)
            self.times += [(self.window, self._state.entry_count)] * warp.mask.bit_count()


class Recording:
    """The history of the warp of `thread`, as far as it has been asked for."""

    def __init__(self, traced: TracedLaunch, thread: int) -> None:
        self.warp = traced.warp_of(thread)
        self.summaries: list[Summary] = []  # the last may yet grow
        self.finished_lanes = 0  # a mask
        self.has_ended = False  # whether the launch has
        self.fault: KernelFault | None = None
        self.users = 0
        self._lanes = traced.code.lanes
        self._replay = Replay(traced)
        self.launch = self._replay.launch
        self._printed = _Printed(self.launch)
        self._distinct: dict[Summary, Summary] = {}
        self._windows: dict[int, Window] = {}  # by number, the least recently used first
        self._current: int | None = None  # the number of the window that the run is writing

    def extend(self) -> None:
        """Runs a little further. After going back, that may only be over old ground."""
        replay = self._replay
        if self._current is None:
            self._restart()
        assert self._current is not None
        if replay.state.is_full:
            self._start_window(self._current + 1)
        try:
            replay.advance()
        finally:
            self._take_stock(self._current)

    def window(self, number: int) -> Window:
        """A window, with at least what its summary says."""
        while (window := self._windows.get(number)) is None or window.entries < self.summaries[number].entries:
            if self._current is None or self._current > number:
                self._restart()
            elif self._replay.run.has_ended:
                raise unrepeatable()
            self.extend()
        self._windows[number] = self._windows.pop(number)
        return window

    def printed_before(self, window: int, entry: int) -> str:
        return "".join(self._printed.lines[: bisect_right(self._printed.times, (window, entry))])

    def close(self) -> None:
        self._replay.close()
        self._windows, self._current = {}, None

    def _restart(self) -> None:
        self._replay.start(self.warp.start, on_print=self._printed.record)
        self._printed.start_run(self._replay.state)
        self._current = -1

    def _start_window(self, number: int) -> None:
        spare = self._windows.pop(number, None)
        if spare is None and len(self._windows) >= _WINDOWS_KEPT:
            spare = self._windows.pop(next(iter(self._windows)))
        memory = spare.memory if spare else WindowMemory(self._lanes)
        self._windows[number] = Window(memory, self._replay)
        self._replay.start_window(memory)
        self._current = self._printed.window = number

    def _take_stock(self, number: int) -> None:
        replay, window = self._replay, self._windows[number]
        state = replay.state
        window.grow_to(state.entry_count, state.row_count)
        if replay.run.has_ended:
            self.has_ended, self.fault = True, replay.run.fault
        if number < len(self.summaries) and self.summaries[number].entries >= window.entries:
            return
        points = np.flatnonzero(replay.points_lanes)
        steps = tuple(now - first for now, first in zip(state.steps, window.first_steps, strict=False))
        summary = Summary(window.entries, steps, points.tobytes(), replay.points_lanes[points].tobytes())
        self.summaries[number:] = [self._distinct.setdefault(summary, summary) if state.is_full else summary]
        self.finished_lanes |= replay.finished_lanes
