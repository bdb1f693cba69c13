"""Compares a kernel's results with reference values: integers exactly, and floats to a tolerance."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.harness.elements import Data, chunks
from warpforth.ir.types import Precision

# Loose enough for fused and reordered sums, and for each device's exponential. The first number is relative to the
# expected value. The second, the floor, is relative to the array's largest expected value, and so applies to a 0 too.
_TOLERANCES = {dtypes.F64: (1e-9, 1e-12), dtypes.F32: (1e-4, 1e-6), dtypes.F16: (2e-3, 1e-4), dtypes.BF16: (2e-2, 1e-3)}
# An expected 8-bit float must be met exactly, as one step is a large error. Two kernels' results may differ by a step.
_ONE_STEP = {dtypes.F8E4M3: (0.13, 1e-3), dtypes.F8E5M2: (0.26, 1e-3)}
_COMPUTED_FLOOR_FACTOR = 10  # times the floor of the kernel's precision


class HasPrecision(Protocol):
    """A kernel's header, or its signature."""

    @property
    def precision(self) -> Precision: ...


def matches(
    header: HasPrecision, dtype: DType, actual: Data, expected: Data, *, is_computed: bool = False, slack: float = 0.0
) -> Data:
    """A flat mask of the elements of `actual` that match `expected`.

    `is_computed` says that `expected` came from a kernel too, and so has rounding errors of its own. `slack` is
    a further difference that floats are allowed.
    """
    if not dtype.is_float or not actual.size:
        return np.equal(actual, expected).ravel()
    own = (_TOLERANCES | _ONE_STEP if is_computed else _TOLERANCES).get(dtype)
    relative, floor = (0.0, 0.0) if own is None else max(own, _TOLERANCES[header.precision.dtype])
    if is_computed:
        floor = max(floor, _COMPUTED_FLOOR_FACTOR * _TOLERANCES[header.precision.dtype][1])

    def doubles(array: Data) -> Iterator[Data]:
        return (chunk.astype(np.float64) for chunk in chunks(array))

    with np.errstate(all="ignore"):
        scale = max(np.abs(chunk[np.isfinite(chunk)]).max(initial=0.0) for chunk in doubles(expected)) or 1.0
        pairs = zip(doubles(actual), doubles(expected), strict=True)
        return np.concatenate([np.isclose(*pair, relative, floor * scale + slack, equal_nan=True) for pair in pairs])
