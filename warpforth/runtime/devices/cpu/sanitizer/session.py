"""Runs a sanitized launch under one schedule, and answers the calls that its native code makes."""

import ctypes
from collections.abc import Sequence

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.places import Cause, Event, EventKind
from warpforth.runtime.devices.cpu import libraries
from warpforth.runtime.devices.cpu.callback_launch import CallbackLaunch
from warpforth.runtime.devices.cpu.faults import first_fault
from warpforth.runtime.devices.cpu.host_calls import CallingWarp
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.libraries import address_of
from warpforth.runtime.devices.cpu.sanitizer.copies import Copies
from warpforth.runtime.devices.cpu.sanitizer.findings import Conflict, ThreadAccess, findings_of
from warpforth.runtime.devices.cpu.sanitizer.tables import Tables
from warpforth.runtime.devices.cpu.thread_pool import WorkerFault
from warpforth.runtime.findings import Finding, field_at
from warpforth.runtime.views.view import ArrayView

_ConflictCallback = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 4)
_NodesCallback = ctypes.CFUNCTYPE(None)
_Follows = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)


class Session:
    """One run of a program that was compiled for the sanitizer. An extra try prints nothing, and may be cut short."""

    def __init__(self, launch: Launch, views: Sequence[ArrayView], *, is_extra: bool = False) -> None:
        self._launch = launch
        self._is_extra = is_extra
        self.tables = Tables(launch, views)
        self.state_address = self.tables.state.address
        self._follows = _Follows(libraries.sanitizer(launch.program.code.processor)[abi.FOLLOWS])
        self._copies: dict[int, Copies] = {}  # by the slot of their block
        self._conflicts: dict[tuple[int, int], Conflict] = {}  # the first for each entry of `tables.conflicts`
        self._faults: dict[int, tuple[WorkerFault, int]] = {}  # for each trap, its first fault and how many it had

    def run(self, timeout: float | None) -> tuple[float, list[Finding]]:
        """Returns the seconds that it took, and the findings."""
        launch = CallbackLaunch(self._launch, prints=not self._is_extra)
        callbacks = self.callbacks(launch)
        seconds, failure = launch.run(1, timeout, self)
        del callbacks  # which had to outlast the run
        for fault in failure.faults if failure else ():
            if not (self._is_extra and self._launch.program.code.traps[fault.report.trap - 1].cause is Cause.STOPPED):
                self.on_fault(fault)
        conflicts = [(conflict, int(self.tables.conflicts[pair])) for pair, conflict in self._conflicts.items()]
        faults = [(first_fault([fault], self._launch, timeout), blocks) for fault, blocks in self._faults.values()]
        return seconds, findings_of(conflicts, faults, self._launch)

    def callbacks(self, launch: CallbackLaunch) -> list[object]:
        """Makes the functions that the native code calls, and gives it their addresses."""
        on_conflict = _ConflictCallback(launch.guarded(self._on_conflict))
        on_no_nodes = _NodesCallback(launch.guarded(self.tables.add_nodes))
        self.tables.state.on_conflict, self.tables.state.on_no_nodes = address_of(on_conflict), address_of(on_no_nodes)
        return [on_conflict, on_no_nodes]

    def record(self, pair: tuple[int, int], conflict: Conflict) -> None:
        """Keeps the first conflict of a pair of sites. The native code only counts the rest."""
        self.tables.conflicts[pair], self._conflicts[pair] = 1, conflict

    def on_fault(self, fault: WorkerFault) -> None:
        first, blocks = self._faults.get(fault.report.trap, (fault, 0))
        self._faults[fault.report.trap] = first, blocks + 1

    def on_event(self, event: Event, warp: CallingWarp) -> None:
        state = self.tables.state
        copies, now = self._copies.get(state.slot), state.clock
        if copies is None or copies.block != warp.block:
            copies = self._copies[state.slot] = Copies(warp.block)
        for thread, _ in warp.threads():
            match event.kind:
                case EventKind.COPY_START:
                    copies.start(thread, now)
                case EventKind.COPY_COMMIT:
                    copies.commit(thread)
                case EventKind.COPY_WAIT:
                    copies.wait(thread, now, event.pending_groups)
        state.oldest_pending_copy = copies.oldest_pending or abi.NEVER

    def _on_conflict(self, stamp: int, earlier_stamp: int, array_state: int, offset: int) -> None:
        """Records a conflict, unless a wait for a copy orders its two accesses after all."""
        access, earlier = self._access_of(stamp), self._access_of(earlier_stamp) if earlier_stamp else None
        is_pending_copy = False
        if earlier and earlier_stamp >> abi.ASYNC_SHIFT & 1:
            end = self._end_of_copy(earlier, earlier_stamp & -abi.TICK)
            if end and self._follows(self.state_address, end | earlier.thread, access.thread):
                return
            is_pending_copy = end is None
        counts, array = self.tables.conflicts, self.tables.array_of(array_state)
        field = field_at(array.dtype, offset)
        if not earlier and array.dtype.is_record and not field:  # padding need never be written
            return
        pair = (_site_number(stamp), _site_number(earlier_stamp) % counts.shape[1])
        element = self._launch.element_at(array, offset // array.dtype.size) or 0
        unreleased = self._unreleased_flag(earlier_stamp, access.thread) if earlier else None
        self.record(pair, Conflict(access, earlier, array, element, field, is_pending_copy, unreleased))

    def _end_of_copy(self, copy: ThreadAccess, start: int) -> int | None:
        """When a copy was waited for, or None if it has not been. One whose block is forgotten ended as it began."""
        copies = next((each for each in self._copies.values() if each.block == copy.block), None)
        return copies.end_of(copy.thread, start) if copies else start

    def _unreleased_flag(self, earlier_stamp: int, thread: int) -> ThreadAccess | None:
        """An atomic that followed an access in its block, which the running block has read without gaining order."""
        state, block = self.tables.state, self.tables.block_of(earlier_stamp)
        observed = abi.Resident(state.resident).observed
        for reader in (thread, *range(state.threads)):
            stamp = observed[reader]
            if stamp & -abi.TICK > earlier_stamp and self.tables.block_of(stamp) == block:
                flag = self._access_of(stamp)
                if not flag.origin.releases and not self._follows(self.state_address, earlier_stamp, reader):
                    return flag
        return None

    def _access_of(self, stamp: int) -> ThreadAccess:
        site = self._launch.program.code.access_sites[_site_number(stamp) - 1]
        return ThreadAccess(site, self.tables.block_of(stamp), stamp & abi.THREAD_MASK)


def _site_number(stamp: int) -> int:
    return stamp >> abi.SITE_SHIFT & abi.SITE_MASK
