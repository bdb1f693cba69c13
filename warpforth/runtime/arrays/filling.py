"""Gives every element of an array the same value."""

import ctypes
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.runtime import recording
from warpforth.runtime.arrays.slicing import restrided
from warpforth.runtime.devices.base import Device
from warpforth.runtime.views import layouts
from warpforth.runtime.views.layouts import Integers
from warpforth.runtime.views.ndarrays import byte_size, elements_at, numpy_type, strides_of
from warpforth.runtime.views.view import HOST, ArrayView
from warpforth.target import LARGEST_LAUNCH

_THREADS, _ITEMS, _WORDS = 256, 8, 8  # as the kernel has them

Runs = Sequence[tuple[int, bytes]]  # the parts of an element: each one's offset and bytes


class FillLaunch(NamedTuple):
    """One launch of the kernel. Its `piece` counts bytes."""

    dtype: DType
    piece: layouts.Piece
    words: dict[str, int]
    grid: tuple[int, int, int]
    block: tuple[int, int]


def fill(view: ArrayView, runs: Runs, device: Device) -> None:
    """A recording gets launches even on the CPU, since it can join those to its others."""
    if not view.length:
        return
    if view.device == HOST and not recording.is_recording():
        _fill_on_host(view, runs)
        return
    from warpforth.runtime.arrays.strided_copy import launcher_of  # which loads all that a launch needs

    misalignment = view.address % dtypes.CELL_BYTES
    for dtype, piece, words, grid, block in launches(view.shape, strides_of(view), misalignment, (*runs,)):
        part = restrided(view.replace(dtype=dtype, is_raw=False), piece.shape, piece.strides[0], piece.offsets[0])
        launcher_of("fill-strided", dtype).launch([part], words, grid=grid, block=block, device=device.label)


def _fill_on_host(view: ArrayView, runs: Runs) -> None:
    if view.announce_write:
        view.announce_write()
    for offset, data in runs:
        if view.is_contiguous and data == data[:1] * numpy_type(view.dtype).itemsize:
            ctypes.memset(view.address, data[0], byte_size(view))
        else:
            target = elements_at(view.address + offset, view.shape, strides_of(view), len(data))
            np.copyto(target, np.frombuffer(data, target.dtype).reshape(()))


@functools.lru_cache(64)
def launches(shape: Integers, strides: Integers, misalignment: int, runs: Runs) -> Sequence[FillLaunch]:
    """The launches that fill an array that is not empty, whose address is `misalignment` past a multiple of 8."""
    # The order does not matter, so each axis goes upwards from the lowest element.
    lowest = layouts.reach(shape, strides).start
    axes = sorted(zip(shape, map(abs, strides), strict=True), key=lambda axis: -axis[1])
    return [each for offset, data in runs for each in _for_run(axes, misalignment, lowest + offset, data)]


def _for_run(axes: Sequence[Integers], misalignment: int, offset: int, data: bytes) -> Iterator[FillLaunch]:
    outer = layouts.merged(*zip(*axes, (len(data), 1), strict=True))
    adjacent = outer.pop()[0] if outer and outer[-1][1] == 1 else 1  # bytes
    size = math.gcd(dtypes.CELL_BYTES, adjacent, misalignment + offset, *(stride for _, stride in outer))
    span = _WORDS * size
    if adjacent > span and span % (data * 2).find(data, 1):  # eight words do not repeat: it takes an element in parts
        outer = layouts.merged(*zip(*axes, (1, 0), strict=True))
        size = math.gcd(size, len(data), *(stride for _, stride in outer))
        for start in range(0, len(data), _WORDS * size):
            part = data[start : start + _WORDS * size]
            yield from _for_rows(outer, len(part), size, offset + start, part)
    else:
        yield from _for_rows(outer, adjacent, size, offset, data)


def _for_rows(outer: Sequence[Integers], adjacent: int, size: int, offset: int, data: bytes) -> Iterator[FillLaunch]:
    """The launches for rows of `adjacent` bytes, along which `data` repeats. They store words of `size` bytes."""
    axes = [*outer, (adjacent // size, size)] if adjacent > size or not outer else outer
    repeats = np.resize(np.resize(np.frombuffer(data, np.uint8), min(adjacent, _WORDS * size)).view(f"i{size}"), _WORDS)
    words = {f"W{number}": int(word) for number, word in enumerate(repeats)}
    for piece in layouts.pieces(axes, limits.RANK, (offset,)):
        *others, rows, columns = piece.shape
        # The CPU compiles for each shape of block, so there are few.
        across = _WORDS if columns <= _WORDS else limits.WARP if columns <= _THREADS else _THREADS
        down = _THREADS // across
        wanted = -(-columns // (across * _ITEMS)), -(-rows // down), math.prod(others)
        x, y, z = map(min, wanted, LARGEST_LAUNCH.grid)
        yield FillLaunch(dtypes.ELEMENTS[f"i{8 * size}"], piece, words, (x, y, z), (across, down))
