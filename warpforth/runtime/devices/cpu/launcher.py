"""Launches on the CPU."""

from __future__ import annotations

import ctypes
import itertools
import math
import struct
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from warpforth.backends.cpu.abi.kernel import SLOT, Cause, launch_size
from warpforth.backends.cpu.abi.kernel import Launch as Slot
from warpforth.errors import KernelFault
from warpforth.ir.types import Array
from warpforth.runtime.devices.cpu import thread_pool, workers
from warpforth.runtime.devices.cpu.faults import Launch, Outcome, first_fault
from warpforth.runtime.devices.cpu.host_calls import Notice
from warpforth.runtime.devices.cpu.printer import Printer
from warpforth.runtime.devices.cpu.thread_pool import Crew
from warpforth.runtime.launch.arguments import HostArray

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 5)
# In threads' operations. Less than this is over before a helper has heard of it.
_WORK_FOR_ONE_THREAD = 200_000
_HEADING = struct.Struct(f"={Slot.PARAMS:d}Q").pack
_ARRAY = struct.Struct("=2Q").pack


class Observer(Protocol):
    """The sanitizer."""

    def on_event(self, notice: Notice) -> None: ...
    def on_fault(self, outcome: Outcome) -> None: ...


def run(program: Program, launch: Launch, timeout: float | None) -> float:
    """Returns the seconds that it took."""
    with thread_pool.borrowed() as crew:
        if program.prints:
            seconds, outcomes = HostedRun(crew, program, launch).execute(timeout)
            if outcomes:
                raise first_fault(outcomes, program.traps, launch, timeout)
            return seconds
        team = _team(program, launch)
        crew.equip(team + program.needs_deep_stack, program.scratch_size)
        table = _table(program, launch, team)
        start = time.perf_counter()
        if crew.lead(table, timeout) >= 0:
            raise _fault(crew, program, launch, timeout)
        return time.perf_counter() - start


class Series:
    """Launches that run one after another with no Python between them. None may print."""

    def __init__(self, launches: Sequence[tuple[Program, Launch]]) -> None:
        teams = list(itertools.starmap(_team, launches))
        tables = [_table(*each, team) for each, team in zip(launches, teams, strict=True)]
        self._tables = b"".join(tables)
        self._by_offset = dict(zip(itertools.accumulate(map(len, tables), initial=0), launches, strict=False))
        hands = (team + program.needs_deep_stack for (program, _), team in zip(launches, teams, strict=True))
        self._needs = max(hands), max(program.scratch_size for program, _ in launches)

    def run(self, timeout: float | None) -> None:
        with thread_pool.borrowed() as crew:
            crew.equip(*self._needs)
            if (offset := crew.lead(self._tables, timeout)) >= 0:
                raise _fault(crew, *self._by_offset[offset], timeout)


def _team(program: Program, launch: Launch) -> int:
    blocks = math.prod(launch.grid)
    if program.work is not None and program.work * blocks * math.prod(launch.block) <= _WORK_FOR_ONE_THREAD:
        return 1
    return min(workers.count(), blocks)


def _table(program: Program, launch: Launch, team: int, host: int = 0, watch: int = 0) -> bytes:
    # Ctrl-C would be raised inside the caller's calls back into Python, and be lost.
    caller_works = not (host or program.needs_deep_stack)
    parts = [_HEADING(launch_size(len(launch.values)), program.entry, team, *launch.grid, host, watch, caller_works)]
    for param, value in zip(launch.function.params, launch.values, strict=True):
        if isinstance(value, HostArray):
            parts.append(_ARRAY(value.address, value.size // param.dtype.size))
        else:
            parts.append(value.ljust(2 * SLOT, b"\0"))
    return b"".join(parts)


def _own_arrays(crew: Crew, hand: int, program: Program) -> dict[Array, int]:
    return {array: crew.scratch(hand) + offset for array, offset in program.layout.offsets.items()}


def _outcome(crew: Crew, hand: int, program: Program) -> Outcome:
    return Outcome(crew.report(hand), _own_arrays(crew, hand, program))


def _fault(crew: Crew, program: Program, launch: Launch, timeout: float | None) -> KernelFault:
    return first_fault([_outcome(crew, hand, program) for hand in crew.trapped()], program.traps, launch, timeout)


class HostedRun:
    """A launch whose code calls back into Python. Only helpers run it, and with an observer only the first."""

    def __init__(self, crew: Crew, program: Program, launch: Launch, observer: Observer | None = None) -> None:
        self._crew, self._program, self._launch, self._observer = crew, program, launch, observer
        self._team = 1 if observer else _team(program, launch)
        crew.equip(self._team + 1, program.scratch_size)
        self.own_arrays = _own_arrays(crew, 1, program)
        self._printer = Printer(launch) if program.prints else None
        self._failure: BaseException | None = None

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """No exception can pass through generated code, so it stops the launch and is raised afterwards."""

        def call(*args: int) -> None:
            try:
                callback(*args)
            except BaseException as error:
                self._failure = self._failure or error
                self._crew.stop()

        return call

    def execute(self, timeout: float | None, watch: int = 0) -> tuple[float, list[Outcome]]:
        """Gives the seconds, and the reports of the workers that trapped."""
        crew, callback = self._crew, _CALLBACK(self.guarded(self._hear))
        host = ctypes.cast(callback, ctypes.c_void_p).value or 0
        table, start = _table(self._program, self._launch, self._team, host, watch), time.perf_counter()
        try:
            if math.prod(self._launch.grid):
                crew.lead(table, timeout)
            seconds = time.perf_counter() - start
        finally:
            self._observer = None  # it makes a cycle, which would keep the arrays alive
            if self._printer:
                self._printer.flush()
        if self._failure:
            raise self._failure
        outcomes = [_outcome(crew, hand, self._program) for hand in crew.trapped()]
        crew.clear_reports()
        return seconds, outcomes

    def _hear(self, number: int, block: int, first_thread: int, mask: int, table: int) -> None:
        if self._observer and not number:
            return self._observer.on_fault(_outcome(self._crew, 1, self._program))
        trap = self._program.traps.numbered(number)
        listener = (
            self._printer.record
            if self._printer and trap.cause is Cause.PRINT
            else self._observer and self._observer.on_event
        )
        assert trap.op and listener
        return listener(Notice(trap.op, block, first_thread, mask, table, self._program.lanes))
