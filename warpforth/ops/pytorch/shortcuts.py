"""The short launch path: a call on tensors like those of an earlier call repeats its launches at the new addresses.

The first call runs through the executor, which makes every check. All that those depend on is in the key, or is one
of the few things that `_Shortcut.run` checks again. Any doubt sends a call back to the executor.
"""

import functools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from warpforth.ops import executor
from warpforth.ops.definition import PLAIN_TYPES, Op
from warpforth.ops.loaded_plan import PreparedCall
from warpforth.ops.plan import FULL_ALIGNMENT
from warpforth.ops.pytorch.element_types import torch_type
from warpforth.runtime import devices, environment, recording
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.views import layouts, streams, tensors

_PLAIN_TENSORS = frozenset({torch.Tensor, torch.nn.Parameter})
_CONSTANTS = PLAIN_TYPES | {torch.dtype}
_default_device = environment.reader(devices.VARIABLE)
_write_address = struct.Struct("=Q").pack_into

_shortcuts: "BoundedTable[_Shortcut]" = BoundedTable(executor.MOST_PLANS)


def run(
    op: Op,
    inputs: Mapping[str, Any],
    options: Mapping[str, Any],
    out: Any,
    device: DeviceName,
    otherwise: Callable[..., Any] = executor.run,
) -> Any:
    """Runs `op` outside autograd. `otherwise` is as `executor.run`, and takes each call that has no shortcut."""
    if executor.sanitized_launches() is not None or recording.may_be_recording():
        return otherwise(op, inputs, options, out, device)
    arrays = [*inputs.values()] if out is None else [*inputs.values(), out]
    values, addresses = options.values(), []
    parts = [op, device, _default_device(), *inputs, *values, *map(type, values)]
    try:
        for tensor in arrays:
            if type(tensor) not in _PLAIN_TENSORS or tensor.is_neg() or tensor.is_conj():
                break
            addresses.append(address := tensor.data_ptr())
            parts += tensor.shape, tensor.stride(), tensor.dtype, tensor.device, address % FULL_ALIGNMENT
        shortcut = _shortcuts.get(key := tuple(parts))
    except (RuntimeError, TypeError):  # a tensor that is not dense, or an option that cannot be hashed
        addresses = []
    if len(addresses) < len(arrays) or not addresses or 0 in addresses:
        return otherwise(op, inputs, options, out, device)
    if shortcut and (result := shortcut.run(arrays, addresses)) is not None:
        return result

    def keep(call: PreparedCall) -> None:
        is_alike = all(each.device == arrays[0].device for each in arrays)
        # The key cannot tell 0.0 from -0.0.
        is_keyed = all(type(each) in _CONSTANTS and (type(each) is not float or each) for each in values)
        if is_alike and is_keyed and not op.needs_to_wait:
            _shortcuts.add(key, _Shortcut(call, arrays, addresses))

    return otherwise(op, inputs, options, out, device, keep)


class _Shortcut:
    """Repeats a prepared call on tensors that are all on one device. It holds none of them."""

    def __init__(self, call: PreparedCall, arrays: Sequence[Any], addresses: Sequence[int]) -> None:
        self._call, device = call, arrays[0].device
        self._extents = [(each.itemsize, tensors.reach(each)) for each in arrays]
        self._overlaps = self._overlaps_at(addresses)
        self._gpu = device.index if arrays[0].is_cuda else None
        self._read_stream = streams.torch_stream_reader(torch)
        self._empty = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}")
        shapes = [(each.shape, torch_type(each.dtype)) for each in call.new_results]
        shapes += [] if call.scratch_size is None else [((call.scratch_size,), torch.uint8)]
        self._allocations = [(shape, _contiguous_strides(shape), dtype) for shape, dtype in shapes]

    def _overlaps_at(self, addresses: Sequence[int]) -> list[int | None]:
        """Each input's distance from `out`, which is the last array, if their spans meet."""
        out = addresses[-1]
        return [gap if (gap := addresses[each.place] - out) in each.offsets else None for each in self._call.overlaps]

    def run(self, arrays: Sequence[Any], addresses: list[int]) -> Any:
        """The result, or a tuple of several, or None if the call needs the executor after all."""
        call, stream = self._call, None
        for tensor, (itemsize, reach) in zip(arrays, self._extents, strict=False):
            if tensor.untyped_storage().nbytes() < tensor.storage_offset() * itemsize + reach:  # it was shrunk
                return None
        if call.are_values_right and not call.are_values_right(addresses):
            return None
        if self._gpu is not None:
            if self._gpu != torch._C._cuda_getDevice():  # which is where `_empty` allocates
                return None
            stream = self._read_stream(self._gpu)
        if call.out_position is not None:
            if self._overlaps_at(addresses) != self._overlaps:
                return None
            torch.autograd.graph.increment_version(arrays[-1])

        made = []
        for allocation in self._allocations:
            made.append(tensor := self._empty(*allocation))
            addresses.append(tensor.data_ptr())
        for launcher, packed, places in call.launches:
            arguments = bytearray(packed)
            for at, place, offset in places:
                _write_address(arguments, at, addresses[place] + offset)
            launcher.launch_in_order(bytes(arguments), stream)

        if call.scratch_size is not None:
            made.pop()
        if call.out_position is not None:
            made.insert(call.out_position, arrays[-1])
        return made[0] if len(made) == 1 else tuple(made)


@functools.lru_cache(256)
def _contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """As PyTorch has them, which is with 1 for an extent of 0."""
    return tuple(layouts.row_major([max(extent, 1) for extent in shape], 1))
