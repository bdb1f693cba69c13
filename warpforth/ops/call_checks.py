"""The checks of an op's arguments that depend on addresses or values, and so are made at every call."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from warpforth import limits
from warpforth.ops.definition import require_integer
from warpforth.ops.plan import OUT, BadArgumentError, Bound, KernelCheck, size_of
from warpforth.runtime.arrays import HOST, ArrayRecord
from warpforth.runtime.devices.cpu.host_memory import bytes_at
from warpforth.runtime.views.ndarrays import numpy_type

NO_ERROR = limits.DIMENSION  # the first value of each element of a plan's `ERRORS`, which is past any position


def check_out(views: Mapping[str, ArrayRecord], may_alias: Collection[str]) -> None:
    """Refuses an `out` that is read-only, or that overlaps an input other than by being one in `may_alias`."""
    out = views[OUT]
    if out.why_unwritable:
        raise BadArgumentError(OUT, f"cannot be written: {out.why_unwritable}")
    for name, view in views.items():
        start = max(view.address, out.address)
        if name != OUT and all(start < each.address + each.length * size_of(each.dtype) for each in (view, out)):
            is_the_same = (view.address, view.length, view.dtype) == (out.address, out.length, out.dtype)
            if not (is_the_same and name in may_alias):
                raise BadArgumentError(OUT, f"overlaps `{name}`, which is still needed as the result is written")


def check_bounds(bounds: Sequence[Bound], views: Mapping[str, ArrayRecord], scalars: Mapping[str, object]) -> None:
    """Checks the integers that the host can read. The kernels assert the same, but that ends a GPU's context."""
    for name, end, reason in bounds:
        if name in scalars:
            require_integer(name, scalars[name], 0, end - 1)
        elif (view := views[name]).device == HOST and view.length:
            dtype = numpy_type(view.dtype)
            numbers = bytes_at(view.address, view.length * dtype.itemsize).view(dtype)
            for position in np.flatnonzero((numbers < 0) | (numbers >= end))[:1]:
                raise BadArgumentError(name, f"has {numbers[position]:,} at position {position:,}, but {reason}")


def raise_reported(checks: Sequence[KernelCheck], positions: Sequence[int]) -> None:
    """Raises for the first check of which a kernel has reported a wrong position."""
    for (name, rule), position in zip(checks, positions, strict=True):
        if position != NO_ERROR:
            raise BadArgumentError(name, f"is wrong at position {position:,}: {rule}")
