"""Plans a convolution of halves for a GPU's tensor cores: packs the images and the filters, and multiplies those."""

import itertools
import math
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.ir.block_tiles import PANEL_ALIGNMENT
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div
from warpforth.ops.convolution.problem import Axis, Convolution
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.product import add_product
from warpforth.ops.gemm.split_k import accurate_segment
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder
from warpforth.target import Feature, Target

_HEIGHT = 128  # the pixels of a tile
_NARROW, _WIDE = 64, 128  # its filters
_SHALLOW, _DEEP = 32, 64  # the channels in a slice
_MOST_STAGES = 8
_RUN = 16  # the elements that a thread packs
_PACKING = 4  # the time to pack an element, in that of fetching one into a panel
_MOST_SCRATCH = 8  # times the elements of the images, the filters and the result
_LARGE_RESULT, _LARGE_IMAGE = 2**22, 128
_ALIGNED_ROW = 8  # halves


class PackedAxis(NamedTuple):
    """How an axis of the images is packed. Its window is either folded into the channels or left to the product."""

    fold: int  # the places in the window that are packed as channels
    window: int  # the places that are left
    phases: int
    extent: int  # of each phase

    @classmethod
    def folded(cls, axis: Axis) -> "PackedAxis":
        return cls(fold=axis.window, window=1, phases=1, extent=axis.outputs)

    @classmethod
    def in_phases(cls, axis: Axis, extent: int) -> "PackedAxis":
        reach = axis.outputs + (axis.window - 1) // axis.stride
        if axis.stride == 1:  # the padding before the next row, or the next image, serves as that after this one
            reach = min(reach, max(axis.outputs, axis.padding + extent, reach - axis.padding))
        return cls(fold=1, window=axis.window, phases=min(axis.stride, axis.window), extent=reach)


class Packing(NamedTuple):
    down: PackedAxis
    across: PackedAxis
    images: tuple[int, int, int]  # the shapes of the packed arrays
    filters: tuple[int, int, int]

    @property
    def elements(self) -> int:
        return math.prod(self.images) + math.prod(self.filters)

    @property
    def tile(self) -> tuple[int, int]:
        """Its width and its depth."""
        _, filters, inner = self.filters
        if inner <= _SHALLOW:
            return _NARROW, _SHALLOW
        return _WIDE if ceil_div(filters, _NARROW) % 2 == 0 or filters > 2 * _WIDE else _NARROW, _DEEP

    @property
    def tiles(self) -> int:
        return ceil_div(self.images[1], _HEIGHT) * ceil_div(self.filters[1], self.tile[0])

    def cost(self, target: Target) -> int:
        (places, _, inner), (width, depth) = self.filters, self.tile
        fetched = places * ceil_div(inner, depth) * depth * (_HEIGHT + width)
        return max(self.tiles, blocks_per_wave(target)) * fetched + _PACKING * self.elements


def is_a_large_product(target: Target, conv: Convolution) -> bool:
    """Whether each image is a matrix that the filters multiply, and which the copy engine can fetch as it lies."""
    area = conv.down.outputs * conv.across.outputs
    return (
        _suits(target, conv)
        and all((axis.window, axis.stride, axis.padding) == (1, 1, 0) for axis in (conv.down, conv.across))
        and all(array.strides is None for array in (conv.x, conv.weight, conv.y))
        and area % _ALIGNED_ROW == conv.taps % _ALIGNED_ROW == 0
        and _LARGE_IMAGE <= area <= limits.DIMENSION
        and conv.y.length >= _LARGE_RESULT
    )


def add_as_product(plan: PlanBuilder, target: Target, conv: Convolution) -> None:
    x, y = (each.reshaped(*each.shape[:2], math.prod(each.shape[2:])).transposed() for each in (conv.x, conv.y))
    weight = conv.weight.reshaped(conv.filters, conv.taps).transposed()
    add_product(plan, target, x, weight, y, Finishing(bias=conv.bias))


def choose_packing(target: Target, conv: Convolution) -> Packing | None:
    """The quickest way to pack a convolution, or None if it is not one for the tensor cores."""
    if not _suits(target, conv):
        return None
    ways = [
        (PackedAxis.in_phases(axis, extent), PackedAxis.folded(axis))
        for axis, extent in zip((conv.down, conv.across), conv.x.shape[2:], strict=True)
    ]
    most = _MOST_SCRATCH * (conv.x.length + conv.weight.length + conv.y.length)
    packings = (_packing(conv, *axes) for axes in itertools.product(*ways))
    fitting = (each for each in packings if each.elements <= most and each.images[1] <= limits.DIMENSION - _HEIGHT)
    return min(fitting, key=lambda each: each.cost(target), default=None)


def _suits(target: Target, conv: Convolution) -> bool:
    has_whole_sums = conv.taps > 0 and not accurate_segment(conv.y.dtype, conv.filters, conv.pixels, conv.taps)
    return Feature.TENSOR_CORES in target.features and conv.x.dtype in dtypes.HALVES and has_whole_sums


def _packing(conv: Convolution, down: PackedAxis, across: PackedAxis) -> Packing:
    images, channels = conv.x.shape[:2]
    inner = ceil_div(down.fold * across.fold * channels, _RUN) * _RUN
    return Packing(
        down=down,
        across=across,
        images=(down.phases * across.phases, images * down.extent * across.extent, inner),
        filters=(down.window * across.window, conv.filters, inner),
    )


def add_convolution(plan: PlanBuilder, target: Target, conv: Convolution, packing: Packing) -> None:
    down, across = packing.down, packing.across
    x = _packed(plan, conv.x, packing.images, down, across, conv.steps)
    # A filter is packed as an image of one pixel, with a phase for each place that is left in the window.
    rows, columns = (axis._replace(phases=axis.window, extent=1) for axis in (down, across))
    weight = _packed(plan, conv.weight, packing.filters, rows, columns, dict.fromkeys(conv.steps, 0))
    width, depth = packing.tile
    stage_bytes = (_HEIGHT + width) * depth * conv.x.itemsize
    defines: Defines = {
        "T": str(conv.x.dtype),
        "BIAS?": conv.bias is not None,
        "HEIGHT": _HEIGHT,
        "WIDTH": width,
        "DEPTH": depth,
        "STAGES": min((target.limits.shared_bytes - 2 * PANEL_ALIGNMENT) // stage_bytes, _MOST_STAGES),
        "OVERLAPS": Feature.WARPGROUPS in target.features,
    }
    arguments: dict[str, Argument] = {
        "X": x,
        "WEIGHT": weight,
        "Y": conv.y.transposed(0, 2, 3, 1),
        **conv.biases,
        "PLANE-HEIGHT": down.extent,
        "PLANE-WIDTH": across.extent,
        "KH": down.window,
        "KW": across.window,
        "PHASES-Y": down.phases,
        "PHASES-X": across.phases,
        "BLOCKS": min(packing.tiles, blocks_per_wave(target)),
    }
    plan.launch("convolution/conv2d-tiles", defines, arguments)


def _packed(
    plan: PlanBuilder,
    array: ArrayRef,
    shape: tuple[int, ...],
    down: PackedAxis,
    across: PackedAxis,
    steps: dict[str, int],
) -> ArrayRef:
    packed = plan.scratch(shape, array.dtype)
    planes = {"PLANE-HEIGHT": down.extent, "PLANE-WIDTH": across.extent, "PHASES-X": across.phases}
    arguments: dict[str, Argument] = {"X": array, "PACKED": packed, "FOLD-Y": down.fold, "FOLD-X": across.fold}
    plan.launch("convolution/pack-channels", {"T": str(array.dtype)}, {**arguments, **planes, **steps})
    return packed
