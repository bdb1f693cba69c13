"""The CUDA driver: finding it, starting it, and calling it with every result checked."""

import ctypes
import functools
import os
import sys
from typing import Any, NamedTuple

from warpforth.errors import DeviceError

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_OLDEST = 12080  # the bindings time events with a call that came in this version
_NOT_READY = 600
FORKED = (
    "CUDA was initialised before this process was forked, and does not work in the child: start workers with "
    "multiprocessing's 'spawn' or 'forkserver' method, fork before the first launch, or use the device 'cpu'"
)


class DriverError(DeviceError):
    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name  # without `CUDA_ERROR_`


class _Start(NamedTuple):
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
    """Returns the function's output, or a tuple if it has several."""
    try:
        answer = getattr(bindings(), function)(*args)
    except RuntimeError as error:  # how the bindings say that the driver lacks a function
        raise DriverError(f"the CUDA driver cannot do {function}, and may need updating: {error}") from None
    if answer[0]:
        raise failure(function, answer[0])
    return answer[1] if len(answer) == 2 else answer[1:]


def has_happened(event: object) -> bool:
    """Apart from `call`, since "not yet" is the usual answer, and an exception is slow."""
    (result,) = bindings().cuEventQuery(event)
    if result and result != _NOT_READY:
        raise failure("cuEventQuery", result)
    return not result


def failure(function: str, result: Any) -> DriverError:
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
    """None if the driver works. A fork raises, because then a GPU exists and the CPU must not quietly stand in."""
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
