"""The CUDA driver: finding it, starting it, and calling it with every result checked."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from ctypes import c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, NamedTuple

from warpforth.errors import DeviceError

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_OLDEST = 12080  # the bindings time events with a call that came in this version
NOT_READY = 600
FORKED = (
    "CUDA was initialised before this process was forked, and does not work in the child: start workers with "
    "multiprocessing's 'spawn' or 'forkserver' method, fork before the first launch, or use the device 'cpu'"
)


class DriverError(DeviceError):
    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name  # without `CUDA_ERROR_`


class _Start(NamedTuple):
    """How starting the driver went, and in which process."""

    process: int
    failure: str | None
    may_have_gpu: bool = True


@functools.cache
def bindings() -> Any:
    from cuda.bindings import driver

    return driver


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(_LIBRARY)


def call(function: str, *args: object) -> Any:
    """Calls the driver through cuda.bindings. Gives the function's output, or a tuple if it has several."""
    try:
        answer = getattr(bindings(), function)(*args)
    except RuntimeError as error:  # how the bindings say that the driver lacks a function
        raise DriverError(f"the CUDA driver cannot do {function}, and may need updating: {error}") from None
    if answer[0]:
        raise failure(function, answer[0])
    return answer[1] if len(answer) == 2 else answer[1:]


class DirectCalls:
    """The driver's functions that a warm launch or op calls. Each returns a result code, for `failure` if it is not 0.

    The bindings take several times as long, since they convert every handle and make an enum of every result.
    """

    def __init__(self) -> None:
        self.get_context_id = address_of("cuCtxGetId", c_void_p, c_void_p)
        self.push_context = address_of("cuCtxPushCurrent", c_void_p)
        self.pop_context = address_of("cuCtxPopCurrent", c_void_p)
        self.exchange_capture_mode = address_of("cuThreadExchangeStreamCaptureMode", c_void_p)
        self.get_capture_status = address_of("cuStreamIsCapturing", c_void_p, c_void_p)
        self.create_event = address_of("cuEventCreate", c_void_p, c_uint)
        self.destroy_event = address_of("cuEventDestroy", c_void_p)
        self.record_event = address_of("cuEventRecord", c_void_p, c_void_p)
        self.query_event = address_of("cuEventQuery", c_void_p)
        self.get_elapsed_time = address_of("cuEventElapsedTime", c_void_p, c_void_p, c_void_p)
        self.wait_for_event = address_of("cuStreamWaitEvent", c_void_p, c_void_p, c_uint)
        self.copy_on_device = address_of("cuMemcpyDtoDAsync", c_uint64, c_uint64, c_size_t, c_void_p)
        self.fill_bytes = address_of("cuMemsetD8Async", c_uint64, ctypes.c_ubyte, c_size_t, c_void_p)
        self.allocate_in_pool = address_of("cuMemAllocAsync", c_void_p, c_size_t, c_void_p)
        self.free_in_pool = address_of("cuMemFreeAsync", c_uint64, c_void_p)
        self.launch_kernel = address_of("cuLaunchKernelEx", c_void_p, c_void_p, c_void_p, c_void_p)
        self.launch_graph = address_of("cuGraphLaunch", c_void_p, c_void_p)


@functools.cache
def direct() -> DirectCalls:
    return DirectCalls()


def address_of(function: str, *params: Any) -> Callable[..., int]:
    """One of the driver's functions, to call without the bindings. It returns a result code."""
    address, _ = call("cuGetProcAddress", function.encode(), _OLDEST, 0)
    return ctypes.CFUNCTYPE(ctypes.c_int, *params)(address)


def copy_on_device(target: int, source: int, size: int, stream: int) -> None:
    if result := direct().copy_on_device(target, source, size, stream):
        raise failure("cuMemcpyDtoDAsync", result)


def zero_on_device(address: int, size: int, stream: int) -> None:
    if result := direct().fill_bytes(address, 0, size, stream):
        raise failure("cuMemsetD8Async", result)


def failure(function: str, code: int) -> DriverError:
    """The error for a function's result code."""
    result = bindings().CUresult(code)
    _, text = bindings().cuGetErrorString(result)
    description = (text or b"unknown error").decode(errors="replace")
    return DriverError(f"{function} failed with {result.name}: {description}", result.name.removeprefix("CUDA_ERROR_"))


@functools.cache
def _start() -> _Start:
    started = functools.partial(_Start, os.getpid())
    no_driver = "no NVIDIA driver was found ({}): install one from nvidia.com/drivers"
    try:
        library()  # far quicker than importing the bindings to find that it is missing
    except OSError:
        return started(no_driver.format(f"{_LIBRARY} cannot be loaded"), may_have_gpu=False)
    try:
        call("cuInit", 0)
    except ImportError:
        return started("the cuda-bindings package is missing: run `pip install 'cuda-bindings>=12.9,<14'`")
    except DriverError as error:
        if error.name == "NOT_INITIALIZED":  # another library started the driver in our parent
            raise DeviceError(FORKED) from None
        if error.name == "STUB_LIBRARY":
            return started(no_driver.format(f"{_LIBRARY} is the toolkit's stub"), may_have_gpu=False)
        if error.name == "NO_DEVICE":
            return started(
                "the NVIDIA driver sees no GPU: check `nvidia-smi` and CUDA_VISIBLE_DEVICES", may_have_gpu=False
            )
        return started(f"the NVIDIA driver does not start ({error}): check `nvidia-smi`")
    if call("cuDriverGetVersion") < _OLDEST:
        return started(f"the NVIDIA driver is for CUDA {version()}, and 12.8 is the oldest that works: update it")
    return started(None)


def why_unavailable() -> str | None:
    """Why no GPU can be used, or None. In a forked child it raises: the CPU must not quietly stand in for a GPU."""
    start = _start()
    if start.failure is None and start.process != os.getpid():
        raise DeviceError(FORKED)
    return start.failure


def may_have_gpu() -> bool:
    """False if there is no driver, or it says that there is no GPU."""
    return _start().may_have_gpu


def require() -> None:
    if reason := why_unavailable():
        raise DeviceError(f"{reason}; or use the device 'cpu'")


@functools.cache
def device_count() -> int:
    return int(call("cuDeviceGetCount"))


def version() -> str:
    number = int(call("cuDriverGetVersion"))
    return f"{number // 1000}.{number % 1000 // 10}"
