"""Starts a traced launch, as often as is needed, from the same inputs."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from warpforth import cancellation
from warpforth.backends.cpu import processor
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.abi.tracing import Entry, TraceState, TracingLayout
from warpforth.backends.cpu.code import CpuCode
from warpforth.backends.cpu.generator import CpuGenerator
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.types import Array
from warpforth.limits import Dim3
from warpforth.lowering.probes import ProbeMap
from warpforth.runtime import kernel
from warpforth.runtime.devices.cpu import host_memory, program
from warpforth.runtime.devices.cpu.device import TARGET
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.traced_run import AccessListener, PrintListener, TracedRun, scratch_size
from warpforth.runtime.launch import schedule_seeds
from warpforth.runtime.launch.packing import packing_of
from warpforth.runtime.views.ndarrays import bytes_at
from warpforth.text import count

Words = NDArray[np.int64]

# A window takes about 10 MiB, and the kernel fills one in about a millisecond.
WINDOW_ENTRIES, WINDOW_ROWS = 2**16, 2**15
NO_BLOCK = 2**64 - 1


def unrepeatable() -> ArgumentError:
    """The error for a run that has ended before a step that an earlier run took."""
    return ArgumentError(
        "the kernel ran differently this time: an input has changed, or its path depends on an address"
    )


class TracedLaunch:
    """A checked call, its inputs, and its traced code, which is compiled when first needed."""

    def __init__(self, workload: Workload, options: LaunchOptions, *, borrows: bool) -> None:
        self.seed = None if options.schedule_seed is None else schedule_seeds.checked(options.schedule_seed)
        self.inputs = workload if borrows else workload.copy()
        self.call = kernel.checked_call(workload.kernel, self.inputs.args, options.grid, options.block)
        self.packing = packing_of(self.call, TARGET)
        self.sanitize = options.sanitize
        self.block_threads = math.prod(self.call.block)
        self.last_running: int | None = None  # a thread that was lately in a long loop
        self.generator = CpuGenerator(
            target=TARGET,
            block=self.call.block,
            fma=kernel.fuses(workload.kernel),
            bounds_check=True,
            sanitize=options.sanitize,
            processor=processor.host(),
            is_seeded=self.seed is not None,
            is_traced=True,
        )

    @cached_property
    def _compiled(self) -> tuple[program.Program, ProbeMap]:
        specialization = self.call.specialization
        code, probes = specialization.traced_code(self.generator)
        return program.load(code, specialization.source.main), probes

    @property
    def program(self) -> program.Program:
        return self._compiled[0]

    @property
    def probes(self) -> ProbeMap:
        return self._compiled[1]

    @property
    def code(self) -> CpuCode:
        return self.program.code

    @property
    def layout(self) -> TracingLayout:
        assert self.code.tracing
        return self.code.tracing

    def placed(self, args: Mapping[str, Data]) -> Launch:
        """The launch on these arrays. Any that is left out, and each scratch array, has a null address."""
        numbers = self.packing.numbers.copy()
        for position, param in enumerate(self.call.specialization.interface.signature.params):
            if isinstance(param, Array) and param.name in args:
                numbers[position] = args[param.name].ctypes.data
        with default_float_mode():
            arguments = self.packing.format.pack(*numbers)
        return Launch(self.program, self.call.grid, self.call.block, arguments, self.seed or 0)

    def require_thread(self, thread: int) -> None:
        blocks = math.prod(self.call.grid)
        threads = blocks * self.block_threads
        if not 0 <= thread < threads:
            size = f"{count(blocks, 'block')} of {count(self.block_threads, 'thread')}"
            numbers = f", which count from 0 to {threads - 1}" if threads > 1 else ", numbered 0" if threads else ""
            raise ArgumentError(f"there is no thread {thread}: the launch has {size}{numbers}")

    def thread_at(self, block: Dim3, thread: Dim3) -> int:
        number = 0
        for index, extent in reversed([*zip((*thread, *block), (*self.call.block, *self.call.grid), strict=True)]):
            if not 0 <= index < extent:
                size = f"the grid is {self.call.grid}, and a block is {self.call.block}"
                raise ArgumentError(f"there is no thread {thread} in block {block}: {size}")
            number = number * extent + index
        return number

    def warp_of(self, thread: int) -> range:
        """The threads that share a thread's vectors."""
        block_start = thread - thread % self.block_threads
        first = thread - (thread - block_start) % self.code.lanes
        return range(first, min(first + self.code.lanes, block_start + self.block_threads))


class WindowMemory:
    """The arrays into which a run writes one window."""

    def __init__(self, lanes: int) -> None:
        self.entries: Words = np.empty((WINDOW_ENTRIES, Entry.SIZE // WORD), np.int64)
        self.rows: Words = np.empty((WINDOW_ROWS, lanes), np.int64)
        self.labels: Words = np.empty(WINDOW_ROWS, np.int64)


class Replay:
    """The memory of one run at a time. Each run has it at the same addresses, which a kernel can see as integers."""

    def __init__(self, traced: TracedLaunch) -> None:
        self._traced = traced
        self.args = traced.inputs.copy().args
        self.launch = traced.placed(self.args)
        self._scratch_arrays: object = None
        self._zeroed = self._undefined = np.empty(0, np.uint8)  # the two parts of the scratch arrays
        if layout := traced.packing.layout.scratch:
            self._scratch_arrays, address = host_memory.allocate(layout.size, is_sparse=False)
            self._zeroed, self._undefined = np.split(bytes_at(address, layout.size), [layout.zeroed_size])
            self.launch = self.launch._replace(arguments=layout.placed(self.launch.arguments, address))
        self._scratch, self._scratch_address = host_memory.allocate(scratch_size(self.launch), is_sparse=True)
        probes, self.state = traced.probes, TraceState.new()
        self.latest_rows: Words = np.zeros((probes.slots, traced.code.lanes), np.int64)
        self.latest_labels: Words = np.zeros(probes.slots, np.int64)
        self.points_lanes: Words = np.zeros(len(probes.words), np.int64)
        self._ends = [number for number, word in enumerate(probes.words) if word.is_end]
        self._windows: list[WindowMemory] = []  # the one that is being written, which a run must keep alive
        self._run: TracedRun | None = None
        self._kept_alive: list[object] = []  # by the run, which outlives its end until Python collects cycles
        self._is_used = False

    @property
    def run(self) -> TracedRun:
        assert self._run
        return self._run

    @property
    def finished_lanes(self) -> int:
        """A mask of the lanes that have taken their last step in the current window."""
        return int(np.bitwise_or.reduce(self.points_lanes[self._ends], initial=0))

    def start(
        self, thread: int | None, *, on_print: PrintListener | None = None, on_access: AccessListener | None = None
    ) -> None:
        """Ends any earlier run, and sets up one that records a thread's warp. Nothing runs until `advance`."""
        self.close()
        traced = self._traced
        if self._is_used:
            self._restore()
        self._is_used = True
        # Undefined scratch starts as shared memory does. Zeros would hide a missing `zeroed`.
        self._zeroed[:], self._undefined[:] = 0, 0xFF
        state = self.state = TraceState.new()
        state.block = NO_BLOCK
        if thread is not None:
            state.block, in_block = divmod(thread, traced.block_threads)
            state.warp, state.pausing_lane = divmod(in_block, traced.code.lanes)
        state.latest_rows, state.latest_labels = self.latest_rows.ctypes.data, self.latest_labels.ctypes.data
        state.points_lanes, state.polling_block = self.points_lanes.ctypes.data, NO_BLOCK
        state.is_full = True  # since it has no window yet
        tables = self.latest_rows, self.latest_labels, self.points_lanes
        self._kept_alive = [self.args, self._scratch_arrays, self._scratch, self._windows, tables]
        self._run = TracedRun(
            self.launch,
            state,
            self._scratch_address,
            owner=self._kept_alive,
            on_print=on_print,
            on_access=on_access,
            skips_faulty_blocks=traced.sanitize and thread is not None,
        )

    def _restore(self) -> None:
        for name, array in self._traced.inputs.args.items():
            if self.args[name] is not array:
                self.args[name][...] = array
        self.latest_rows[:] = self.latest_labels[:] = 0

    def start_window(self, memory: WindowMemory) -> None:
        state, self._windows[:] = self.state, [memory]
        state.entries, state.most_entries = memory.entries.ctypes.data, len(memory.entries)
        state.rows, state.labels, state.most_rows = memory.rows.ctypes.data, memory.labels.ctypes.data, len(memory.rows)
        state.entry_count = state.row_count = state.is_full = self.points_lanes[:] = 0

    def advance(self) -> None:
        """Runs a little further, over the last window if that is full. Raises `CancelledError` instead, if asked to."""
        cancellation.checkpoint()
        state, traced = self.state, self._traced
        if state.is_full:
            self.start_window(self._windows[0] if self._windows else WindowMemory(traced.code.lanes))
        self.run.resume()
        if state.polling_block != NO_BLOCK:
            traced.last_running = state.polling_block * traced.block_threads + state.polling_thread

    def close(self) -> None:
        if self._run:
            self._run.close()
            if self._run.has_ended:
                self._kept_alive.clear()
        self._run = None
