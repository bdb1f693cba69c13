"""The `schedule_seed` of a launch."""

import numbers
from collections.abc import Sequence
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.runtime import devices
from warpforth.runtime.views.view import HOST, ArrayView
from warpforth.text import quoted


def checked(seed: Any) -> int:
    if not isinstance(seed, numbers.Integral) or isinstance(seed, bool) or not 0 <= int(seed) < 2**64:
        raise ArgumentError(f"the schedule's seed is a whole number from 0 to 2^64-1, not {quoted(repr(seed))}")
    return int(seed)


def device_name(asked: object, views: Sequence[ArrayView] = (), array_names: Sequence[str] = ()) -> str:
    """The device for a launch that has a seed. Only the CPU's order can be chosen."""
    reason = "a schedule's seed is for the CPU"
    if (name := devices.check_name(asked)) not in (devices.AUTO, HOST):
        raise ArgumentError(f"{reason}, but the device {name!r} was asked for")
    for name, view in zip(array_names, views, strict=True):
        if view.device != HOST:
            raise ArgumentError(f"{reason}, but {quoted(name)} is on a GPU: pass a copy on the host")
    return HOST
