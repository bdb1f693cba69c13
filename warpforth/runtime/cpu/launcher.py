"""One launch on the CPU."""

from __future__ import annotations

import ctypes
import math
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from warpforth.backends.cpu.abi import ALIGNMENT, Control, Report
from warpforth.runtime.arguments import HostArray
from warpforth.runtime.cpu import workers
from warpforth.runtime.cpu.faults import Launch, Outcome, first_fault
from warpforth.runtime.cpu.printer import Printer

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

# In operations. Less than this takes about as long as waking a thread, and far too little to want stopping.
_WORK_FOR_ONE_THREAD = 1_000_000
_CLAIMS_FOR_EACH_WORKER = 32
# Some systems deliver Ctrl-C only between waits.
_LONGEST_WAIT = 0.1
# Shared memory starts as NaNs, or -1s, so that reading it too early does not look right by luck.
_UNINITIALISED = 0xFF


class _Worker:
    def __init__(
        self, program: Program, table: ctypes.Array[ctypes.c_uint64], control: ctypes.Array[ctypes.c_uint64]
    ) -> None:
        # Holds all that the code touches, so that it outlives a caller who has stopped waiting.
        self._program, self._table, self._control = program, table, control
        self._memory = ctypes.create_string_buffer(program.scratch_size + ALIGNMENT)
        self._scratch = ctypes.addressof(self._memory) + -ctypes.addressof(self._memory) % ALIGNMENT
        self._report = (ctypes.c_int64 * Report.SLOTS)()
        ctypes.memset(self._scratch, _UNINITIALISED, program.scratch_size)

    def __call__(self, keep_alive: object = None) -> None:
        """`keep_alive` holds the arrays for as long as this runs."""
        address = ctypes.addressof
        self._program.run(address(self._table), address(self._control), self._scratch, address(self._report))

    def outcome(self) -> Outcome | None:
        report = self._report
        if not report[Report.TRAP]:
            return None
        return Outcome(list(report), {array: self._scratch + at for array, at in self._program.layout.offsets.items()})


def run(program: Program, launch: Launch, timeout: float | None) -> float:
    """Returns the seconds that it took."""
    blocks = math.prod(launch.grid)
    is_brief = program.work is not None and program.work * blocks * math.prod(launch.block) <= _WORK_FOR_ONE_THREAD
    count = 1 if is_brief else min(workers.count(), blocks)
    printer = Printer(program, launch) if program.prints else None
    slots = [*launch.grid, max(blocks // (count * _CLAIMS_FOR_EACH_WORKER), 1)]
    slots.append(ctypes.cast(printer.callback, ctypes.c_void_p).value or 0 if printer else 0)
    for param, value in zip(launch.function.params, launch.values, strict=True):
        if isinstance(value, HostArray):
            slots += value.address, value.size // param.dtype.size
        else:
            slots += int.from_bytes(value, sys.byteorder), 0
    table, control = (ctypes.c_uint64 * len(slots))(*slots), (ctypes.c_uint64 * Control.SLOTS)()
    control[Control.STOP_FROM] = blocks
    team = [_Worker(program, table, control) for _ in range(count)]

    def stop() -> None:
        control[Control.STOP_FROM] = 0

    start = time.perf_counter()
    try:
        if is_brief and not printer:  # Ctrl-C would be raised inside the printer, and be lost
            team[0]()
        else:
            _supervise(team, (launch, printer), stop, math.inf if timeout is None else start + timeout)
        seconds = time.perf_counter() - start
    finally:
        if printer:
            printer.flush()
    if outcomes := [outcome for worker in team if (outcome := worker.outcome())]:
        raise first_fault(outcomes, program.traps, launch, timeout)
    return seconds


def _supervise(team: Sequence[_Worker], keep_alive: object, stop: Callable[[], None], deadline: float) -> None:
    """This thread stays in Python, where it can see the clock and Ctrl-C."""
    running: list[Future[None]] = []
    try:
        running += (workers.pool().submit(worker, keep_alive) for worker in team)
        while (left := deadline - time.perf_counter()) > 0 and wait(running, min(left, _LONGEST_WAIT)).not_done:
            pass
    finally:
        stop()
        wait(running)
