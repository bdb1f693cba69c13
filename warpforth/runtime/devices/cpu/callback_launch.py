"""Runs a launch whose code calls back into Python, because it prints or is sanitized."""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Protocol

from warpforth import cancellation
from warpforth.backends.cpu.abi.kernel import BLOCK_FAULTED, Report
from warpforth.backends.cpu.abi.places import Event, Print
from warpforth.runtime.devices.cpu import thread_pool
from warpforth.runtime.devices.cpu.host_calls import CallingWarp
from warpforth.runtime.devices.cpu.launch import Launch, launch_header
from warpforth.runtime.devices.cpu.libraries import address_of
from warpforth.runtime.devices.cpu.printer import Printer
from warpforth.runtime.devices.cpu.thread_pool import Failure, ThreadPool, WorkerFault

HostCallback = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 5)
_SECONDS_BETWEEN_POLLS = 0.01


class Sanitizer(Protocol):
    """What a sanitized launch reports to. Such a launch has one worker."""

    @property
    def state_address(self) -> int: ...

    def on_event(self, event: Event, warp: CallingWarp) -> None: ...
    def on_fault(self, fault: WorkerFault) -> None: ...


class _Canceller:
    """Stops a pool's launch when the caller's work is cancelled. The caller itself waits in generated code."""

    def __init__(self) -> None:
        self._has_ended = threading.Event()
        self._thread: threading.Thread | None = None

    def watch(self, pool: ThreadPool) -> None:
        if (is_cancelled := cancellation.signal.get()) is None:
            return

        def poll() -> None:
            while not self._has_ended.wait(_SECONDS_BETWEEN_POLLS):
                if is_cancelled.is_set():
                    pool.stop()

        self._thread = threading.Thread(target=poll, name="warpforth-canceller", daemon=True)
        self._thread.start()

    def end(self) -> None:
        if self._thread:
            self._has_ended.set()
            self._thread.join()


class CallbackLaunch:
    """Only the pool's own threads run its blocks. On the caller's, Ctrl-C would be raised in a callback, and lost."""

    def __init__(self, launch: Launch, *, prints: bool = True) -> None:
        self._prints = prints
        self._launch = launch
        self._printer = Printer(launch)
        self._error: BaseException | None = None

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Wraps a callback so that its exception, which cannot pass through generated code, is raised by `run`."""

        def call(*args: int) -> None:
            try:
                callback(*args)
            except BaseException as error:
                self._error = self._error or error
                self._pool.stop()

        return call

    def run(
        self, workers: int, timeout: float | None, sanitizer: Sanitizer | None = None
    ) -> tuple[float, Failure | None]:
        """Runs the launch and writes out what it printed. Returns the seconds that it took and the failure, if any.

        It raises `CancelledError` soon after the caller's work is cancelled.
        """
        program, grid, block, arguments, seed = self._launch
        callback = HostCallback(self.guarded(functools.partial(self._on_host_call, sanitizer)))
        header = launch_header(program, grid, block, workers, seed)
        scratch_size = program.code.scratch_size * header.most_residents
        header.host_callback = address_of(callback)
        header.sanitizer = sanitizer.state_address if sanitizer else 0

        canceller = _Canceller()

        def prepare(pool: ThreadPool) -> None:
            self._pool, self._scratch = pool, pool.workers[1].scratch
            canceller.watch(pool)

        try:
            launch = bytes(header) + arguments
            outcome = thread_pool.run(launch, workers + 1, scratch_size, timeout, prepare, release=canceller.end)
        finally:
            self._printer.flush()
        if self._error:
            raise self._error
        cancellation.checkpoint()
        return outcome

    def _on_host_call(
        self, sanitizer: Sanitizer | None, number: int, block: int, first_thread: int, mask: int, values: int
    ) -> None:
        if sanitizer and number == BLOCK_FAULTED:
            sanitizer.on_fault(WorkerFault(Report(values).copy(), self._scratch))
            return
        code = self._launch.program.code
        call, warp = code.host_calls[number - 1], CallingWarp(block, first_thread, mask, values, code.lanes)
        if isinstance(call, Print):
            if self._prints:
                self._printer.record(call, warp)
        else:
            assert sanitizer
            sanitizer.on_event(call, warp)
