"""Which device a launch runs on."""

import functools
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.errors import ArgumentError
from warpforth.frontend.source import quoted
from warpforth.runtime.cuda import driver
from warpforth.runtime.cuda.device import Device, open_device

VARIABLE = "WARPFORTH_DEVICE"
_NAME = re.compile(r"auto|cpu|cuda(?::([0-9]{1,6}))?")


def choose(name: object, homes: Mapping[str, str] | None = None) -> Device | None:
    """None is the CPU. `homes` gives the device of each param whose array is on a GPU, and those decide."""
    if homes:
        name = _shared_home(homes, check_name(name))
    elif name is None:
        name = _canonical(os.environ.get(VARIABLE) or "auto", f" in {VARIABLE}")
    else:
        name = _canonical(name)
    if name == "auto":
        return _first_usable_gpu()
    return None if name == "cpu" else open_device(_ordinal(name))


@functools.lru_cache(64)
def _ordinal(name: str) -> int:
    return int(name.partition(":")[2] or 0)


def check_name(name: object) -> str:
    """Gives it as "auto", "cpu", "cuda" or "cuda:N"."""
    return "auto" if name is None else _canonical(name)


def _canonical(name: object, origin: str = "") -> str:
    if canonical := _parse(name if isinstance(name, str) else _name_from_torch(name)):
        return canonical
    raise ArgumentError(f"unknown device {name!r}{origin}: the choices are auto, cpu, cuda and cuda:N")


@functools.lru_cache(64)
def _parse(text: str) -> str | None:
    match = _NAME.fullmatch(text.strip().lower())
    return match and (f"cuda:{int(match[1])}" if match[1] else match[0])


def _name_from_torch(device: Any) -> str:
    """Empty unless it is a `torch.device`. One with no number is PyTorch's current GPU, as it is for PyTorch."""
    torch: Any = sys.modules.get("torch")
    if type(device) is not getattr(torch, "device", None):
        return ""
    if device.type == "cuda" and device.index is None and torch.cuda.is_initialized():
        return f"cuda:{torch.cuda.current_device()}"
    return "cpu" if device.type == "cpu" else str(device)


def _shared_home(homes: Mapping[str, str], asked: str) -> str:
    """A plain "cuda", from the caller or an array, agrees with any GPU."""
    chosen, decider = "cuda" if asked == "auto" else asked, None
    for param, home in homes.items():
        if chosen == "cuda":
            chosen, decider = home, param
        elif chosen == "cpu" or home not in (chosen, "cuda"):
            reason = f"{quoted(decider)} is on {chosen}" if decider else f"the device {asked!r} was asked for"
            raise ArgumentError(f"{quoted(param)} is on {home}, but {reason}: a device array is never moved")
    return chosen


def default_architecture() -> str:
    """The GPU's, if there is one. This asks the driver, which the compiler itself never does."""
    gpu = _first_usable_gpu()
    return gpu.architecture if gpu else architectures.DEFAULT


def _first_usable_gpu() -> Device | None:
    if driver.why_unavailable():
        return None
    return next((gpu for gpu in map(open_device, range(driver.device_count())) if gpu.is_supported), None)
