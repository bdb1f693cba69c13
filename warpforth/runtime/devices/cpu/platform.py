"""The way in to the CPU, as `Platform` describes it."""

import functools
from collections.abc import Iterator
from typing import Any

from warpforth.runtime.devices.base import Device, StatusLine

NAMES = ("cpu",)
_NOTABLE_FEATURES = ("avx512f", "avx2", "fma", "f16c", "sse4.2", "neon", "sve")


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


def status() -> Iterator[StatusLine]:
    from warpforth.backends.cpu import processor
    from warpforth.backends.cpu.math import libmvec
    from warpforth.backends.llvm import toolchain
    from warpforth.runtime.devices.cpu import workers

    host = processor.host()
    features = " ".join(filter(host.has, _NOTABLE_FEATURES))
    yield StatusLine("cpu", f"{workers.processor_name()}, {workers.count()} threads")
    yield StatusLine("cpu features", f"{features} (LLVM {toolchain.VERSION} calls it {host.name})")
    if libmvec.functions(host):
        yield StatusLine("vector maths", "libmvec")
    else:
        advice = "maths words go a lane at a time; glibc on x86-64 has libmvec"
        yield StatusLine("vector maths", advice, is_ok=False)


def view_of(value: Any, stream: int | None, is_recorded: bool) -> None:
    """Arrays in the host's memory need no protocol beyond NumPy's and DLPack."""
