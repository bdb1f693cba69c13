"""Which device a launch runs on."""

import functools
import os
import re
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from warpforth.backends.nvptx import architectures
from warpforth.errors import ArgumentError
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.device import Device, current_ordinal, open_device
from warpforth.text import quoted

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
        return _usable_gpu()
    if name == "cpu":
        return None
    return open_device(_current_ordinal() if name == "cuda" else _ordinal(name))


@functools.lru_cache(64)
def _ordinal(name: str) -> int:
    return int(name.partition(":")[2])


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
    """Empty unless it is a `torch.device`."""
    torch: Any = sys.modules.get("torch")
    if type(device) is not getattr(torch, "device", None):
        return ""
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


def default_architecture(shared_bytes: int = 0) -> str:
    """The GPU's, if there is one. This asks the driver, which the compiler itself never does."""
    gpu = _usable_gpu()
    return gpu.architecture if gpu else architectures.default_for(shared_bytes)


def _current_ordinal() -> int:
    """The thread's current GPU. PyTorch is asked first, since it puts off telling the driver of a change."""
    driver.require()
    if driver.device_count() == 1:
        return 0
    torch: Any = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else current_ordinal()


def _usable_gpu() -> Device | None:
    """The current one, or else the first that is new enough."""
    if reason := driver.why_unavailable():
        if driver.may_have_gpu():
            _warn_once(f"the device 'auto' is the CPU, because {reason}")
        return None
    if (current := open_device(_current_ordinal())).is_supported:
        return current
    other = next((gpu for gpu in map(open_device, range(driver.device_count())) if gpu.is_supported), None)
    _warn_once(f"the device 'auto' is {other.label if other else 'the CPU'}, because {current.why_unsupported()}")
    return other


@functools.cache
def _warn_once(message: str) -> None:
    """It is about the machine, so it points at no line of code."""
    warnings.warn_explicit(message, UserWarning, "warpforth", 0)
