"""For copies of a launch's host arrays elsewhere. Arrays that overlap share one copy, and so overlap there too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from warpforth import limits
from warpforth.runtime.devices.base import ArraySlot
from warpforth.runtime.views.view import HOST, ArrayView

# A copy has its original's address modulo this, so that the widest access is aligned in both or in neither.
ALIGNMENT = limits.WIDEST_ACCESS

_Key = TypeVar("_Key")


class Relocated(NamedTuple):
    """A host array, and where its copy is."""

    slot: ArraySlot
    address: int
    copy_address: int


def overlapping_groups(extents: Mapping[_Key, range]) -> Iterator[dict[_Key, range]]:
    """Divides ranges of addresses into the smallest groups between which there is no overlap."""
    group: dict[_Key, range] = {}
    end = 0
    for key, extent in sorted(extents.items(), key=lambda pair: pair[1].start):
        if group and end <= extent.start:
            yield group
            group = {}
        group[key], end = extent, max(end, extent.stop)
    if group:
        yield group


def relocate(
    slots: Sequence[ArraySlot], views: Sequence[ArrayView], copy: Callable[[int, int], int]
) -> list[Relocated]:
    """Copies those of a launch's arrays that are on the host, and gives them in order.

    `copy` takes an address and a size, and gives the address of a new copy of those bytes.
    """
    on_host = {slot: view.address for slot, view in zip(slots, views, strict=True) if view.device == HOST}
    copies: dict[ArraySlot, int] = {}
    lowest = {slot: address + slot.start for slot, address in on_host.items()}
    for group in overlapping_groups({slot: range(low, low + slot.size) for slot, low in lowest.items()}):
        start, end = min(each.start for each in group.values()), max(each.stop for each in group.values())
        copy_start = copy(start, end - start) if end > start else 0  # an empty array needs no memory
        copies |= {slot: copy_start + on_host[slot] - start for slot in group}
    return [Relocated(slot, address, copies[slot]) for slot, address in on_host.items()]
