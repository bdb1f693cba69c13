"""A launch that can be traced: the way into the debugger."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from warpforth.debugger import arrays, watching
from warpforth.debugger.elements import Element, find_element
from warpforth.debugger.replays import Replay, TracedLaunch
from warpforth.debugger.steps import Access, ArrayInfo, Point
from warpforth.debugger.trace import Trace
from warpforth.debugger.values import points_of
from warpforth.diagnostics.source import Source
from warpforth.errors import KernelFault
from warpforth.harness.elements import Data
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.limits import Dim3
from warpforth.runtime.devices.cpu.launch import coordinates
from warpforth.runtime.devices.cpu.printer import Printer

_DEFAULTS = LaunchOptions()


class Results(NamedTuple):
    """What a whole launch has left."""

    arrays: dict[str, Data]  # each array param. One that the kernel does not write is the workload's own.
    printed: str
    fault: KernelFault | None


class TracedKernel:
    """A workload's launch, on one core of the CPU and with its bounds checked. It never changes the workload's arrays.

    Of `options` it reads the grid, the block and the seed. With `sanitize` the threads run in the sanitizer's order,
    but nothing is checked. Raises `ArgumentError` if the launch would.

    It copies the arrays that the kernel writes, unless it `borrows` them from a caller who leaves them unchanged.
    """

    def __init__(self, workload: Workload, options: LaunchOptions = _DEFAULTS, *, borrows: bool = False) -> None:
        self.launch = TracedLaunch(workload, options, borrows=borrows)
        self.workload, self.scalars = workload, self.launch.call.scalars
        self.grid, self.block = self.launch.call.grid, self.launch.call.block
        self.threads = math.prod(self.grid) * math.prod(self.block)
        self._unfinished: tuple[Replay, Printer] | None = None  # of a `finish` that was cancelled

    def compile(self) -> None:
        """Compiles now, and not at the first need. Raises `CompileError` if the probes make the kernel too large."""
        _ = self.launch.program

    @cached_property
    def points(self) -> Sequence[Point]:
        """Every word of the inlined kernel, but those that inlining shows can never run."""
        return points_of(self.launch)

    @cached_property
    def arrays(self) -> Mapping[str, ArrayInfo]:
        launch = self.launch.placed({})
        return {name: arrays.describe(array, launch) for name, array in arrays.arrays_of(self.launch).items()}

    @cached_property
    def sources(self) -> Mapping[str, Source]:
        """The text of each file that a `Place` may name."""
        analysis = self.launch.call.specialization.analysis
        return {**analysis.sources, analysis.source.name: analysis.source}

    @property
    def last_running(self) -> int | None:
        """The thread that was last seen in a long loop, by any of its runs."""
        return self.launch.last_running

    def thread_at(self, block: Dim3, thread: Dim3) -> int:
        """A thread's number, which counts through the block, x fastest, and then through the grid."""
        return self.launch.thread_at(block, thread)

    def position_of(self, thread: int) -> tuple[Dim3, Dim3]:
        """The indices of a thread's block, and its own."""
        self.launch.require_thread(thread)
        block, within = divmod(thread, self.launch.block_threads)
        return coordinates(block, self.grid), coordinates(within, self.block)

    def trace(self, thread: int) -> Trace:
        """Raises `ArgumentError` if there is no such thread."""
        self.launch.require_thread(thread)
        return Trace(self.launch, self.points, thread)

    def watchable(self, text: str) -> Element:
        """The element that a text names. Raises `ArgumentError` if there is none, or its accesses cannot be seen."""
        element = find_element(self.arrays, text)
        watching.watchable_array(self.launch, element)
        return element

    def accesses(self, element: Element, *, loads: bool = False, block: int | None = None) -> Iterator[Access]:
        """Each store to an element of a global or shared array, and with `loads` each load, in the order of the run.

        `block` keeps to one block's. After the last, it raises the launch's fault, if that has one.
        """
        return watching.accesses(self.launch, element, loads=loads, block=block)

    def finish(self) -> Results:
        """Runs the whole launch. If that is cancelled, the next call goes on with it, unless `close` comes first."""
        if self._unfinished is None:
            replay = Replay(self.launch)
            self._unfinished = replay, (printer := Printer(replay.launch))
            replay.start(None, on_print=printer.record)
        replay, printer = self._unfinished
        while not replay.run.has_ended:
            replay.advance()
        shaped = (param.name for param in self.launch.inputs.kernel.params if param.shape)
        results = Results({name: replay.args[name] for name in shaped}, printer.text(), replay.run.fault)
        self.close()
        return results

    def close(self) -> None:
        """Ends the run of a `finish` that was cancelled. Each trace is closed by itself."""
        if self._unfinished:
            self._unfinished[0].close()
        self._unfinished = None
