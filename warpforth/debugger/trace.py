"""One thread's steps, in any order."""

from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from warpforth import cancellation
from warpforth.debugger import arrays, watching
from warpforth.debugger.elements import Element
from warpforth.debugger.recording import Recording, Window
from warpforth.debugger.replays import Replay, TracedLaunch, Words, unrepeatable
from warpforth.debugger.steps import Access, Ending, Outcome, Point, Step, Value
from warpforth.debugger.values import CellNoter, Held, StepReader, by_name
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data
from warpforth.lowering.probes import Cell
from warpforth.text import count

_FEW_STEPS = 64  # which take less time to read one by one than NumPy takes to search a window


class _Found(NamedTuple):
    """Where a step is recorded."""

    number: int  # of the window
    window: Window
    position: int  # among the thread's steps in it
    entry: int
    point: int


class LikeSteps(NamedTuple):
    """Steps at one point whose values differ only in their numbers."""

    positions: Words  # among the steps that were asked for
    first: Step
    bits: dict[int, Words]  # at each step, by the `id` of each value of `first` that is no constant


class Trace:
    """A thread's history, which is recorded as it is asked for. `TracedKernel.trace` makes one.

    A call that has to run the kernel can be cancelled through `warpforth.cancellation`. It may then be made again, and
    goes on from where it was. A trace is for one Python thread at a time.
    """

    def __init__(
        self, traced: TracedLaunch, points: Sequence[Point], thread: int, recording: Recording | None = None
    ) -> None:
        self.thread = thread
        self._traced, self._points = traced, points
        self._recording = recording or Recording(traced, thread)
        self._recording.users += 1
        self._is_closed = False
        self.warp = self._recording.warp
        self._lane = thread - self.warp.start
        self._reader = StepReader(traced, self._recording.launch)
        self._starts = array("q", [0])  # the first step of each window
        self._viewer: Replay | None = None  # a second run, which stops at the step whose memory is wanted
        self._searched: tuple[bytes, int, int] | None = None  # the last search forward, and where it has got to

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends its runs and their threads, but for one that another lane's trace still uses."""
        if not self._is_closed:
            self._is_closed = True
            self._recording.users -= 1
        if not self._recording.users:
            self._recording.close()
        self.close_view()

    def close_view(self) -> None:
        """Ends the run that `view` looks into, and frees its copies of the arrays."""
        if self._viewer:
            self._viewer.close()
        self._viewer = None

    def of_thread(self, thread: int) -> "Trace":
        """Another thread's trace, which shares the recording if that is in the same warp."""
        self._traced.require_thread(thread)
        return Trace(self._traced, self._points, thread, self._recording if thread in self.warp else None)

    @property
    def recorded(self) -> int:
        """How many of its steps are known so far."""
        summaries, starts = self._recording.summaries, self._starts
        while len(starts) < len(summaries):
            starts.append(starts[-1] + summaries[len(starts) - 1].steps[self._lane])
        return starts[-1] + summaries[-1].steps[self._lane] if summaries else 0

    def step(self, number: int) -> Step | None:
        """The state just before a step, or None if the thread has no such step."""
        found = self._locate(number)
        return found and self._step(found, self._lane, number)

    def point(self, number: int) -> Point | None:
        found = self._locate(number)
        return found and self._points[found.point]

    def lanes(self, number: int) -> dict[int, Step]:
        """The state of each thread of the warp that runs a step together with this one, and of this one."""
        if (found := self._locate(number)) is None:
            return {}
        window = found.window
        active = (lane for lane in range(len(self.warp)) if window.active_lanes(found.entry) >> lane & 1)
        taken = window.steps_before(found.entry)
        return {self.warp[lane]: self._step(found, lane, taken[lane]) for lane in active}

    def point_numbers(self, start: int) -> Words:
        """The points of the steps from `start` on, as far as they are at hand. It is empty only past the last step."""
        found = self._locate(start)
        return found.window.steps_of(self._lane)[1][found.position :].copy() if found else np.empty(0, np.int64)

    def like_steps(self, numbers: Words) -> list[LikeSteps]:
        """Sorts steps into groups. They are in order, and within what one call of `point_numbers` has given."""
        found = self._locate(int(numbers[0]))
        assert found
        window, lane, groups = found.window, self._lane, []
        entries, points = (each[numbers - self._starts[found.number]] for each in window.steps_of(lane))
        is_left = np.ones(len(numbers), np.bool_)
        while is_left[first := int(is_left.argmax())]:
            noter, read = CellNoter(self._traced, self._recording.launch), partial(window.cell, entries[first], lane)
            step = noter.step(self.thread, int(numbers[first]), self._points[points[first]], read)
            positions = np.flatnonzero(is_left & (points == points[first]))
            is_like, columns = np.ones(len(positions), np.bool_), {}
            for cell, value in noter.noted:
                if cell.slot is not None:
                    kinds, bits = window.cells(entries[positions], lane, cell.slot)
                    is_like &= kinds == kinds[0]
                    if cell.is_flag:
                        is_like &= (is_flag := (bits == 0) | (bits == -1)) == is_flag[0]
                    if cell.is_absent_if_zero:  # which a negative zero may be too
                        is_like &= (bits == bits[0]) if bits[0] << 1 == 0 else (bits << 1 != 0)
                    if value:
                        columns[id(value)] = bits
            is_left[positions[is_like]] = False
            groups.append(LikeSteps(positions[is_like], step, {key: bits[is_like] for key, bits in columns.items()}))
        return groups

    def stacks(self, numbers: Words, point: Point) -> list[tuple[Value, ...]]:
        """The stack at each of some steps, which are all at `point` and otherwise as for `like_steps`."""
        return self._rows(numbers, self._reader.stack_cells(point))

    def locals(self, numbers: Words, point: Point) -> list[dict[str, Value]]:
        """The locals of the word that is at `point` in each of some such steps, as the innermost or as a caller."""
        return list(map(by_name, self._rows(numbers, self._reader.local_cells(point))))

    def _rows(self, numbers: Words, cells: Sequence[Cell]) -> list[tuple[Value, ...]]:
        found = self._locate(numbers.item(0))
        assert found
        window, lane = found.window, self._lane
        entries = window.steps_of(lane)[0][numbers - self._starts[found.number]]

        def read(slot: int) -> list[Held]:
            if len(entries) < _FEW_STEPS:
                return [window.cell(entry, lane, slot) for entry in entries.tolist()]
            kinds, bits = window.cells(entries, lane, slot)
            return list(zip(kinds.tolist(), bits.tolist(), strict=True))

        return self._reader.rows(cells, len(numbers), read)

    def find(self, points: Collection[int], start: int, *, backward: bool = False) -> int | None:
        """The nearest step at or after `start`, or at or before it, whose point has one of these numbers."""
        wanted = np.zeros(len(self._points), bool)
        wanted[np.fromiter(points, np.int64, len(points))] = True
        return self._find_backward(wanted, start) if backward else self._find_forward(wanted, max(start, 0))

    def ending(self) -> Ending:
        """Runs to the thread's end, and says how that came."""
        while not self._is_whole:
            self._recording.extend()
        if self._has_finished or (fault := self._recording.fault) is None:
            return Ending(Outcome.FINISHED, self.recorded)
        assert fault.block and fault.thread
        faulting = self._traced.thread_at(fault.block, fault.thread)
        return Ending(Outcome.FAULTED if faulting == self.thread else Outcome.STOPPED, self.recorded, fault, faulting)

    def printed(self, number: int) -> str:
        """What the launch has printed before a step, in the order of the run. Past the last, all that is known."""
        found = self._locate(number)
        return self._recording.printed_before(*(found.number, found.entry) if found else (len(self._starts), 0))

    def memory(self, number: int, name: str) -> Data:
        """A copy of an array as it is just before a step: the block's own if it is shared, or the thread's own."""
        return self.view(number, name).copy()

    def view(self, number: int, name: str) -> Data:
        """As `memory`, without the copy. It is valid until another step is viewed, or until `close_view` or `close`."""
        wanted = arrays.array_named(self._traced, name)
        if not self._reach(number):
            raise ArgumentError(f"thread {self.thread} has {count(self.recorded, 'step')}, and no step {number}")
        viewer = self._viewer
        if viewer is None or viewer.state.steps[self._lane] > number + 1:
            viewer = self._viewer = viewer or Replay(self._traced)
            viewer.start(self.thread)
        elif viewer.state.steps[self._lane] == number + 1 != viewer.state.pausing_steps:  # it may be past the step
            viewer.start(self.thread)
        viewer.state.pausing_steps = number + 1
        while viewer.state.steps[self._lane] <= number:
            if viewer.run.has_ended:
                raise unrepeatable()
            viewer.advance()
        return arrays.read(wanted, self._traced, viewer, self.thread)

    def accesses(self, element: Element, *, loads: bool = False) -> Iterator[Access]:
        """As `TracedKernel.accesses`, but only this thread's, each with its step."""
        return watching.accesses(self._traced, element, loads=loads, thread=self.thread)

    @property
    def _has_finished(self) -> bool:
        return bool(self._recording.finished_lanes >> self._lane & 1)

    @property
    def _is_whole(self) -> bool:
        return self._has_finished or self._recording.has_ended

    def _reach(self, number: int) -> bool:
        """Records as far as a step, and returns whether there is one."""
        while number >= (recorded := self.recorded) and not self._is_whole:
            self._recording.extend()
        return 0 <= number < recorded

    def _window_of(self, number: int) -> int:
        return bisect_right(self._starts, number) - 1

    def _locate(self, number: int) -> _Found | None:
        if not self._reach(number):
            return None
        index = self._window_of(number)
        window, position = self._recording.window(index), number - self._starts[index]
        entries, points = window.steps_of(self._lane)
        return _Found(index, window, position, entries.item(position), points.item(position))

    def _step(self, found: _Found, lane: int, number: int) -> Step:
        read = partial(found.window.cell, found.entry, lane)
        return self._reader.step(self.warp[lane], number, self._points[found.point], read)

    def _matches(self, wanted: Data, index: int) -> Words:
        """The steps in a window whose points are wanted."""
        if not wanted[self._recording.summaries[index].points_of(self._lane)].any():
            return np.empty(0, np.int64)
        return np.flatnonzero(wanted[self._recording.window(index).steps_of(self._lane)[1]]) + self._starts[index]

    def _find_forward(self, wanted: Data, start: int) -> int | None:
        search, position = (wanted.tobytes(), start), start
        if self._searched and self._searched[:2] == search:
            position = self._searched[2]
        while self._reach(position):
            index, recorded = self._window_of(position), self.recorded
            if len(later := (matches := self._matches(wanted, index))[matches >= position]):
                return int(later[0])
            position = self._starts[index + 1] if index + 1 < len(self._starts) else recorded
            self._searched = (*search, position)
            cancellation.checkpoint()
        return None

    def _find_backward(self, wanted: Data, start: int) -> int | None:
        self._reach(start)
        for index in range(self._window_of(start := min(start, self.recorded - 1)), -1, -1):
            if len(earlier := (matches := self._matches(wanted, index))[matches <= start]):
                return int(earlier[-1])
            cancellation.checkpoint()
        return None
