"""One GPU as a device."""

import ctypes
import functools
import math
import os
import threading
from collections.abc import Hashable, Sequence

from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.generator import PtxCode, PtxGenerator
from warpforth.diagnostics.source import Source
from warpforth.dtypes import DType
from warpforth.errors import DeviceError
from warpforth.limits import Dim3
from warpforth.runtime.devices.base import Batch, CodeOptions, Command, Device, RecordedLaunch
from warpforth.runtime.devices.cuda import captures, driver, events
from warpforth.runtime.devices.cuda.allocation import Allocation
from warpforth.runtime.devices.cuda.context import Context
from warpforth.runtime.devices.cuda.driver import call
from warpforth.runtime.devices.cuda.graphs import Graph
from warpforth.runtime.devices.cuda.launcher import CudaExecutable, CudaLauncher, require_own
from warpforth.runtime.devices.cuda.resources import Resources
from warpforth.runtime.views import dlpack
from warpforth.runtime.views.ndarrays import byte_size, numpy_type
from warpforth.runtime.views.streams import LEGACY_DEFAULT
from warpforth.runtime.views.view import HOST, ArrayView, Lifetime
from warpforth.target import Feature, LaunchLimits, Target
from warpforth.text import count

_opened: dict[int, "CudaDevice"] = {}
_opening = threading.Lock()


class CudaDevice(Device):
    """One GPU, for as long as its primary context lasts. After a reset, `open_device` gives a new one."""

    has_streams = True
    has_variants = True
    survives_faults = False

    def __init__(self, ordinal: int, before_reset: "CudaDevice | None" = None) -> None:
        self._handle = call("cuDeviceGet", ordinal)
        self.context = Context(ordinal, self._handle)
        self.label, self.dlpack_device = self.context.label, (dlpack.CUDA, ordinal)
        self.name = call("cuDeviceGetName", 256, self._handle).partition(b"\0")[0].decode(errors="replace")
        self.capability = 10 * self._read("COMPUTE_CAPABILITY_MAJOR") + self._read("COMPUTE_CAPABILITY_MINOR")
        self.is_supported = self.capability >= min(architectures.PTX_VERSIONS)
        self.memory_bytes = int(call("cuDeviceTotalMem", self._handle))
        pool = before_reset.resources.pool if before_reset else None
        self.resources: Resources = Resources(self.context, self._handle, self.memory_bytes, pool)
        self.has_pools = self.resources.pool.is_supported
        self.is_usable = self.context.is_usable  # type: ignore[method-assign]  # every launch asks

    def _read(self, attribute: str) -> int:
        key = getattr(driver.bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}")
        return int(call("cuDeviceGetAttribute", key, self._handle))

    def _read_extents(self, attribute: str) -> Dim3:
        return self._read(f"{attribute}_X"), self._read(f"{attribute}_Y"), self._read(f"{attribute}_Z")

    @functools.cached_property
    def target(self) -> Target:  # type: ignore[override]
        """The newest known architecture that is no newer than the GPU. The driver compiles its PTX for the GPU."""
        if not self.is_supported:
            raise DeviceError(self.why_unsupported())
        limits = LaunchLimits(
            grid=self._read_extents("MAX_GRID_DIM"),
            block=self._read_extents("MAX_BLOCK_DIM"),
            threads=self._read("MAX_THREADS_PER_BLOCK"),
            shared_bytes=self._read("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        )
        known = architectures.target(f"sm_{max(n for n in architectures.PTX_VERSIONS if n <= self.capability)}")
        if known.ptx_architecture != self.capability:  # code with `wgmma` runs only on its own architecture
            known = known._replace(features=known.features - {Feature.WARPGROUPS})
        return known._replace(limits=limits, multiprocessors=self._read("MULTIPROCESSOR_COUNT"))

    def why_unsupported(self) -> str:
        return f"{self.label} ({self.name}) is sm_{self.capability}, and the oldest that works is sm_75"

    def allocate(
        self, shape: tuple[int, ...], dtype: DType | str, *, beside: Sequence[ArrayView] = (), is_sparse: bool = False
    ) -> ArrayView:
        resources, size = self.resources, math.prod(shape) * numpy_type(dtype).itemsize
        with self.context.current():
            is_captured, model = captures.is_any_seen(self.context.ordinal), None
            for view in beside:
                if view.stream and view.stream != LEGACY_DEFAULT and captures.is_capturing(view.stream):
                    is_captured, model = True, view
            if not is_captured:
                resources.release_unused()
            # The pool's memory comes in the order of the legacy stream, which a graph does not follow.
            memory = Allocation(resources, size, is_pooled=self.has_pools and not is_captured, may_wait=not is_captured)
            # If no library names the capture, the new array must carry its stream on to the next launch.
            if model and not captures.library_stream(self.context.ordinal):
                memory.stream_owner = model.owner
        return ArrayView(
            memory.address,
            shape,
            None,
            dtype,
            device=self.label,
            owner=memory,
            stream=model.stream if model and memory.stream_owner else LEGACY_DEFAULT,
            lifetime=Lifetime.STREAM_ORDERED,
            allocator=resources,
        )

    def allocate_zeros(self, shape: tuple[int, ...], dtype: DType | str) -> ArrayView:
        view = self.allocate(shape, dtype)
        if size := byte_size(view):
            with self.context.current():
                if captured := captures.captured_among([LEGACY_DEFAULT], self.context.ordinal):
                    with self.resources.capturing(captured, [view]) as stream:
                        driver.zero_on_device(view.address, size, stream)
                else:
                    driver.zero_on_device(view.address, size, LEGACY_DEFAULT)
        return view

    def copy(self, target: ArrayView, source: ArrayView) -> None:
        on_device, size = [view for view in (source, target) if view.device != HOST], byte_size(target)
        for view in on_device:
            require_own(view, self.resources)
        streams = list(dict.fromkeys(view.stream or LEGACY_DEFAULT for view in on_device))
        with self.context.current():
            if captured := captures.captured_among(streams, self.context.ordinal):
                self._capture_copy(target, source, captured)
                return
            others = [stream for stream in streams if stream != LEGACY_DEFAULT]
            self.resources.events.order(others, [LEGACY_DEFAULT])
            if source.device == HOST:
                self._transfer("cuMemcpyHtoDAsync", target.address, source.address, size)
            elif target.device == HOST:
                self._transfer("cuMemcpyDtoHAsync", target.address, source.address, size)
            elif _overlap(target, source):  # which the driver's copies must not
                staged = ctypes.create_string_buffer(size)
                self._transfer("cuMemcpyDtoHAsync", ctypes.addressof(staged), source.address, size)
                self._transfer("cuMemcpyHtoDAsync", target.address, ctypes.addressof(staged), size)
            else:
                driver.copy_on_device(target.address, source.address, size, LEGACY_DEFAULT)
                if not (target.allocator and source.allocator):  # another library may change or reuse its memory
                    self.wait()
                self.resources.events.order([LEGACY_DEFAULT], others)

    def _capture_copy(self, target: ArrayView, source: ArrayView, streams: Sequence[int]) -> None:
        if HOST in (target.device, source.device):
            raise captures.refusal("a copy to or from the host's memory", "make it before or after the capture")
        if _overlap(target, source):
            raise captures.refusal("a copy between arrays that overlap", "copy by way of a third")
        with self.resources.capturing(streams, (target, source)) as stream:
            driver.copy_on_device(target.address, source.address, byte_size(target), stream)

    def _transfer(self, function: str, target: int, source: int, size: int) -> None:
        """Copies to or from the host, and waits. The driver may otherwise use even pageable memory later."""
        self.wait()  # the long wait comes first, while Ctrl-C leaves no copy queued
        try:
            call(function, target, source, size, LEGACY_DEFAULT)
        finally:
            call("cuStreamSynchronize", LEGACY_DEFAULT)

    def generator(self, options: CodeOptions) -> PtxGenerator:
        return PtxGenerator(self.target, options.assumptions, options.fma)

    def load(self, code: PtxCode, source: Source) -> CudaExecutable:
        executable = self.load_ptx(code.text, code.entry_name, code.dynamic_shared_bytes, prints=code.prints)
        if code.hidden:
            with self.context.current():
                executable.trap_record = self.context.trap_records.add(code.hidden.trap_sites, source)
            executable.tensor_maps = code.hidden.tensor_maps
        return executable

    def load_ptx(
        self, ptx: str, entry_name: str, dynamic_shared_bytes: int = 0, *, prints: bool = True
    ) -> CudaExecutable:
        return CudaExecutable(self, self.resources, ptx, entry_name, dynamic_shared_bytes, prints=prints)

    def batch_key(self, command: Command) -> Hashable:
        """The command's stream, unless it must be waited for."""
        if isinstance(command, RecordedLaunch):
            assert isinstance(command.launcher, CudaLauncher)
            return None if command.launcher.must_wait else command.stream or LEGACY_DEFAULT
        target, source = command
        is_ordered = all(view.device == self.label and view.stream and not view.ignores_stream for view in command)
        if not is_ordered or _overlap(target, source):
            return None
        return source.stream if target.stream == LEGACY_DEFAULT else target.stream

    def batch(self, commands: Sequence[Command]) -> Batch:
        stream = self.batch_key(commands[0])
        assert isinstance(stream, int)
        return Graph(self.resources, commands, stream).run

    def is_ready(self) -> bool:
        return self.is_usable() and not self.resources.pending.abandoned

    def wait(self, stream: int | None = None) -> None:
        with self.context.current():
            if captures.captured_among([stream or LEGACY_DEFAULT], self.context.ordinal):
                raise captures.refusal("a wait for the GPU", "do that before or after the capture")
            self.resources.release_unused()
            self.resources.pending.wait_for_stream(stream or LEGACY_DEFAULT)

    def synchronize(self) -> None:
        refusal = captures.refusal("`synchronize`", "call it before or after the capture")
        try:
            with self.context.current():
                if captures.is_any_seen(self.context.ordinal):
                    raise refusal
                earlier = list(self.resources.pending.eventless)
                events.wait_for_all_work()
                self.resources.pending.note_ended(earlier)
                self.resources.release_unused()
        except DeviceError as error:
            if isinstance(error, driver.DriverError) and error.name.startswith("STREAM_CAPTURE"):
                raise refusal from None
            if self.context.fault is None:
                raise
            raise self.context.fault.error() from None

    def order(self, earlier: int | None, later: int | None) -> None:
        earlier, later = earlier or LEGACY_DEFAULT, later or LEGACY_DEFAULT
        if earlier != later:
            with self.context.current():
                # A captured stream and one that is not cannot wait for each other.
                if captures.is_capturing(earlier) == captures.is_capturing(later):
                    if LEGACY_DEFAULT in (earlier, later):
                        captures.require_legacy_stream()
                    self.resources.events.order([earlier], [later])

    def lend(self, view: ArrayView) -> None:
        if isinstance(view.owner, Allocation):
            require_own(view, self.resources)
            with self.context.current():
                if self.has_pools:
                    self.resources.pool.open_to_peers()
            view.owner.is_lent = True

    def is_capturing(self, stream: int | None) -> bool:
        with self.context.current():
            return bool(captures.captured_among([stream or LEGACY_DEFAULT], self.context.ordinal))


def _overlap(one: ArrayView, other: ArrayView) -> bool:
    return abs(one.address - other.address) < byte_size(one)


def open_device(ordinal: int) -> CudaDevice:
    if (device := _opened.get(ordinal)) and device.is_usable():
        return device
    driver.require()
    if ordinal >= (total := driver.device_count()):
        raise DeviceError(f"there is no cuda:{ordinal}: the driver sees {count(total, 'GPU')}, numbered from 0")
    with _opening:
        device = _opened.get(ordinal)
        if device is None or device.context.was_reset():
            _opened[ordinal] = CudaDevice(ordinal, before_reset=device)
            if device:
                device.resources.pending.lose_all()
        return _opened[ordinal]


def current_ordinal() -> int:
    """The GPU of this thread's current context, which is what `cudaSetDevice` sets. Without one it is 0."""
    if not (handle := int(call("cuCtxGetCurrent"))):
        return 0
    for ordinal, device in list(_opened.items()):  # a context that was reset is still current, but cannot be asked
        if device.context.is_retained and device.context.handle == handle:
            return ordinal
    return int(call("cuCtxGetDevice"))


def _refuse_in_child() -> None:
    for device in _opened.values():
        device.context.refusal = driver.FORKED


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_refuse_in_child)
