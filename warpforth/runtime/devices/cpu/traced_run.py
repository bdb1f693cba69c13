"""Runs a traced kernel on a thread of its own, a little at a time.

The kernel runs only inside `resume`. Between calls its thread waits in a callback, so the caller may read all of its
memory. It does not use the thread pool, whose threads never end.
"""

import ctypes
import math
import threading
import weakref
from collections.abc import Callable

from warpforth.backends.cpu.abi.kernel import Control, Report
from warpforth.backends.cpu.abi.places import Print
from warpforth.backends.cpu.abi.thread_pool import POOL_STACK_BYTES
from warpforth.backends.cpu.abi.tracing import TraceState
from warpforth.backends.llvm import host_threads
from warpforth.errors import KernelFault
from warpforth.ir.float_mode import default_float_mode
from warpforth.runtime.devices.cpu.callback_launch import HostCallback
from warpforth.runtime.devices.cpu.faults import first_fault
from warpforth.runtime.devices.cpu.host_calls import CallingWarp
from warpforth.runtime.devices.cpu.launch import Launch, launch_header
from warpforth.runtime.devices.cpu.libraries import address_of
from warpforth.runtime.devices.cpu.thread_pool import WorkerFault

_SECONDS_AT_A_TIME = 0.01
_Entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)
_PauseCallback = ctypes.CFUNCTYPE(None)
_PollCallback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

PrintListener = Callable[[Print, CallingWarp], None]
# It takes the arguments of `TraceState.on_access`, and returns whether to pause.
AccessListener = Callable[[int, int, int, int, int], bool]


def scratch_size(launch: Launch) -> int:
    """The bytes that the one worker needs."""
    program, grid, block, *_ = launch
    return program.code.scratch_size * launch_header(program, grid, block, 1).most_residents


class TracedRun:
    """One run, from the launch's start. The caller sets up `state`, and `owner` keeps alive all that the run uses.

    `scratch` is the address of the worker's memory. If it `skips_faulty_blocks`, as the sanitizer does, a fault before
    the traced block stops only its own.
    """

    def __init__(
        self,
        launch: Launch,
        state: TraceState,
        scratch: int,
        *,
        owner: object,
        on_print: PrintListener | None = None,
        on_access: AccessListener | None = None,
        skips_faulty_blocks: bool = False,
    ) -> None:
        self.state = state
        self._worker = _Worker(launch, state, scratch, owner, on_print, on_access, skips_faulty_blocks)
        self.close = weakref.finalize(self, self._worker.stop)

    @property
    def has_ended(self) -> bool:
        return self._worker.has_ended

    @property
    def fault(self) -> KernelFault | None:
        """That which has ended the run."""
        worker = self._worker
        if not (worker.has_ended and worker.report.trap):
            return None
        return first_fault([WorkerFault(worker.report, worker.scratch)], worker.launch, None)

    def resume(self) -> None:
        """Runs the kernel until it pauses or ends, or for about a hundredth of a second."""
        self._worker.resume()


class _Worker:
    """The kernel's thread. It does not refer to its `TracedRun`, so one that is dropped is closed."""

    def __init__(
        self,
        launch: Launch,
        state: TraceState,
        scratch: int,
        owner: object,
        on_print: PrintListener | None,
        on_access: AccessListener | None,
        skips_faulty_blocks: bool,
    ) -> None:
        self.launch, self.scratch, self.report = launch, scratch, Report.new()
        self.has_ended = 0 in launch.grid
        self._state, self._owner, self._control = state, owner, Control.new()
        self._on_print, self._on_access, self._skips_faulty_blocks = on_print, on_access, skips_faulty_blocks
        self._control.end = self._control.stop_from = math.prod(launch.grid)
        self._turn = threading.Condition()
        self._is_running = self._is_stopping = False
        self._error: BaseException | None = None
        self._on_poll = 0  # the address of the callback, once the thread has made it
        self._thread = threading.Thread(target=self._run, name="warpforth-tracer", daemon=True)

    def resume(self) -> None:
        with self._turn:
            if self.has_ended:
                return
            self.report.on_poll, self._is_running = 0, True
            try:
                if self._thread.ident is None:
                    host_threads.start(self._thread, POOL_STACK_BYTES)
                self._turn.notify_all()
                self._turn.wait_for(lambda: not self._is_running, _SECONDS_AT_A_TIME)
            finally:  # even after Ctrl-C, the kernel must not run on
                while self._is_running and self._thread.ident is not None:
                    self.report.on_poll = self._on_poll
                    self._turn.wait(_SECONDS_AT_A_TIME)
        if self._error:
            raise self._error

    def stop(self) -> None:
        with self._turn:
            self._control.stop_from, self._is_stopping = 0, True
            self._turn.notify_all()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        program, grid, block, arguments, seed = self.launch
        header, state = launch_header(program, grid, block, 1, seed), self._state
        callbacks = (
            HostCallback(self._guarded(self._print)),
            HostCallback(self._guarded(self._report_access)),
            _PauseCallback(self._pause),
            _PollCallback(lambda _: self._pause()),
        )
        header.host_callback, state.on_access, state.on_pause, self._on_poll = map(address_of, callbacks)
        header.tracer = state.address
        launch = ctypes.create_string_buffer(bytes(header) + arguments)
        with default_float_mode():
            while True:
                _Entry(program.entry)(launch, self._control.address, self.scratch, self.report.address)
                if not (self._skips_faulty_blocks and header.most_residents == 1 and self._skip_faulty_block()):
                    break
        with self._turn:
            self.has_ended, self._is_running = True, False
            self._turn.notify_all()

    def _skip_faulty_block(self) -> bool:
        """Sets the run up to go on, if a block before the traced one has faulted."""
        with self._turn:
            if self._is_stopping or not self.report.trap or self.report.block >= self._state.block:
                return False
            self._control.next_block, self._control.stop_from = self.report.block + 1, math.prod(self.launch.grid)
            self.report.trap = 0
            return True

    def _pause(self) -> None:
        with self._turn:
            self._is_running = False
            self._turn.notify_all()
            self._turn.wait_for(lambda: self._is_running or self._is_stopping)
            if self._is_stopping:  # nobody will read the window, which the kernel fills until its next poll
                self._state.entry_count = self._state.row_count = self._state.watched_array = 0

    def _guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Wraps a callback so that its exception, which cannot pass through generated code, is raised by `resume`."""

        def call(*args: int) -> None:
            if self._is_stopping:  # the kernel runs on to its next poll, and nobody is listening
                return
            try:
                callback(*args)
            except BaseException as error:
                self._error = error
                self._pause()

        return call

    def _print(self, number: int, block: int, first_thread: int, mask: int, values: int) -> None:
        code = self.launch.program.code
        if self._on_print and isinstance(call := code.host_calls[number - 1], Print):
            self._on_print(call, CallingWarp(block, first_thread, mask, values, code.lanes))

    def _report_access(self, number: int, block: int, first_thread: int, lanes: int, origin: int) -> None:
        if self._on_access and self._on_access(number, block, first_thread, lanes, origin):
            self._pause()
