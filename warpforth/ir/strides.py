"""What lowering, the back ends and the runtime agree on about strided arrays and dimensions that are expressions."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from warpforth.ir.types import Array, Scalar, ScalarKind


class Layout(IntEnum):
    """How a strided array's elements must lie. Each asks more than the one before."""

    ANY = 0
    UNIT_LAST_STRIDE = 1
    CONTIGUOUS = 2


class StrideUse(NamedTuple):
    """What a kernel's code needs of a strided array."""

    layout: Layout = Layout.ANY
    reason: str = ""  # the word that needs that layout, as a message says it
    row_alignment: int = 1  # in bytes: with a unit last stride, rows that are so aligned get wide accesses


def layout_params(params: Iterable[Scalar | Array], *, checks_bounds: bool) -> list[Scalar]:
    """The hidden scalars that describe the arrays, in the order in which a kernel receives them.

    A target that does not check bounds has no origins, and only the extents by which it multiplies an index.
    """
    arrays = [param for param in params if isinstance(param, Array)]
    strided = [array for array in arrays if array.is_strided]
    extents = [
        extent
        for array in arrays
        for number, extent in enumerate(array.extents)
        if isinstance(extent, Scalar) and extent.kind is ScalarKind.EXTENT
        if checks_bounds or array.has_windows or (number and not array.is_strided)
    ]
    origins = [array.origin for array in strided] if checks_bounds else []
    return [*(stride for array in strided for stride in array.strides), *dict.fromkeys(extents), *origins]
