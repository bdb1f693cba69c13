"""Which device a name stands for."""

import os
import re

from warpforth.backends.nvptx import architectures
from warpforth.errors import ArgumentError
from warpforth.runtime.cuda import driver
from warpforth.runtime.cuda.device import Device, open_device

VARIABLE = "WARPFORTH_DEVICE"
_NAME = re.compile(r"auto|cpu|cuda(?::([0-9]{1,6}))?")


def choose(name: str | None) -> Device | None:
    """None is the CPU."""
    origin = ""
    if name is None:
        name, origin = os.environ.get(VARIABLE) or "auto", f" in {VARIABLE}"
    match = _NAME.fullmatch(name.strip().lower()) if isinstance(name, str) else None
    if match is None:
        raise ArgumentError(f"unknown device {name!r}{origin}: the choices are auto, cpu, cuda and cuda:N")
    if match[0] == "auto":
        return _first_usable_gpu()
    return None if match[0] == "cpu" else open_device(int(match[1] or 0))


def default_architecture() -> str:
    """The GPU's, if there is one. This asks the driver, which the compiler itself never does."""
    gpu = _first_usable_gpu()
    return gpu.architecture if gpu else architectures.DEFAULT


def _first_usable_gpu() -> Device | None:
    if driver.why_unavailable():
        return None
    return next((gpu for gpu in map(open_device, range(driver.device_count())) if gpu.is_supported), None)
