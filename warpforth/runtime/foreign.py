"""Launches PTX that comes with no Forth source."""

import math
import re
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from warpforth.errors import ArgumentError, DeviceError
from warpforth.limits import Dim3
from warpforth.runtime import devices
from warpforth.runtime.devices.cuda import driver, launcher
from warpforth.runtime.launch.arguments import Argument, HostArray, check_timeout
from warpforth.runtime.launch.geometry import check_limits
from warpforth.text import count, quoted

_ENTRY = re.compile(r"^[ \t]*(?:\.\w+\s+)*\.entry\s+([\w$%]+)", re.MULTILINE)
_DYNAMIC_SHARED = re.compile(r"^// Launch with ([0-9]{1,9}) bytes of dynamic shared memory", re.MULTILINE)
_ARGUMENT_BYTES = 8


def launch(
    ptx: str,
    name: str | None,
    args: Sequence[NDArray[Any]],
    grid: Dim3,
    block: Dim3,
    device: str | None,
    timeout: float | None,
) -> float:
    """An argument with no dimensions is a scalar. Every array is taken to be written."""
    check_timeout(timeout)
    entries = _ENTRY.findall(ptx)
    if name is None and len(entries) == 1:
        name = entries[0]
    if name is None or name not in entries:
        asked = "name a kernel" if name is None else f"there is no kernel {quoted(name)}"
        raise ArgumentError(f"{asked}: the PTX has {', '.join(map(quoted, entries)) or 'none'}")
    gpu = devices.choose(device)
    if gpu is None:
        reason = driver.why_unavailable() or "the chosen device is the CPU"
        raise DeviceError(f"PTX runs only on a GPU, and {reason}. A .forth file runs anywhere")
    shared = int(match[1]) if (match := _DYNAMIC_SHARED.search(ptx)) else 0
    check_limits(grid, block, shared, gpu.limits)
    entry = gpu.load(ptx, name, shared)
    with gpu.current():
        sizes = entry.param_sizes()
    if len(sizes) != len(args):
        raise ArgumentError(f"{quoted(name)} takes {count(len(sizes), 'param')}, but was given {len(args)}")
    for position, size in enumerate(sizes):
        if size != _ARGUMENT_BYTES:
            raise ArgumentError(
                f"param {position} of {quoted(name)} has {size} bytes, and only 64-bit ones can be passed"
            )
    values: list[Argument] = [HostArray.of(a, a.nbytes, is_written=True) if a.ndim else a.tobytes() for a in args]
    return launcher.run(gpu, entry, values, grid, block, timeout=timeout) if math.prod(grid) else 0.0
