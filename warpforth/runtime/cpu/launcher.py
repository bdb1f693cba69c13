"""One launch on the CPU."""

from __future__ import annotations

import ctypes
import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Protocol

from warpforth.backends.cpu.abi import ALIGNMENT, Cause, Control, Report
from warpforth.backends.cpu.abi import Launch as Slot
from warpforth.ir.types import Array
from warpforth.runtime.arguments import HostArray
from warpforth.runtime.cpu import workers
from warpforth.runtime.cpu.faults import Launch, Outcome, first_fault
from warpforth.runtime.cpu.notices import Notice
from warpforth.runtime.cpu.printer import Printer

if TYPE_CHECKING:
    from warpforth.backends.cpu.compiler import Program

_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 5)
# In operations. Less than this takes about as long as waking a thread, and far too little to want stopping.
_WORK_FOR_ONE_THREAD = 1_000_000
_CLAIMS_FOR_EACH_WORKER = 32
# Some systems deliver Ctrl-C only between waits.
_LONGEST_WAIT = 0.1
# Shared memory starts as NaNs, or -1s, so that reading it too early does not look right by luck.
_UNINITIALISED = 0xFF


class Observer(Protocol):
    """The sanitizer."""

    def on_event(self, notice: Notice) -> None: ...
    def on_fault(self, outcome: Outcome) -> None: ...


def run(program: Program, launch: Launch, timeout: float | None) -> float:
    """Returns the seconds that it took."""
    attempt = Run(program, launch)
    seconds = attempt.execute(timeout)
    if outcomes := attempt.outcomes():
        raise first_fault(outcomes, program.traps, launch, timeout)
    return seconds


class _Worker:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._memory = ctypes.create_string_buffer(program.scratch_size + ALIGNMENT)
        self.scratch = ctypes.addressof(self._memory) + -ctypes.addressof(self._memory) % ALIGNMENT
        self.report = (ctypes.c_int64 * Report.SLOTS)()
        ctypes.memset(self.scratch, _UNINITIALISED, program.scratch_size)

    @property
    def own_arrays(self) -> dict[Array, int]:
        return {array: self.scratch + offset for array, offset in self._program.layout.offsets.items()}

    def outcome(self) -> Outcome:
        return Outcome(list(self.report), self.own_arrays)


class Run:
    """Holds all that the code touches. Each worker holds this, so that it outlives a caller who has stopped waiting."""

    def __init__(self, program: Program, launch: Launch, observer: Observer | None = None) -> None:
        self._program, self._launch, self._observer = program, launch, observer
        blocks, calls_back = math.prod(launch.grid), program.prints or observer is not None
        work = math.inf if program.work is None else program.work * blocks * math.prod(launch.block)
        # In this thread, Ctrl-C would be raised inside a call back, and be lost.
        self._is_brief = work <= _WORK_FOR_ONE_THREAD and not calls_back
        count = 1 if work <= _WORK_FOR_ONE_THREAD or observer else min(workers.count(), blocks)
        self._team = [_Worker(program) for _ in range(count)]
        self._printer = Printer(launch) if program.prints else None
        self._callback = _CALLBACK(self.guarded(self._hear)) if calls_back else None
        self._failure: BaseException | None = None
        slots = [*launch.grid, max(blocks // (count * _CLAIMS_FOR_EACH_WORKER), 1), 0, 0]
        for param, value in zip(launch.function.params, launch.values, strict=True):
            if isinstance(value, HostArray):
                slots += value.address, value.size // param.dtype.size
            else:
                slots += int.from_bytes(value, sys.byteorder), 0
        if self._callback:
            slots[Slot.HOST] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self._table, self._control = (ctypes.c_uint64 * len(slots))(*slots), (ctypes.c_uint64 * Control.SLOTS)()
        self._control[Control.STOP_FROM] = blocks

    @property
    def own_arrays(self) -> dict[Array, int]:
        """With an observer, there is one worker."""
        return self._team[0].own_arrays

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """No exception can pass through generated code, so it stops the launch and is raised afterwards."""

        def call(*args: int) -> None:
            try:
                callback(*args)
            except BaseException as error:
                self._failure = self._failure or error
                self._stop()

        return call

    def execute(self, timeout: float | None, watch: int = 0) -> float:
        self._table[Slot.WATCH] = watch
        start = time.perf_counter()
        try:
            if self._is_brief:
                self._work(self._team[0])
            else:
                self._supervise(math.inf if timeout is None else start + timeout)
            seconds = time.perf_counter() - start
        finally:
            if self._printer:
                self._printer.flush()
        self._callback = self._observer = None  # these make cycles, which would keep the arrays alive
        if self._failure:
            raise self._failure
        return seconds

    def outcomes(self) -> list[Outcome]:
        return [worker.outcome() for worker in self._team if worker.report[Report.TRAP]]

    def _work(self, worker: _Worker) -> None:
        address = ctypes.addressof
        self._program.run(address(self._table), address(self._control), worker.scratch, address(worker.report))

    def _stop(self) -> None:
        self._control[Control.STOP_FROM] = 0

    def _supervise(self, deadline: float) -> None:
        """This thread stays in Python, where it can see the clock and Ctrl-C."""
        running: list[Future[None]] = []
        try:
            running += (workers.pool().submit(self._work, worker) for worker in self._team)
            while (left := deadline - time.perf_counter()) > 0 and wait(running, min(left, _LONGEST_WAIT)).not_done:
                pass
        finally:
            self._stop()
            wait(running)

    def _hear(self, number: int, block: int, first_thread: int, mask: int, table: int) -> None:
        if self._observer and not number:
            return self._observer.on_fault(self._team[0].outcome())
        trap = self._program.traps.numbered(number)
        listener = (
            self._printer.record
            if self._printer and trap.cause is Cause.PRINT
            else self._observer and self._observer.on_event
        )
        assert trap.op and listener
        return listener(Notice(trap.op, block, first_thread, mask, table, self._program.lanes))
