"""Works out the strides that a kernel gets for a `strided` param, and checks that its code can follow them."""

import math
from typing import NamedTuple

from warpforth import limits
from warpforth.ir.strides import Layout
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.interface import ArrayUse
from warpforth.runtime.launch.refusals import copy_back, refusal
from warpforth.runtime.views import layouts, ndarrays, overlap
from warpforth.runtime.views.view import ArrayView


class StridedLayout(NamedTuple):
    """How the elements of a `strided` param lie. Everything counts elements."""

    shape: tuple[int, ...]  # with the param's own dimensions
    strides: tuple[int, ...]
    has_unit_stride: bool  # along its last axis, with rows that are aligned for the kernel's wide accesses

    @property
    def reach(self) -> range:
        return layouts.reach(self.shape, self.strides)

    def hidden_scalars(self, param: Array) -> dict[str, int]:
        values = dict(zip(param.strides, self.strides, strict=True)) | {param.origin: -self.reach.start}
        if param.shape == (None,) and isinstance(length := param.extents[0], Scalar):
            values[length] = self.shape[0]
        return {scalar.name: value for scalar, value in values.items()}


def layout_of(param: Array, use: ArrayUse, view: ArrayView, shape: tuple[int, ...]) -> StridedLayout:
    """The layout of an array that has the param's type, and elements enough for its `shape`."""
    assert use.strides
    size, copy = param.dtype.size, f"pass a contiguous copy{copy_back(use.is_written)}"
    if max(shape) > limits.DIMENSION:
        raise refusal(param, f"the array has {view.length:,} elements, and a strided dimension has at most 2^31-1")
    in_bytes = _strides_in_bytes(view, shape)
    if in_bytes is None:
        found = f"the array has the shape {view.shape} and the strides {view.strides}, in bytes"
        which = "its leading axes" if param.merges_leading and len(shape) > 1 else "its axes"
        raise refusal(param, f"{found}, so {which} cannot be merged into one stride: {copy}")
    if any(stride % size for stride in in_bytes):
        raise refusal(param, f"the array's strides, {view.strides}, are not multiples of {size} bytes: {copy}")
    strides = (
        *(stride // size for stride in in_bytes[:-1]),
        1 if shape[-1] <= 1 or 0 in shape else in_bytes[-1] // size,
    )
    if use.is_written and overlap.has_shared_elements(shape, strides):
        found = f"the array's elements overlap (its shape is {view.shape} and its strides are {view.strides}, in bytes)"
        raise refusal(param, f"{found}, and the kernel writes to it: {copy}")
    layout, reason, alignment = use.strides
    is_aligned = 0 in shape or not math.gcd(view.address, *in_bytes[:-1]) % alignment
    if layout is Layout.CONTIGUOUS and not view.is_contiguous:
        advice = f"index it with `{param.name}[]`, and move along one row with `[]+`, or {copy}"
        raise refusal(param, f"the array is not contiguous, and {reason} cannot follow its strides: {advice}")
    if layout is Layout.UNIT_LAST_STRIDE and strides[-1] != 1:
        raise refusal(param, f"the array's last stride is {strides[-1]:,} elements, and {reason} needs 1: {copy}")
    if layout is Layout.UNIT_LAST_STRIDE and not is_aligned:
        raise refusal(param, f"the array's rows do not all start at multiples of {alignment} bytes, as {reason} needs")
    return StridedLayout(shape, strides, strides[-1] == 1 and is_aligned)


def _strides_in_bytes(view: ArrayView, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    strides, length = ndarrays.strides_of(view), math.prod(shape)
    if length == view.length:
        return layouts.reshaped(view.shape, strides, shape)
    flat = layouts.reshaped(view.shape, strides, (view.length,))  # the array is longer than the header's numbers
    return flat and layouts.reshaped((length,), flat, shape)
