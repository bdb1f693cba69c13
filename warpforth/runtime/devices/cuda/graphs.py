"""A recording's launches and copies as one CUDA graph.

The graph is built node by node. Capturing a stream of our own would make another thread's wait for the GPU fail.
"""

import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from warpforth.errors import DeviceError
from warpforth.runtime.devices.base import ArraySlot, Command, RecordedCopy, RecordedLaunch
from warpforth.runtime.devices.cuda import captures, driver
from warpforth.runtime.devices.cuda.context import Context
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.devices.cuda.launcher import CudaLauncher, ScratchLauncher
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.devices.cuda.stream_work import StreamWork
from warpforth.runtime.views.ndarrays import byte_size
from warpforth.runtime.views.view import Lifetime


class Graph(StreamWork):
    """Commands for one stream, none of which must be waited for. They run one after another."""

    def __init__(self, resources: Resources, commands: Sequence[Command], stream: int) -> None:
        launches = [command for command in commands if isinstance(command, RecordedLaunch)]
        every = [view for each in commands for view in (each.views if isinstance(each, RecordedLaunch) else each)]
        # One view for each way of being ordered and kept alive, whose owner stands for all the arrays.
        kinds = {(view.stream, view.lifetime is Lifetime.HELD): view for view in every}
        self._views = [
            view.replace(owner=commands, lifetime=min(view.lifetime, Lifetime.STREAM_ORDERED))
            for view in kinds.values()
        ]
        names = tuple(dict.fromkeys(_launcher(launch).kernel.name for launch in launches))
        super().__init__(resources, names, [ArraySlot(0, 0, is_written=False)] * len(self._views), self._views)
        self._commands = commands
        self._stream = stream
        self._lock = threading.Lock()  # the driver does not let two threads use one graph
        with resources.context.current():
            # The launches run one after another, and so can all use the largest one's scratch memory.
            needs = [each.launcher.scratch for each in launches if isinstance(each.launcher, ScratchLauncher)]
            self._scratch = max(needs, key=lambda each: each.layout.size).allocate() if needs else None
            self._executable = _instantiate(commands, resources.context, self._scratch.address if self._scratch else 0)
        weakref.finalize(self, _destroy, self._executable, resources.context).atexit = False

    def run(self, timeout: float | None, times: int) -> None:
        context = self._resources.context
        with context.current():  # the recorded stream may be a warm-up's, and not the one that a library is capturing
            stream = captures.library_stream(context.ordinal) or self._stream
        for _ in range(times - 1):
            self.launch(b"", self._views, stream, None, False)
        self.launch(b"", self._views, stream, timeout, False)

    def enqueue(self, arguments: bytes, stream: int) -> None:
        with self._lock:
            result = self._resources.context.calls.launch_graph(self._executable, stream)
        if result:
            raise driver.failure("cuGraphLaunch", result)

    def enqueue_in_capture(self, arguments: bytes, stream: int) -> None:
        """A graph's launch cannot be captured, but each of its commands can."""
        for command in self._commands:
            if isinstance(command, RecordedLaunch):
                _launcher(command).enqueue_in_capture(command.arguments, stream)
            else:
                target, source = command
                driver.copy_on_device(target.address, source.address, byte_size(target), stream)


def _launcher(launch: RecordedLaunch) -> CudaLauncher:
    assert isinstance(launch.launcher, CudaLauncher)
    return launch.launcher


def _instantiate(commands: Sequence[Command], context: Context, scratch_address: int) -> int:
    graph = call("cuGraphCreate", 0)
    before: list[Any] = []  # the last node, which the next must follow
    try:
        for command in commands:
            if isinstance(command, RecordedLaunch):
                if scratch := command.launcher.layout.scratch:
                    command = command._replace(arguments=scratch.placed(command.arguments, scratch_address))
                    if scratch.zeroed_size:
                        before = [_add_zeroing(graph, before, scratch_address, scratch.zeroed_size, context)]
                before = [_add_launch(graph, before, command)]
            else:
                before = [_add_copy(graph, before, command, context)]
        return int(call("cuGraphInstantiate", graph, 0))
    finally:
        call("cuGraphDestroy", graph)


def _add_launch(graph: Any, before: list[Any], launch: RecordedLaunch) -> Any:
    launcher = _launcher(launch)
    kernel, layout, buffer = launcher.kernel, launcher.layout, launcher.new_buffer()
    buffer.memory.raw = launcher.completed(launch.arguments)  # which the driver copies
    node = driver.bindings().CUDA_KERNEL_NODE_PARAMS()
    node.func, node.sharedMemBytes, node.kernelParams = kernel.function, kernel.dynamic_shared, buffer.table_address
    node.gridDimX, node.gridDimY, node.gridDimZ = layout.grid
    node.blockDimX, node.blockDimY, node.blockDimZ = layout.block
    return call("cuGraphAddKernelNode", graph, before, len(before), node)


def _add_zeroing(graph: Any, before: list[Any], address: int, size: int, context: Context) -> Any:
    node = driver.bindings().CUDA_MEMSET_NODE_PARAMS()
    node.dst, node.value, node.elementSize, node.width, node.height = address, 0, 1, size, 1
    return call("cuGraphAddMemsetNode", graph, before, len(before), node, context.handle)


def _add_copy(graph: Any, before: list[Any], copy: RecordedCopy, context: Context) -> Any:
    bindings = driver.bindings()
    node = bindings.CUDA_MEMCPY3D()
    node.srcMemoryType = node.dstMemoryType = bindings.CUmemorytype.CU_MEMORYTYPE_DEVICE
    node.dstDevice, node.srcDevice = copy.target.address, copy.source.address
    node.WidthInBytes, node.Height, node.Depth = byte_size(copy.target), 1, 1
    return call("cuGraphAddMemcpyNode", graph, before, len(before), node, context.handle)


def _destroy(executable: int, context: Context) -> None:
    """The driver frees a graph that is still running once it has ended. A reset has freed it already."""
    with suppress(DeviceError), context.current():
        call("cuGraphExecDestroy", executable)
