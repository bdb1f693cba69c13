"""One GPU: its limits, its primary context, and what is kept in it between launches."""

import functools
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.errors import DeviceError
from warpforth.limits import Dim3
from warpforth.runtime import locks
from warpforth.runtime.devices.cuda import driver, faults
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.devices.cuda.events import Timer, TimerPool
from warpforth.runtime.devices.cuda.memory import MemoryPool, most_idle_bytes
from warpforth.runtime.devices.cuda.modules import Entry
from warpforth.runtime.devices.cuda.pending import Flights
from warpforth.runtime.devices.cuda.pools import DriverPool
from warpforth.target import LaunchLimits
from warpforth.text import count

MOST_MODULES = 256
_INVALID_CONTEXT, _CONTEXT_IS_DESTROYED = 201, 709

_opened: dict[int, "Device"] = {}
_opening = threading.Lock()


class Device:
    """It lasts as long as the primary context. After a reset `open_device` gives another, and this one is refused."""

    def __init__(self, ordinal: int, before_reset: "Device | None" = None) -> None:
        self.follows_reset = before_reset is not None
        self.label = f"cuda:{ordinal}"
        self._handle = call("cuDeviceGet", ordinal)
        self.name: str = call("cuDeviceGetName", 256, self._handle).partition(b"\0")[0].decode(errors="replace")
        self.capability = 10 * self._read("COMPUTE_CAPABILITY_MAJOR") + self._read("COMPUTE_CAPABILITY_MINOR")
        self.is_supported = self.capability >= min(architectures.PTX_VERSIONS)
        self.memory_bytes = int(call("cuDeviceTotalMem", self._handle))
        self.limits = LaunchLimits(
            self._read_extents("MAX_GRID_DIM"),
            self._read_extents("MAX_BLOCK_DIM"),
            self._read("MAX_THREADS_PER_BLOCK"),
            self._read("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        )
        self.has_pools = bool(self._read("MEMORY_POOLS_SUPPORTED"))
        self.fatal_fault: faults.Fault | None = None
        self.refusal: str | None = None  # why this process can no longer use it
        # A pool is the device's, and outlives a reset.
        self.pool: DriverPool = (
            before_reset.pool if before_reset else DriverPool(self._handle, most_idle_bytes(self.memory_bytes))
        )
        self.memory = MemoryPool(self.memory_bytes, self.pool)
        self.timers = TimerPool()
        self.flights = Flights()
        # For each kernel left running: its timer, what releases its memory, and what must outlive it.
        self.abandoned: list[tuple[Timer, ExitStack, object]] = []
        self._current = _Current(self)
        self._context_id: int | None = None
        self._lock = locks.new_lock()
        self._modules: OrderedDict[tuple[str, str], Entry] = OrderedDict()
        self._unused_modules: list[Any] = []

    def _read(self, attribute: str) -> int:
        key = getattr(driver.bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}")
        return int(call("cuDeviceGetAttribute", key, self._handle))

    def _read_extents(self, attribute: str) -> Dim3:
        return self._read(f"{attribute}_X"), self._read(f"{attribute}_Y"), self._read(f"{attribute}_Z")

    @functools.cached_property
    def architecture(self) -> str:
        """The driver compiles PTX for any GPU that is at least as new as its target."""
        fitting = [each for each in architectures.PTX_VERSIONS if each <= self.capability]
        if not fitting:
            raise DeviceError(self.why_unsupported())
        return f"sm_{max(fitting)}"

    def why_unsupported(self) -> str:
        return f"{self.label} ({self.name}) is sm_{self.capability}, and the oldest that works is sm_75"

    @functools.cached_property
    def context(self) -> Any:
        """The primary one, which PyTorch and CuPy use too. It is kept until the process ends."""
        context = call("cuDevicePrimaryCtxRetain", self._handle)
        self._context_id = call("cuCtxGetId", context)
        return context

    def was_reset(self) -> bool:
        """A reset keeps the context's handle. It destroys our modules, events and memory, whose use may then crash."""
        if self._context_id is None:
            return False
        result, context_id = driver.bindings().cuCtxGetId(self.context)
        return bool(result in (_INVALID_CONTEXT, _CONTEXT_IS_DESTROYED) if result else context_id != self._context_id)

    def reset_error(self) -> DeviceError:
        return DeviceError(
            f"{self.label} has been reset, as by `cudaDeviceReset` or Numba's `cuda.close`, "
            "and the arrays, recordings and results from before that cannot be used: make them again"
        )

    def current(self) -> "_Current":
        """For a `with`: makes the context current in this thread, and afterwards restores the caller's."""
        return self._current

    def record_fault(self, error: str, awaited: Sequence[str] = (), *, can_replay: bool = False) -> faults.Fault:
        """Several threads may meet one fault, and the first to do so words it."""
        fault = faults.describe(error, self.label, awaited, self.flights.forget_all(), can_replay=can_replay)
        self.fatal_fault = self.fatal_fault or fault
        self.refusal = self.fatal_fault.message
        return self.fatal_fault

    def abandon(self, timer: Timer, resources: ExitStack, keep_alive: object) -> None:
        """For a kernel that a timeout or Ctrl-C left running. Until it ends, `tidy` refuses."""
        with self._lock:
            self.abandoned.append((timer, resources, keep_alive))

    def tidy(self) -> None:
        """Releases what kernels that have ended were using. Needs the context to be current."""
        self.flights.forget_ended()
        if not self.abandoned:
            return
        with self._lock:
            while self.abandoned:
                timer, resources, _ = self.abandoned[-1]
                if not timer.has_ended():
                    raise DeviceError(
                        f"an interrupted kernel is still running on {self.label}, and CUDA cannot stop it: "
                        "wait for it, or restart the process"
                    )
                self.abandoned.pop()
                resources.close()

    def release_unused(self) -> None:
        """This may wait for the whole GPU, so it is for callers that wait anyway."""
        self.memory.free_dropped()
        with self._lock:
            while self._unused_modules:
                call("cuModuleUnload", self._unused_modules.pop())

    def load(self, ptx: str, name: str, dynamic_shared: int) -> Entry:
        with self._lock:
            if entry := self._modules.get((ptx, name)):
                self._modules.move_to_end((ptx, name))
                return entry
        with self.current():
            self.tidy()
            self.release_unused()
            try:
                entry = Entry(ptx, name, dynamic_shared)
            except DriverError as error:
                if error.name != "OUT_OF_MEMORY":
                    raise
                self.memory.free_all_unused()
                entry = Entry(ptx, name, dynamic_shared)
        # Another thread may be launching a module that the cache drops, so the last user retires it.
        weakref.finalize(entry, self._unused_modules.append, entry.module)
        with self._lock:
            self._modules[ptx, name] = entry
            if len(self._modules) > MOST_MODULES:
                self._modules.popitem(last=False)
        return entry


class _Current:
    """A class, because every launch enters one, and a generator takes several times as long."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def __enter__(self) -> None:
        if refusal := self._device.refusal:
            raise DeviceError(refusal)
        if self._device.was_reset():
            raise self._device.reset_error()
        call("cuCtxPushCurrent", self._device.context)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            if isinstance(error, DriverError) and error.name in faults.STICKY:
                raise DeviceError(self._device.record_fault(error.name).message) from None
        finally:
            try:
                call("cuCtxPopCurrent")
            except DriverError:
                if not self._device.fatal_fault:
                    raise


def open_device(ordinal: int) -> Device:
    if (device := _opened.get(ordinal)) and not device.refusal and not device.was_reset():
        return device
    driver.require()
    if ordinal >= (total := driver.device_count()):
        raise DeviceError(f"there is no cuda:{ordinal}: the driver sees {count(total, 'GPU')}, numbered from 0")
    with _opening:
        device = _opened.get(ordinal)
        if device is None or (not device.refusal and device.was_reset()):
            _opened[ordinal] = Device(ordinal, before_reset=device)
            if device:
                device.flights.lose_all()
        return _opened[ordinal]


def current_ordinal() -> int:
    """The GPU of this thread's current context, which is what `cudaSetDevice` sets. Without one it is 0."""
    if not (context := int(call("cuCtxGetCurrent"))):
        return 0
    for ordinal, device in list(_opened.items()):  # a context that was reset is still current, but cannot be asked
        if device._context_id is not None and int(device.context) == context:
            return ordinal
    return int(call("cuCtxGetDevice"))


def _refuse_in_child() -> None:
    for device in _opened.values():
        device.refusal = driver.FORKED


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_refuse_in_child)
