"""Launches PTX that comes with no Forth source, for the original WarpForth's runner."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from warpforth.backends.nvptx import heading, hidden_params
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError, DeviceError
from warpforth.limits import Dim3
from warpforth.runtime.devices.base import ARGUMENT_BYTES, ArraySlot, Device, LaunchLayout, check_limits
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.device import CudaDevice
from warpforth.runtime.devices.cuda.launcher import CudaExecutable
from warpforth.runtime.views import ndarrays
from warpforth.text import count, quoted

_ENTRY = re.compile(r"^[ \t]*(?:\.\w+\s+)*\.entry\s+([\w$%]+)", re.MULTILINE)


def choose_entry(ptx: str, name: str | None) -> str:
    """The kernel that is named, or the only one."""
    entries = _ENTRY.findall(ptx)
    if name is None and len(entries) == 1:
        name = entries[0]
    if name is None or name not in entries:
        asked = "name a kernel" if name is None else f"there is no kernel {quoted(name)}"
        raise ArgumentError(f"{asked}: the PTX has {', '.join(map(quoted, entries)) or 'none'}")
    return name


def launch(
    ptx: str, name: str, args: Sequence[NDArray[Any]], grid: Dim3, block: Dim3, device: Device, timeout: float | None
) -> float:
    """Gives the kernel's seconds. An argument with no dimensions is a scalar, and every array is taken as written."""
    if not isinstance(device, CudaDevice):
        reason = driver.why_unavailable() or f"the chosen device is {device.name_in_a_sentence}"
        raise DeviceError(f"PTX runs only on a GPU, and {reason}. A .forth file runs anywhere")
    if heading.takes(ptx, name, heading.TENSOR_MAP):
        raise ArgumentError(f"{quoted(name)} takes tensor maps, which need its arrays' shapes: run its .forth file")
    shared = heading.dynamic_shared_bytes(ptx, name)
    check_limits(grid, block, shared, device.target.limits)
    executable = device.load_ptx(ptx, name, shared)
    with device.context.current():
        sizes = executable.kernel.param_sizes()
        if heading.takes(ptx, name, heading.TRAP_ARGUMENTS):  # with no source, a trap has no place to show
            executable.trap_record = device.context.trap_records.add((), Source("", name))
            del sizes[-len(hidden_params.SCALARS) :]
    if len(sizes) != len(args):
        raise ArgumentError(f"{quoted(name)} takes {count(len(sizes), 'param')}, but was given {len(args)}")
    for position, size in enumerate(sizes):
        if size != ARGUMENT_BYTES:
            raise ArgumentError(
                f"param {position} of {quoted(name)} has {size} bytes, and only 64-bit ones can be passed"
            )
    return run(executable, args, grid, block, timeout) if math.prod(grid) else 0.0


def run(
    executable: CudaExecutable, args: Sequence[NDArray[Any]], grid: Dim3, block: Dim3, timeout: float | None = None
) -> float:
    """Runs a loaded kernel on arguments as `launch` takes them, and gives its seconds."""
    offsets = tuple(range(0, len(args) * ARGUMENT_BYTES, ARGUMENT_BYTES))
    slots = tuple(ArraySlot(at, each.nbytes, True) for at, each in zip(offsets, args, strict=True) if each.ndim)
    views = [ndarrays.view_of(each) for each in args if each.ndim]
    packed = b"".join(
        struct.pack("=Q", each.ctypes.data) if each.ndim else each.tobytes().ljust(ARGUMENT_BYTES, b"\0")
        for each in args
    )
    launcher = executable.launcher(LaunchLayout(grid, block, offsets, len(packed), slots), views)
    result = launcher.launch(packed, views, None, timeout, True)
    assert result
    return result.seconds
