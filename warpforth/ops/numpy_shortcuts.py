"""Keeps a `Shortcut` for each kind of call on NumPy's arrays."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from warpforth.dtypes import DType
from warpforth.ops.definition import PLAIN_TYPES, Op
from warpforth.ops.loaded_plan import PreparedCall
from warpforth.ops.plan import FULL_ALIGNMENT
from warpforth.ops.shortcut import MOST_SHORTCUTS, Shortcut, can_be_keyed, read_default_device
from warpforth.runtime import recording
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.views.ndarrays import address_of, is_writeable, numpy_type

# None marks a key that has been seen, with or without its options' values.
_shortcuts: BoundedTable[Shortcut | None] = BoundedTable(MOST_SHORTCUTS)


def run(
    op: Op,
    inputs: Mapping[str, Any],
    options: Mapping[str, Any],
    out: Any,
    device: DeviceName,
    otherwise: Callable[..., Any],
) -> Any:
    """Runs `op` outside the sanitizer. `otherwise` is `executor.run`, and takes each call that has no shortcut."""
    if recording.may_be_recording() or not (out is None or (type(out) is np.ndarray and is_writeable(out))):
        return otherwise(op, inputs, options, out, device)
    values, addresses = options.values(), []
    parts: list[object] = [op, device, read_default_device(), *inputs, *map(type, values)]
    for array in inputs.values() if out is None else (*inputs.values(), out):
        if type(array) is not np.ndarray:
            return otherwise(op, inputs, options, out, device)
        addresses.append(address := address_of(array))
        parts += array.shape, array.strides, array.dtype, address % FULL_ALIGNMENT
    try:
        shortcut = _shortcuts.get(key := (*parts, *values))
    except TypeError:  # an option that cannot be hashed
        return otherwise(op, inputs, options, out, device)
    if shortcut:
        try:
            result = shortcut.run(out, addresses, None)
        except MemoryError:  # which the executor explains
            result = None
        return otherwise(op, inputs, options, out, device) if result is None else result

    def keep(call: PreparedCall) -> None:
        _shortcuts.add(key, Shortcut(call, addresses, _allocator, address_of))

    if not can_be_keyed(values, PLAIN_TYPES):
        return otherwise(op, inputs, options, out, device)
    # A loop that changes a number in each call would gain nothing, so any values but the first must come twice.
    is_wanted = key in _shortcuts or tuple(parts) not in _shortcuts
    _shortcuts.add(tuple(parts) if is_wanted else key, None)
    return otherwise(op, inputs, options, out, device, keep if is_wanted else None)


def _allocator(shape: tuple[int, ...], dtype: DType | str) -> Callable[[], Any]:
    return functools.partial(np.empty, shape, numpy_type(dtype))
