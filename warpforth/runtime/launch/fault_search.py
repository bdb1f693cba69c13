"""Finds where a kernel faulted on a device that does not say, by repeating the launch on the CPU."""

import ctypes
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from warpforth.errors import KernelFault
from warpforth.runtime.devices import host_arrays
from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.views.view import ArrayView

_SECONDS_TO_SEARCH = 5.0


def repeat_on_copies(
    fault: KernelFault,
    slots: Sequence[ArraySlot],
    views: Sequence[ArrayView],
    run: Callable[[Sequence[ArrayView], float], object],
) -> KernelFault:
    """The fault with its place, or else with advice. `run` takes copies of the host arrays `views`, and a timeout."""
    advice = "To find the place, run it on the CPU"
    try:
        run(_copies(slots, views), _SECONDS_TO_SEARCH)
    except KernelFault as found:
        if found.diagnostic and found.code == fault.code:
            note = f"the place comes from repeating the launch on the CPU; {fault.message}"
            return dataclasses.replace(found, diagnostic=dataclasses.replace(found.diagnostic, help=note))
        if found.code != "timeout":
            advice = f"On the CPU the same launch stops at line {found.line}, where {found.message}"
    except MemoryError:
        pass
    return KernelFault(fault.code, f"{fault.message}. {advice}")


def _copies(slots: Sequence[ArraySlot], views: Sequence[ArrayView]) -> list[ArrayView]:
    """Copies that overlap, and are aligned, as the originals are."""
    memory = []

    def copy(address: int, size: int) -> int:
        memory.append(room := np.empty(size + host_arrays.ALIGNMENT, np.uint8))
        start: int = room.ctypes.data + (address - room.ctypes.data) % host_arrays.ALIGNMENT
        ctypes.memmove(start, address, size)
        return start

    pairs = zip(views, host_arrays.relocate(slots, views, copy), strict=True)
    return [view.replace(address=each.copy_address, owner=memory, announce_write=None) for view, each in pairs]
