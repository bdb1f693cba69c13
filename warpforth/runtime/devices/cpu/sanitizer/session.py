"""Runs one sanitized launch, and answers the calls that its native code makes."""

import ctypes
from bisect import bisect_left
from collections.abc import Sequence

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.places import Event, EventKind
from warpforth.limits import Dim3
from warpforth.runtime.devices.cpu.callback_launch import CallbackLaunch
from warpforth.runtime.devices.cpu.faults import first_fault
from warpforth.runtime.devices.cpu.host_calls import CallingWarp
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.libraries import address_of
from warpforth.runtime.devices.cpu.program import Program
from warpforth.runtime.devices.cpu.sanitizer.counts import counts_of
from warpforth.runtime.devices.cpu.sanitizer.findings import Conflict, ThreadAccess, findings_of
from warpforth.runtime.devices.cpu.sanitizer.ordering import Copies, Fences, Moment
from warpforth.runtime.devices.cpu.sanitizer.tables import Tables
from warpforth.runtime.devices.cpu.thread_pool import WorkerFault
from warpforth.runtime.findings import Counts, Finding
from warpforth.runtime.views.view import ArrayView

_ConflictCallback = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 4)


def run(
    program: Program, grid: Dim3, block: Dim3, arguments: bytes, views: Sequence[ArrayView], timeout: float | None
) -> tuple[float, list[Finding], Counts]:
    """Runs a program that was compiled for the sanitizer, and returns the seconds, the findings and the counts."""
    launch = Launch(program, grid, block, arguments)
    session = _Session(launch, views)
    seconds = 0.0 if 0 in grid else session.run(timeout)
    return seconds, session.findings(timeout), counts_of(session.tables, launch)


class _Session:
    def __init__(self, launch: Launch, views: Sequence[ArrayView]) -> None:
        self._launch = launch
        self.tables = Tables(launch, views)
        self.state_address = self.tables.state.address
        self._fences, self._copies = Fences(), Copies()
        self._conflicts: dict[tuple[int, int], Conflict] = {}  # the first for each entry of `tables.conflicts`
        self._faults: dict[int, tuple[WorkerFault, int]] = {}  # for each trap, its first fault and how many it had

    def run(self, timeout: float | None) -> float:
        launch = CallbackLaunch(self._launch)
        on_conflict = _ConflictCallback(launch.guarded(self._on_conflict))
        self.tables.state.on_conflict = address_of(on_conflict)
        seconds, failure = launch.run(1, timeout, self)
        for fault in failure.faults if failure else ():
            self.on_fault(fault)
        return seconds

    def findings(self, timeout: float | None) -> list[Finding]:
        conflicts = [(conflict, int(self.tables.conflicts[pair])) for pair, conflict in self._conflicts.items()]
        faults = [(first_fault([fault], self._launch, timeout), blocks) for fault, blocks in self._faults.values()]
        return findings_of(conflicts, faults, self._launch)

    def on_start(self, scratch: int) -> None:
        self.tables.place_shared_arrays(scratch)

    def on_fault(self, fault: WorkerFault) -> None:
        first, blocks = self._faults.get(fault.report.trap, (fault, 0))
        self._faults[fault.report.trap] = first, blocks + 1

    def on_event(self, event: Event, warp: CallingWarp) -> None:
        state, kind, times = self.tables.state, event.kind, self._times()
        for thread, operands in warp.threads([False] if kind is EventKind.ATOMIC else []):
            moment = Moment(warp.block, thread, *times)
            match kind:
                case EventKind.ATOMIC:
                    location = (operands[0], warp.block if event.is_shared else None)
                    self._fences.atomic(moment, location, event)
                case EventKind.FENCE:
                    self._fences.fence(moment)
                case EventKind.COPY_START:
                    self._copies.start(moment)
                case EventKind.COPY_COMMIT:
                    self._copies.commit(moment)
                case EventKind.COPY_WAIT:
                    self._copies.wait(moment, event.pending_groups)
        if kind in (EventKind.COPY_START, EventKind.COPY_WAIT):
            state.oldest_pending_copy = self._copies.oldest_pending or abi.NEVER
        state.clock += abi.TICK  # so that what follows the event can be told from what came before

    def _on_conflict(self, stamp: int, earlier_stamp: int, array_state: int, offset: int) -> None:
        """Records a conflict, unless a fence or a wait for a copy orders its two accesses after all."""
        access, earlier, is_pending_copy = self._access_of(stamp), None, False
        if earlier_stamp:
            earlier = self._access_of(earlier_stamp)
            now = Moment(access.block, access.thread, *self._times())
            began = Moment(earlier.block, earlier.thread, earlier_stamp & -abi.TICK)
            ended = self._copies.end_of(began) if earlier_stamp >> abi.ASYNC_SHIFT & 1 else began
            if ended and (now.follows(ended) or self._fences.orders(ended, now)):
                return
            is_pending_copy = ended is None
        counts, array = self.tables.conflicts, self.tables.array_of(array_state)
        pair = (_site_number(stamp), _site_number(earlier_stamp) % counts.shape[1])
        counts[pair] = 1
        element = self._launch.element_at(array, offset // array.dtype.size) or 0
        self._conflicts[pair] = Conflict(access, earlier, array, element, is_pending_copy)

    def _times(self) -> tuple[int, int, int, int]:
        """The present times, in the order of a `Moment`'s fields."""
        state = self.tables.state
        return state.clock, state.round_start, state.warp_start, state.last_warp_sync

    def _access_of(self, stamp: int) -> ThreadAccess:
        # Blocks that have not begun have the time 0, which wraps round to the greatest.
        block = bisect_left(self.tables.block_starts, stamp & -abi.TICK, key=lambda start: (int(start) - 1) % 2**64) - 1
        site = self._launch.program.code.access_sites[_site_number(stamp) - 1]
        return ThreadAccess(site, block, stamp & abi.THREAD_MASK)


def _site_number(stamp: int) -> int:
    return stamp >> abi.SITE_SHIFT & abi.SITE_MASK
