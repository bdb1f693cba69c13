"""Names the processor, and says how many workers a launch may use."""

import functools
import os
import platform
from pathlib import Path

from warpforth.errors import ArgumentError

VARIABLE = "WARPFORTH_THREADS"
MAX_WORKERS = 1024


def count() -> int:
    """The most workers for one launch: `WARPFORTH_THREADS`, or else one for each processor available."""
    setting = os.environ.get(VARIABLE, "").strip()
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (setting.isascii() and setting.isdigit() and len(setting) < 5 and 1 <= int(setting) <= MAX_WORKERS):
        raise ArgumentError(f"{VARIABLE} is a number from 1 to {MAX_WORKERS}, not {setting!r}")
    return int(setting)


@functools.cache
def processor_name() -> str:
    try:
        with Path("/proc/cpuinfo").open(encoding="utf-8", errors="replace") as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    except (OSError, StopIteration):
        return platform.machine()
