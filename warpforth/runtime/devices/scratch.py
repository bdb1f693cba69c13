"""Where a launch's scratch arrays lie in the one allocation that its device makes for them all."""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpforth.errors import DeviceError
from warpforth.ir.types import Array
from warpforth.text import quoted

_ALIGNMENT = 256  # as a GPU's driver aligns an allocation


class ScratchLayout(NamedTuple):
    """The scratch memory of each launch of one plan, in bytes. The arrays that start as zeros come first."""

    size: int
    zeroed_size: int
    offsets: tuple[int, ...]  # of each array, in the header's order
    arguments_offset: int  # where their addresses start among the packed arguments
    largest: str  # the name of the array to blame if there is no room

    @classmethod
    def of(cls, arrays: Sequence[Array], lengths: Mapping[str, int], arguments_offset: int) -> "ScratchLayout":
        sizes = {array: lengths[array.name] * array.dtype.size for array in arrays}
        offsets, end, zeroed_end = {}, 0, 0
        for array in sorted(arrays, key=lambda each: not each.is_zeroed):
            offsets[array] = end + -end % _ALIGNMENT
            end = offsets[array] + max(sizes[array], 1)  # so that each has an address of its own
            zeroed_end = end if array.is_zeroed else zeroed_end
        largest = max(arrays, key=sizes.__getitem__).name
        # An atomic on a narrow element works on the whole word around it.
        return cls(end + -end % 4, zeroed_end, tuple(map(offsets.__getitem__, arrays)), arguments_offset, largest)

    def placed(self, arguments: bytes, address: int) -> bytes:
        """A launch's packed arguments, with the scratch arrays in the allocation at this address."""
        addresses = struct.pack(f"={len(self.offsets)}Q", *[address + offset for offset in self.offsets])
        return arguments[: self.arguments_offset] + addresses + arguments[self.arguments_offset + len(addresses) :]

    def no_room(self, cause: Exception) -> DeviceError:
        """The error for an allocation that has failed."""
        blame = f", mostly for {quoted(self.largest)}" if len(self.offsets) > 1 else f" for {quoted(self.largest)}"
        return DeviceError(f"the launch needs {self.size:,} bytes of scratch memory{blame}, but {cause}")
