"""The way in to NVIDIA's GPUs, as `Platform` describes it. The rest of the folder is imported only if it is used."""

import functools
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.runtime.devices.base import Device, StatusLine
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.views.view import ArrayView

NAMES = ("cuda", "cuda:N")
_TOOLS = {"libdevice": "maths words in PTX", "ptxas": "--emit cubin and sass", "nvdisasm": "--emit sass"}


def open_device(number: int | None) -> Device:
    from warpforth.runtime.devices.cuda import device

    return device.open_device(_current_ordinal() if number is None else number)


def automatic_device() -> Device | None:
    """The thread's current GPU, or else the first that is new enough."""
    if not driver.may_have_gpu():
        return None
    if reason := driver.why_unavailable():
        _warn_once(f"the device 'auto' is the CPU, because {reason}")
        return None
    from warpforth.runtime.devices.cuda import device

    if (current := device.open_device(_current_ordinal())).is_supported:
        return current
    other = next((gpu for gpu in map(device.open_device, range(driver.device_count())) if gpu.is_supported), None)
    _warn_once(f"the device 'auto' is {other.label if other else 'the CPU'}, because {current.why_unsupported()}")
    return other


def default_architecture(shared_bytes: int = 0) -> str:
    """The architecture to show PTX for: the GPU's, if there is one. The compiler itself never asks the driver."""
    gpu = automatic_device()
    return gpu.target.architecture if gpu else architectures.default_for(shared_bytes)


def status() -> Iterator[StatusLine]:
    from warpforth.backends.nvptx import toolkit

    if reason := driver.why_unavailable():
        yield StatusLine("driver", f"{reason}. Kernels run on the CPU meanwhile", is_ok=False)
    else:
        from warpforth.runtime.devices.cuda import device

        yield StatusLine("driver", f"CUDA {driver.version()}")
        for gpu in map(device.open_device, range(driver.device_count())):
            text = f"{gpu.name}, sm_{gpu.capability}, {gpu.memory_bytes / 2**30:.1f} GiB"
            if not gpu.is_supported:
                text += ": sm_75 is the oldest that works"
            yield StatusLine(gpu.label, text, gpu.is_supported, is_accelerator=gpu.is_supported)
    for name, purpose in _TOOLS.items():
        path = toolkit.find(name)
        yield StatusLine(name, str(path or f"needed only for {purpose}: {toolkit.how_to_get(name)}"), path is not None)


def view_of(value: Any, stream: int | None, is_recorded: bool) -> ArrayView | None:
    from warpforth.runtime.devices.cuda import foreign_arrays

    return foreign_arrays.view_of(value, stream, is_recorded)


def _current_ordinal() -> int:
    """The thread's current GPU. PyTorch is asked first, since it puts off telling the driver of a change."""
    from warpforth.runtime.devices.cuda import device

    driver.require()
    if driver.device_count() == 1:
        return 0
    torch: Any = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else device.current_ordinal()


@functools.cache
def _warn_once(message: str) -> None:
    """The warning is about the machine, so it points at no line of code."""
    warnings.warn_explicit(message, UserWarning, "warpforth", 0)
