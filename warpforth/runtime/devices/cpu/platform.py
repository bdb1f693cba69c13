"""The way in to the CPU, as `Platform` describes it."""

import functools
from typing import Any

from warpforth.runtime.devices.base import Device

NAMES = ("cpu",)


@functools.cache
def open_device(number: int | None) -> Device:
    from warpforth.runtime.devices.cpu.device import CpuDevice

    return CpuDevice()


@functools.cache
def sanitizing_device() -> Device:
    from warpforth.runtime.devices.cpu.device import CpuDevice

    return CpuDevice(sanitizes=True)


def automatic_device() -> None:
    """The CPU is what "auto" falls back on, so it must not come before any other device."""


def view_of(value: Any, stream: int | None, is_recorded: bool) -> None:
    """Arrays in the host's memory need no protocol beyond NumPy's and DLPack."""
