"""Runs a sanitized launch again, to tell which of a thread's accesses to an element is that of a finding.

A race in a loop is seldom in its first iteration, so the place and the thread are not enough.
"""

import ctypes
from collections import Counter
from collections.abc import Sequence

from warpforth.diagnostics.sites import Frame, trace_of
from warpforth.limits import WARP, Dim3
from warpforth.runtime.devices.cpu.callback_launch import CallbackLaunch
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.libraries import address_of
from warpforth.runtime.devices.cpu.sanitizer.findings import Conflict, ThreadAccess
from warpforth.runtime.devices.cpu.sanitizer.session import Session
from warpforth.runtime.findings import Finding
from warpforth.runtime.views.view import ArrayView

_WatchCallback = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 3)
_Thread = tuple[Dim3, Dim3]  # its block's coordinates, and its own
_Word = tuple[_Thread, tuple[Frame, ...]]


class _Found(Exception):
    """Ends the run."""


def ordinals_of(finding: Finding, part: range, launch: Launch, views: Sequence[ArrayView]) -> list[int] | None:
    """For each access of a race or of an undefined read, how often its thread had reached the element before.

    `part` is the finding's bytes within its element. It returns None if the run does not repeat the finding.
    """
    replay = _Replay(finding, part, launch._replace(seed=finding.schedule_seed or 0), views)
    try:
        replay.run(None)
    except _Found:
        return [replay.latest[word] for word in replay.words]
    return None


class _Replay(Session):
    def __init__(self, finding: Finding, part: range, launch: Launch, views: Sequence[ArrayView]) -> None:
        super().__init__(launch, views, is_extra=True)
        self.words = [((each.block, each.thread), each.trace) for each in (finding, finding.other) if each]
        self.latest: dict[_Word, int] = {}  # the ordinal of each one's latest access
        self._accesses = Counter[_Thread]()
        array = next(each for each in self.tables.arrays if each.name == finding.array)
        assert finding.index is not None
        self._element = array, finding.index, finding.field
        state = self.tables.state
        state.watched_array, state.watched_bytes = self.tables.arrays[array].address, len(part)
        state.watched_offset = launch.position_of(array, finding.index) * array.dtype.size + part.start

    def callbacks(self, launch: CallbackLaunch) -> list[object]:
        on_watched = _WatchCallback(launch.guarded(self._on_watched))
        self.tables.state.on_watched = address_of(on_watched)
        return [*super().callbacks(launch), on_watched]

    def record(self, pair: tuple[int, int], conflict: Conflict) -> None:
        super().record(pair, conflict)
        words = {self._word_of(each) for each in (conflict.access, conflict.earlier) if each}
        if words == set(self.words) and (conflict.array, conflict.element, conflict.field) == self._element:
            self.tables.state.watched_bytes = 0  # the block runs on until it polls
            raise _Found

    def _on_watched(self, site: int, first_thread: int, lanes: int) -> None:
        origin, block = self._launch.program.code.access_sites[site - 1], self.tables.state.block
        for thread in (first_thread + lane for lane in range(WARP) if lanes >> lane & 1):
            position = self._launch.block_coordinates(block), self._launch.thread_coordinates(thread)
            if any(position == each for each, _ in self.words):
                self.latest[self._word_of(ThreadAccess(origin, block, thread))] = self._accesses[position]
                self._accesses[position] += 1

    def _word_of(self, access: ThreadAccess) -> _Word:
        position = self._launch.block_coordinates(access.block), self._launch.thread_coordinates(access.thread)
        return position, trace_of(access.site, self._launch.program.source)
