"""A kernel that is loaded on a GPU, and its launches."""

import ctypes
import functools
import itertools
import math
import weakref
from collections.abc import Sequence
from ctypes import c_uint, c_void_p

from warpforth.backends.nvptx.hidden_params import MAP_BYTES, TensorMap
from warpforth.errors import ArgumentError
from warpforth.runtime.devices.base import ARGUMENT_BYTES, Device, KernelLauncher, LaunchLayout
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.modules import LoadedKernel
from warpforth.runtime.devices.cuda.releases import Release
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.devices.cuda.scratch import Scratch
from warpforth.runtime.devices.cuda.stream_work import StreamWork
from warpforth.runtime.devices.cuda.tensor_maps import TensorMaps
from warpforth.runtime.devices.cuda.trap_records import TrapRecord
from warpforth.runtime.views.view import ArrayView
from warpforth.text import dimensions, quoted


class CudaExecutable:
    """A kernel's PTX, loaded on a GPU. Its module is unloaded some time after this object dies.

    Making one raises `BadPtxError` if the driver cannot compile the text.
    """

    def __init__(
        self, device: Device, resources: Resources, ptx: str, name: str, dynamic_shared: int, *, prints: bool
    ) -> None:
        self.device = device
        self.prints = prints
        self.resources = resources
        # For the hidden arguments of a kernel that has roles.
        self.trap_record: TrapRecord | None = None
        self.tensor_maps: Sequence[TensorMap] = ()
        with resources.context.current():
            self.kernel = resources.retried_with_room(lambda: LoadedKernel(ptx, name, dynamic_shared))
        resources.is_release_due = True
        unload = Release(functools.partial(driver.call, "cuModuleUnload", self.kernel.module))
        weakref.finalize(self, resources.releases.add, unload)

    def launcher(self, layout: LaunchLayout, views: Sequence[ArrayView]) -> "CudaLauncher":
        if math.prod(layout.block) > self.kernel.most_threads:
            raise ArgumentError(
                f"the block is {dimensions(layout.block)}, but {self.device.label} has registers for only "
                f"{self.kernel.most_threads} threads of {quoted(self.kernel.name)}"
            )
        for view in views:
            require_own(view, self.resources)
        return (ScratchLauncher if layout.scratch else CudaLauncher)(self, layout, views)


def require_own(view: ArrayView, resources: Resources) -> None:
    """Refuses a device array from before a reset of its GPU."""
    if isinstance(view.allocator, Resources) and view.allocator is not resources:
        raise view.allocator.context.unusable_error()


class _LaunchConfig(ctypes.Structure):
    """The driver's `CUlaunchConfig`."""

    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("dynamic_shared", c_uint),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    )


class ArgumentBuffer:
    """Room for one launch's packed arguments, with the table of their addresses that the driver takes."""

    __slots__ = ("config", "config_address", "memory", "table", "table_address")

    def __init__(self, layout: LaunchLayout, dynamic_shared: int) -> None:
        self.memory = ctypes.create_string_buffer(layout.size)
        start = ctypes.addressof(self.memory)
        self.table = (c_void_p * len(layout.offsets))(*(start + offset for offset in layout.offsets))
        self.table_address = ctypes.addressof(self.table) if layout.offsets else 0
        self.config = _LaunchConfig(layout.grid, layout.block, dynamic_shared)
        self.config_address = ctypes.addressof(self.config)


class CudaLauncher(StreamWork, KernelLauncher):
    def __init__(self, executable: CudaExecutable, layout: LaunchLayout, views: Sequence[ArrayView]) -> None:
        self.kernel = kernel = executable.kernel
        StreamWork.__init__(self, executable.resources, (kernel.name,), layout.arrays, views, prints=executable.prints)
        KernelLauncher.__init__(self, executable.device, layout)
        self._executable = executable  # which keeps the module loaded
        self._launch_kernel = executable.resources.context.calls.launch_kernel
        self._buffers: list[ArgumentBuffer] = []  # one for each thread that has launched at the same time
        self._record = executable.trap_record.arguments if executable.trap_record else b""
        self._maps = TensorMaps(executable.tensor_maps, layout) if executable.tensor_maps else None
        sizes = [ARGUMENT_BYTES] * (len(self._record) // ARGUMENT_BYTES) + [MAP_BYTES] * len(executable.tensor_maps)
        *offsets, size = itertools.accumulate(sizes, initial=layout.size)
        self._whole_layout = layout._replace(offsets=(*layout.offsets, *offsets), size=size)

    def new_buffer(self) -> ArgumentBuffer:
        return ArgumentBuffer(self._whole_layout, self.kernel.dynamic_shared)

    def completed(self, arguments: bytes) -> bytes:
        """The packed arguments, with those that a kernel with roles takes after them. The context must be current."""
        return arguments + self._record + (self._maps.for_launch(arguments) if self._maps else b"")

    def enqueue(self, arguments: bytes, stream: int) -> None:
        if self._record:
            arguments = self.completed(arguments)
        try:
            buffer = self._buffers.pop()
        except IndexError:
            buffer = self.new_buffer()
        buffer.memory.raw, buffer.config.stream = arguments, stream
        result = self._launch_kernel(buffer.config_address, self.kernel.function, buffer.table_address, None)
        self._buffers.append(buffer)
        if result:
            raise driver.failure("cuLaunchKernelEx", result)


class ScratchLauncher(CudaLauncher):
    """For a kernel that has scratch arrays."""

    def __init__(self, executable: CudaExecutable, layout: LaunchLayout, views: Sequence[ArrayView]) -> None:
        super().__init__(executable, layout, views)
        assert layout.scratch
        self.scratch = Scratch(executable.resources, layout.scratch)

    def enqueue(self, arguments: bytes, stream: int) -> None:
        self.scratch.enqueue(super().enqueue, arguments, stream)

    def enqueue_in_capture(self, arguments: bytes, stream: int) -> None:
        self.scratch.enqueue_in_capture(super().enqueue, arguments, stream)
