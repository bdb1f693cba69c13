"""The threads that run blocks: the caller's own, and helpers that wait in native code between launches."""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

from warpforth.backends.cpu import thread_pool as native
from warpforth.backends.cpu.abi.kernel import ALIGNMENT, SLOT, Control, Report
from warpforth.backends.cpu.compiler import crew_library
from warpforth.backends.cpu.emit import stack
from warpforth.backends.cpu.thread_pool import Hand
from warpforth.backends.llvm import host_threads
from warpforth.errors import ArgumentError
from warpforth.runtime.compile import cache
from warpforth.runtime.devices.cpu import workers

_MOST_IDLE_SCRATCH = 16 << 20


def _python(name: str, *params: Any) -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(ctypes.c_void_p, *params)((name, ctypes.pythonapi))


def _held_lock() -> int:
    lock = _python("PyThread_allocate_lock")()
    _python("PyThread_acquire_lock", ctypes.c_void_p, ctypes.c_int)(lock, 1)
    return lock


class Crew:
    """It serves one caller at a time. Its table is never freed, because its helpers outlast the interpreter."""

    def __init__(self) -> None:
        self._library = crew_library(cache.through)
        slots = native.Crew.HANDS + (workers.MOST + 1) * Hand.SLOTS
        memory = _python("PyMem_RawCalloc", ctypes.c_size_t, ctypes.c_size_t)(slots * SLOT + ALIGNMENT, 1)
        self._address = memory + -memory % ALIGNMENT
        self._table = (ctypes.c_int64 * slots).from_address(self._address)
        self._hands = 1
        self._scratch: list[object] = []
        self._scratch_size = 0

    def equip(self, hands: int, scratch_size: int) -> None:
        """The leader counts as a hand."""
        if hands <= len(self._scratch) and scratch_size <= self._scratch_size:
            return
        while self._hands < hands:
            self._hire()
        hands, scratch_size = max(hands, len(self._scratch)), max(scratch_size, self._scratch_size)
        self._scratch = []
        try:
            buffers = [ctypes.create_string_buffer(scratch_size + ALIGNMENT) for _ in range(hands)]
        except MemoryError:
            self._scratch_size = 0
            raise ArgumentError(
                f"there is not enough memory for {hands} workers' {scratch_size:,} bytes each"
            ) from None
        for hand, address in enumerate(map(ctypes.addressof, buffers)):
            self._table[_start(hand) + Hand.SCRATCH] = address + -address % ALIGNMENT
        self._scratch, self._scratch_size = [*buffers], scratch_size

    def _hire(self) -> None:
        start = _start(self._hands)
        self._table[start + Hand.WAKE], self._table[start + Hand.DONE] = _held_lock(), _held_lock()
        args = self._address, self._address + start * SLOT
        helper = threading.Thread(target=self._library.serve, args=args, name="warpforth-worker", daemon=True)
        host_threads.start(helper, stack.HELPER_BYTES)
        self._hands += 1

    def lead(self, launches: bytes, timeout: float | None) -> int:
        """Gives the offset of the launch that trapped, or -1."""
        nanoseconds = native.NO_TIMEOUT if timeout is None else int(min(float(timeout) * 1e9, native.NO_TIMEOUT))
        return self._library.lead(self._address, launches, len(launches), nanoseconds)

    def stop(self) -> None:
        self._table[Control.STOP_FROM] = 0

    def scratch(self, hand: int) -> int:
        return int(self._table[_start(hand) + Hand.SCRATCH])

    def report(self, hand: int) -> list[int]:
        return list(self._table[_start(hand) : _start(hand) + Report.SLOTS])

    def trapped(self) -> list[int]:
        return [hand for hand in range(self._hands) if self._table[_start(hand) + Report.TRAP]]

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is not None:
            self.clear_reports()
        if self._scratch_size > _MOST_IDLE_SCRATCH:
            self._scratch, self._scratch_size = [], 0
        _idle.append(self)

    def clear_reports(self) -> None:
        for hand in self.trapped():
            self._table[_start(hand) + Report.TRAP] = 0


def _start(hand: int) -> int:
    return native.Crew.HANDS + hand * Hand.SLOTS


_idle: list[Crew] = []


def borrowed() -> Crew:
    """For a `with`. A caller that finds none idle gets a new one, so no launch ever queues behind another's."""
    try:
        return _idle.pop()
    except IndexError:
        return Crew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child has none of the threads
