"""One GPU: its limits, its primary context, and the modules loaded into it."""

import functools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.errors import DeviceError
from warpforth.frontend.problems import count
from warpforth.limits import Dim3, LaunchLimits
from warpforth.runtime.cuda import driver
from warpforth.runtime.cuda.driver import DriverError, call
from warpforth.runtime.cuda.modules import Entry

_MOST_MODULES = 256
# The errors after which a context refuses every call, with the fault that each stands for.
STICKY = {
    "ILLEGAL_ADDRESS": "out-of-bounds",
    "INVALID_ADDRESS_SPACE": "out-of-bounds",
    "MISALIGNED_ADDRESS": "misaligned",
    "LAUNCH_TIMEOUT": "timeout",
    "ASSERT": "assertion",
    **dict.fromkeys(("LAUNCH_FAILED", "ILLEGAL_INSTRUCTION", "INVALID_PC", "HARDWARE_STACK_ERROR"), "gpu-fault"),
}
RESTART = "CUDA cannot recover from that, so restart the process to use the GPU again"

_opening = threading.Lock()


class Device:
    def __init__(self, ordinal: int) -> None:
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
        self.fatal_fault: str | None = None
        # For each kernel that a timeout or Ctrl-C left running: its last event, and what frees its memory.
        self.abandoned: list[tuple[Any, Callable[[], None]]] = []
        self._lock = threading.Lock()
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
        from warpforth.backends.nvptx.compiler import is_supported

        fitting = [each for each in architectures.PTX_VERSIONS if each <= self.capability and is_supported(each)]
        if not fitting:
            raise DeviceError(f"{self.label} ({self.name}) is sm_{self.capability}, and the oldest that works is sm_75")
        return f"sm_{max(fitting)}"

    @functools.cached_property
    def _context(self) -> Any:
        """The primary one, which PyTorch and CuPy use too. It is kept until the process ends."""
        return call("cuDevicePrimaryCtxRetain", self._handle)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes the context current in this thread, and afterwards restores the caller's."""
        if self.fatal_fault:
            raise DeviceError(f"{self.fatal_fault}. {RESTART}")
        call("cuCtxPushCurrent", self._context)
        try:
            self._tidy()
            yield
        except DriverError as error:
            if error.name not in STICKY:
                raise
            self.fatal_fault = f"earlier work in this process faulted on {self.label} (CUDA_ERROR_{error.name})"
            raise DeviceError(f"{self.fatal_fault}. {RESTART}") from None
        finally:
            try:
                call("cuCtxPopCurrent")
            except DriverError:
                if not self.fatal_fault:
                    raise

    def _tidy(self) -> None:
        with self._lock:
            while self.abandoned:
                event, release = self.abandoned[-1]
                if not has_happened(event):
                    raise DeviceError(
                        f"an interrupted kernel is still running on {self.label}, and CUDA cannot stop it: "
                        "wait for it, or restart the process"
                    )
                self.abandoned.pop()
                release()
            while self._unused_modules:
                call("cuModuleUnload", self._unused_modules.pop())

    def load(self, ptx: str, name: str, dynamic_shared: int) -> Entry:
        with self._lock:
            if entry := self._modules.get((ptx, name)):
                self._modules.move_to_end((ptx, name))
                return entry
        with self.current():
            entry = Entry(ptx, name, dynamic_shared)
        # Another thread may be launching a module that the cache drops, so the last user retires it.
        weakref.finalize(entry, self._unused_modules.append, entry.module)
        with self._lock:
            self._modules[ptx, name] = entry
            if len(self._modules) > _MOST_MODULES:
                self._modules.popitem(last=False)
        return entry


def has_happened(event: Any) -> bool:
    try:
        call("cuEventQuery", event)
    except DriverError as error:
        if error.name != "NOT_READY":
            raise
        return False
    return True


def open_device(ordinal: int) -> Device:
    driver.require()
    if ordinal >= (total := driver.device_count()):
        raise DeviceError(f"there is no cuda:{ordinal}: the driver sees {count(total, 'GPU')}, numbered from 0")
    with _opening:
        return _device(ordinal)


_device = functools.cache(Device)
