"""What one group of a sort's launches works on."""

from typing import NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.strided_rows import Rows
from warpforth.ops.plan import ArrayRef, Defines
from warpforth.runtime.views.ndarrays import numpy_type

UNSIGNED_BY_SIZE = {each.size: each for each in (dtypes.U8, dtypes.U16, dtypes.U32, dtypes.U64)}


class KeyOrder(NamedTuple):
    """How the bits of elements are ordered, in the terms of keys.forth."""

    to_key: str  # Forth that turns an element's bits into its key
    greatest: int  # the bits of an element whose key none exceeds
    bits: int  # the low bits of a key, in which keys may differ


def key_order(dtype: DType) -> KeyOrder:
    width = 8 * dtype.size
    if dtype.is_float:
        infinity = int.from_bytes(np.array(np.inf, numpy_type(dtype)).tobytes(), "little")
        return KeyOrder(f"${infinity:X} {width} FLOAT-KEY", -1, width)
    if dtype == dtypes.BOOL:
        return KeyOrder("BOOL-KEY", 1, 1)
    if dtype in UNSIGNED_BY_SIZE.values():
        return order_of_bits(width)
    return KeyOrder(f"{width} SIGNED-KEY", 2 ** (width - 1) - 1, width)


def order_of_bits(bits: int) -> KeyOrder:
    """The order of integers from 0 to below `2**bits`. Any others come out in some order, and do no harm."""
    return KeyOrder("( bits -- key )", -1, max(bits, 1))


class SortProblem(NamedTuple):
    """Rows to sort. The arrays are X, and VALUES or ORDER or both, and the elements are unsigned integers."""

    rows: Rows
    order: KeyOrder

    @property
    def x(self) -> ArrayRef:
        return self.rows.arrays["X"]

    @property
    def has_positions(self) -> bool:
        return "ORDER" in self.rows.arrays

    @property
    def defines(self) -> Defines:
        """Those that all of the kernels have."""
        return {"T": str(self.x.dtype), ">KEY": self.order.to_key, "AXES": self.rows.axes}
