"""Keeps a `Shortcut` for each kind of call on tensors."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from warpforth.dtypes import DType
from warpforth.ops import executor
from warpforth.ops.definition import PLAIN_TYPES, Op
from warpforth.ops.loaded_plan import PreparedCall
from warpforth.ops.plan import FULL_ALIGNMENT
from warpforth.ops.pytorch.element_types import torch_type
from warpforth.ops.shortcut import MOST_SHORTCUTS, Shortcut, can_be_keyed, read_default_device
from warpforth.runtime import recording
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.views import layouts, streams, tensors

_PLAIN_TENSORS = frozenset({torch.Tensor, torch.nn.Parameter})
_CONSTANTS = PLAIN_TYPES | {torch.dtype}

_shortcuts: "BoundedTable[_TensorShortcut]" = BoundedTable(MOST_SHORTCUTS)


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
    parts = [op, device, read_default_device(), *inputs, *values, *map(type, values)]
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
    if shortcut and (result := shortcut.run(arrays, out, addresses)) is not None:
        return result

    def keep(call: PreparedCall) -> None:
        is_alike = all(each.device == arrays[0].device for each in arrays)
        # On a GPU, whether a call may wait depends on whether it is being captured.
        if is_alike and can_be_keyed(values, _CONSTANTS) and not (op.needs_to_wait and call.device.has_streams):
            _shortcuts.add(key, _TensorShortcut(call, arrays, addresses))

    return otherwise(op, inputs, options, out, device, keep)


class _TensorShortcut:
    """A shortcut for tensors that are all on one device, with the checks that only tensors need."""

    def __init__(self, call: PreparedCall, arrays: Sequence[Any], addresses: Sequence[int]) -> None:
        device = arrays[0].device
        self._extents = [(each.itemsize, tensors.reach(each)) for each in arrays]
        self._gpu = device.index if arrays[0].is_cuda else None
        self._read_stream = streams.torch_stream_reader(torch)
        empty = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}")

        def allocator(shape: tuple[int, ...], dtype: DType | str) -> Callable[[], Any]:
            return functools.partial(empty, shape, _contiguous_strides(shape), torch_type(dtype))

        announce_write = torch.autograd.graph.increment_version
        self._run = Shortcut(call, addresses, allocator, torch.Tensor.data_ptr, announce_write).run

    def run(self, arrays: Sequence[Any], out: Any, addresses: list[int]) -> Any:
        for tensor, (itemsize, reach) in zip(arrays, self._extents):  # noqa: B905  (a keyword takes a tenth of a µs)
            if tensor.untyped_storage().nbytes() < tensor.storage_offset() * itemsize + reach:  # it was shrunk
                return None
        if self._gpu is None:
            return self._run(out, addresses, None)
        if self._gpu != torch._C._cuda_getDevice():  # which is where new tensors are made
            return None
        return self._run(out, addresses, self._read_stream(self._gpu))


@functools.lru_cache(256)
def _contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """As PyTorch has them, which is with 1 for an extent of 0."""
    return tuple(layouts.row_major([max(extent, 1) for extent in shape], 1))
