"""For copies of a launch's host arrays elsewhere. Arrays that overlap share one copy, and so overlap there too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from warpforth import limits
from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.views.view import HOST, ArrayView

# A copy has its original's address modulo this, so that the widest access is aligned in both or in neither.
ALIGNMENT = limits.WIDEST_ACCESS


class Relocated(NamedTuple):
    """A host array, and where its copy is."""

    slot: ArraySlot
    address: int
    copy_address: int


@dataclass(eq=False)
class _Run:
    """The bytes of some arrays that overlap."""

    start: int
    end: int
    copy_start: int = 0  # an empty run keeps the null address


def relocate(
    slots: Sequence[ArraySlot], views: Sequence[ArrayView], copy: Callable[[int, int], int]
) -> list[Relocated]:
    """Copies those of a launch's arrays that are on the host, and gives them in order.

    `copy` takes an address and a size, and gives the address of a new copy of those bytes.
    """
    on_host = [(view.address, slot) for slot, view in zip(slots, views, strict=True) if view.device == HOST]
    runs, run = {}, _Run(0, 0)
    for address, slot in sorted(on_host):
        if address >= run.end:
            run = _Run(address, address)
        run.end = max(run.end, address + slot.size)
        runs[slot] = run
    for run in dict.fromkeys(runs.values()):
        if run.end > run.start:
            run.copy_start = copy(run.start, run.end - run.start)
    return [Relocated(slot, address, runs[slot].copy_start + address - runs[slot].start) for address, slot in on_host]
