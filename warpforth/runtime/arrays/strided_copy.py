"""Copies between strided arrays on one device, by a kernel."""

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.runtime.arrays.slicing import restrided
from warpforth.runtime.compile import loading
from warpforth.runtime.devices.base import Device
from warpforth.runtime.launch.launcher import Launcher
from warpforth.runtime.views import layouts
from warpforth.runtime.views.ndarrays import numpy_type, strides_of
from warpforth.runtime.views.view import ArrayView
from warpforth.target import LARGEST_LAUNCH

_BY_SIZE = {each.size: each for each in (dtypes.U8, dtypes.U16, dtypes.U32, dtypes.I64)}
_THREADS, _ITEMS = 256, 8


class CopyLaunch(NamedTuple):
    """One launch of the kernel. Its `piece` has the target's layout and then the source's, in bytes."""

    dtype: DType
    piece: layouts.Piece
    grid: tuple[int, int, int]
    block: tuple[int, int]


def launches(
    shape: Sequence[int], target: Sequence[int], source: Sequence[int], itemsize: int, alignment: int
) -> Iterator[CopyLaunch]:
    """The launches that copy an array that is not empty, given both strides, and an `alignment` of both addresses."""
    axes: list[layouts.Integers] = [*zip(shape, target, source, strict=True), (itemsize, 1, 1)]
    axes.sort(key=lambda axis: -abs(axis[1]))
    axes = layouts.merged(*zip(*axes, strict=True))
    # The bytes that are adjacent on both sides move in the widest parts that stay aligned.
    run = axes.pop()[0] if axes and axes[-1][1:] == (1, 1) else 1
    size = math.gcd(max(_BY_SIZE), run, alignment, *(stride for axis in axes for stride in axis[1:]))
    if run > size or not axes:
        axes.append((run // size, size, size))
    *others, last = axes
    is_transposing = any(0 < abs(axis[2]) < abs(last[2]) for axis in others)
    if others:
        second = min(others, key=lambda axis: (abs(axis[2]) or math.inf) if is_transposing else -axis[0])
        others.append(others.pop(others.index(second)))
    for piece in layouts.pieces([*others, last], limits.RANK):
        *outer, rows, columns = piece.shape
        across = min(1 << (columns - 1).bit_length(), limits.WARP if is_transposing else _THREADS)
        down = _THREADS // across
        wanted = -(-columns // across), -(-rows // (down * _ITEMS)), math.prod(outer)
        x, y, z = map(min, wanted, LARGEST_LAUNCH.grid)
        yield CopyLaunch(_BY_SIZE[size], piece, (x, y, z), (across, down))


def copy_elements(target: ArrayView, source: ArrayView, device: Device) -> None:
    """Launches the copy. The arrays have one shape and type, and neither overlaps the other or is empty."""
    itemsize, alignment = numpy_type(target.dtype).itemsize, math.gcd(target.address, source.address)
    for dtype, piece, grid, block in launches(
        target.shape, strides_of(target), strides_of(source), itemsize, alignment
    ):
        views = [
            restrided(view.replace(dtype=dtype), piece.shape, strides, offset)
            for view, strides, offset in zip((target, source), piece.strides, piece.offsets, strict=True)
        ]
        launcher_of("copy-strided", dtype).launch(views, {}, grid=grid, block=block, device=device.label)


@functools.cache
def launcher_of(name: str, dtype: DType) -> Launcher:
    """For one of the kernels in this folder."""
    path = Path(__file__).with_name(f"{name}.forth")
    return Launcher(loading.from_text(path.read_text("utf-8"), str(path), {"T": str(dtype)}), fma=True)
