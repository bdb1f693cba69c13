"""The short launch path: a call on arrays like those of an earlier call repeats its launches at the new addresses.

An earlier call has run through the executor, which makes every check. All that those depend on is in the key under
which a shortcut is kept, or is one of the few things that it checks again. Any doubt sends a call back to the executor.
"""

import ctypes
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.call_checks import NO_ERROR
from warpforth.ops.loaded_plan import PreparedCall
from warpforth.runtime import devices, environment

MOST_SHORTCUTS = 1024  # for each library
_CACHE_LINE = 64
read_default_device = environment.reader(devices.VARIABLE)  # which every key holds

Allocator = Callable[[tuple[int, ...], DType | str], Callable[[], Any]]  # gives a function that makes such arrays


def can_be_keyed(options: Iterable[Any], types: Collection[type]) -> bool:
    """Whether a key that holds these values and their types is enough. It cannot tell 0.0 from -0.0."""
    return all(type(each) in types and (type(each) is not float or each) for each in options)


class Shortcut:
    """Repeats a prepared call on arrays of one library. It holds none of them."""

    def __init__(
        self,
        call: PreparedCall,
        addresses: Sequence[int],
        allocator: Allocator,
        address_of: Callable[[Any], int],
        announce_write: Callable[[Any], None] | None = None,
    ) -> None:
        self._call, self._address_of, self._announce_write = call, address_of, announce_write
        self._overlaps = self._overlaps_at(addresses)
        self._new_results = [allocator(each.shape, each.dtype) for each in call.new_results]
        size = call.scratch_size
        self._new_scratch = None if size is None else allocator((size + _CACHE_LINE,), dtypes.U8)
        self._no_errors = [NO_ERROR] * call.kernel_checks
        self._errors_type = ctypes.c_int32 * call.kernel_checks
        self._launch = call.device.sequence(call.launches)

    def _overlaps_at(self, addresses: Sequence[int]) -> list[int | None]:
        """Each input's distance from `out`, which is the last array, if their spans meet."""
        out = addresses[-1]
        return [gap if (gap := addresses[each.place] - out) in each.offsets else None for each in self._call.overlaps]

    def run(self, out: Any, addresses: list[int], stream: int | None) -> Any:
        """The result, or a tuple of several, or None if the call needs the executor after all."""
        call = self._call
        if call.are_values_right and not call.are_values_right(addresses):
            return None
        if out is not None:
            if self._overlaps_at(addresses) != self._overlaps:
                return None
            if self._announce_write:
                self._announce_write(out)

        results = []
        for new_result in self._new_results:
            results.append(result := new_result())
            addresses.append(self._address_of(result))
        if self._new_scratch:
            address = self._address_of(_scratch := self._new_scratch())
            addresses.append(address + -address % _CACHE_LINE)
        if self._no_errors:
            addresses.append(ctypes.addressof(errors := self._errors_type(*self._no_errors)))
        self._launch(addresses, stream)
        if self._no_errors and errors[:] != self._no_errors:
            return None

        if call.out_position is not None:
            results.insert(call.out_position, out)
        return results[0] if len(results) == 1 else tuple(results)
