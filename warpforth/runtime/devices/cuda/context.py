"""A GPU's primary context, which PyTorch and CuPy use too, and whether this process can still use it."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda import driver, faults
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.runtime.devices.cuda.trap_records import TrapRecords

RELAXED_CAPTURE_MODE = 2
_INVALID_CONTEXT, _CONTEXT_IS_DESTROYED = 201, 709


class Context:
    """A GPU's primary context, until that is reset. The GPU is then opened again, and this object refuses all use."""

    def __init__(self, ordinal: int, device_handle: Any) -> None:
        self.ordinal = ordinal
        self.label = f"cuda:{ordinal}"
        self.calls = driver.direct()
        self.refusal: str | None = None  # why this process can no longer use it, after a fault or a fork
        self.fault: faults.Fault | None = None
        # Gives the names of the kernels that were not seen to end, and forgets them.
        self.take_unfinished: Callable[[], list[str]] = list
        self.trap_records = TrapRecords()
        self._device_handle = device_handle
        self._id: int | None = None

    @functools.cached_property
    def handle(self) -> int:
        """Retains the context, which takes much of the GPU's memory, at the first use and until the process ends."""
        handle = int(call("cuDevicePrimaryCtxRetain", self._device_handle))
        self._id = int(call("cuCtxGetId", handle))
        return handle

    @property
    def is_retained(self) -> bool:
        return self._id is not None

    def is_usable(self) -> bool:
        """False after a fault, a fork or a reset. A reset keeps the handle, but using what it destroyed may crash."""
        if self.refusal or self._id is None:
            return not self.refusal
        found = ctypes.c_uint64()
        if result := self.calls.get_context_id(self.handle, ctypes.byref(found)):
            return result not in (_INVALID_CONTEXT, _CONTEXT_IS_DESTROYED)
        return found.value == self._id

    def is_current(self) -> bool:
        """Whether it is usable and is this thread's context already, as it is while PyTorch works on its GPU."""
        found = ctypes.c_uint64()
        return not (self.refusal or self.calls.get_context_id(None, ctypes.byref(found))) and found.value == self._id

    def was_reset(self) -> bool:
        return not self.refusal and not self.is_usable()

    def unusable_error(self) -> DeviceError:
        return DeviceError(
            self.refusal
            or f"{self.label} has been reset, as by `cudaDeviceReset` or Numba's `cuda.close`, "
            "and the arrays, recordings and results from before that cannot be used: make them again"
        )

    def current(self) -> "Scope":
        """For a `with` around calls to the driver. Raises `DeviceError` if the context cannot be used."""
        if not self.is_usable():
            raise self.unusable_error()
        return Scope(self)

    def record_fault(self, error: str, awaited: Sequence[str] = (), *, can_locate: bool = False) -> faults.Fault:
        """Notes a sticky error. Several threads may meet one fault, and the first to do so words it."""
        fault = faults.describe(error, self.label, awaited, self.take_unfinished(), can_locate=can_locate)
        if recorded := self.trap_records.find_fault():
            fault = faults.with_place(recorded, self.label)
        self.fault = self.fault or fault
        self.refusal = self.fault.message
        return self.fault


class Scope:
    """Makes a context current in this thread, and afterwards restores the caller's.

    It also relaxes the thread's capture mode. By default a query or an allocation ruins a stream capture that any
    thread has begun, even one that it has nothing to do with.
    """

    __slots__ = ("_context", "_mode")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._mode = ctypes.byref(ctypes.c_int(RELAXED_CAPTURE_MODE))

    def __enter__(self) -> None:
        if result := self._context.calls.push_context(self._context.handle):
            raise driver.failure("cuCtxPushCurrent", result)
        self._context.calls.exchange_capture_mode(self._mode)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._context.calls.exchange_capture_mode(self._mode)
        self._context.calls.pop_context(None)
        if isinstance(error, DriverError) and error.name in faults.STICKY:
            raise DeviceError(self._context.record_fault(error.name).message) from None
