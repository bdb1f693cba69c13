"""Copies between strided arrays on one device, by a kernel."""

import functools
import math
from collections.abc import Sequence

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.runtime.arrays.slicing import restrided
from warpforth.runtime.compile import loading
from warpforth.runtime.devices.base import Device
from warpforth.runtime.launch.launcher import Launcher
from warpforth.runtime.views import layouts
from warpforth.runtime.views.ndarrays import numpy_type, strides_of
from warpforth.runtime.views.view import ArrayView

_BY_SIZE = {each.size: each for each in (dtypes.U8, dtypes.U16, dtypes.U32, dtypes.I64)}
_THREADS, _MOST_BLOCKS = 256, 65_536


def copy_elements(target: ArrayView, source: ArrayView, device: Device) -> None:
    """Launches the copy. The arrays have one shape and type, and neither overlaps the other or is empty."""
    itemsize, strides = numpy_type(target.dtype).itemsize, (strides_of(target), strides_of(source))
    # An element that is wide or misaligned moves in several parts, along one more axis.
    size = math.gcd(max(_BY_SIZE), itemsize, target.address, source.address, *strides[0], *strides[1])
    axes: list[layouts.Integers] = [*zip(target.shape, *strides, strict=True), (itemsize // size, size, size)]
    axes.sort(key=lambda axis: -abs(axis[1]))  # so that neighbouring threads store to neighbouring elements
    axes = layouts.merged(*zip(*axes, strict=True)) or [(1, size, size)]
    _launch(axes, target.replace(dtype=_BY_SIZE[size]), source.replace(dtype=_BY_SIZE[size]), device)


def _launch(axes: Sequence[layouts.Integers], target: ArrayView, source: ArrayView, device: Device) -> None:
    """Divides a copy that has more axes, or a longer one, than a param can."""
    shape, *strides = zip(*axes, strict=True)
    if len(axes) <= limits.RANK and max(shape) <= limits.DIMENSION:
        views = [restrided(view, shape, steps) for view, steps in zip((target, source), strides, strict=True)]
        _launcher(len(axes), target.dtype).launch(views, {}, device=device.label)
        return
    at = shape.index(max(shape) if max(shape) > limits.DIMENSION else min(shape))
    extent, *steps = axes[at]
    for start, stop in (0, extent // 2), (extent // 2, extent):
        half = [(stop - start, *steps)] if stop - start > 1 else []
        pairs = zip((target, source), steps, strict=True)
        moved_target, moved_source = (view.replace(address=view.address + start * step) for view, step in pairs)
        _launch([*axes[:at], *half, *axes[at + 1 :]], moved_target, moved_source, device)


@functools.cache
def _launcher(rank: int, dtype: DType) -> Launcher:
    names = [f"D{axis}" for axis in range(rank)]
    count, indices = " ".join([*names, *"*" * (rank - 1)]), " ".join(f"i{axis}" for axis in range(rank))
    split = "".join(f" {names[axis]} /MOD SWAP {{ i{axis} }}" for axis in reversed(range(1, rank)))
    header = [
        "kernel copy-strided",
        *(f"param {array} {dtype}[{','.join(names)}] strided" for array in ("TARGET", "SOURCE")),
        *(f"param {name} i64" for name in names),
        f"grid {count} {_THREADS} CEIL/ {_MOST_BLOCKS} MIN",
        f"block {_THREADS} fixed",
    ]
    step = f"I{split} {{ i0 }}  {indices} SOURCE[]@ {indices} TARGET[]!"
    text = "".join(f"\\! {line}\n" for line in header) + f"{count} GLOBAL-ID +DO  {step}  BDIM-X GDIM-X * +LOOP\n"
    return Launcher(loading.from_text(text, "<copy>", {}), fma=True)
