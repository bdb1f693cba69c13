"""Convolutions, as neural networks mean them."""

from typing import Any

from warpforth import limits
from warpforth.ops.common.sizing import MULTIPROCESSORS, ceil_div
from warpforth.ops.gemm import split_k
from warpforth.ops.operation import Operation, kernel, reshaped
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

# The filters and the pixels for each thread, from the tile that reuses most to the one that makes most blocks.
_TILES = ((8, 4), (2, 4), (2, 1))
_WARPS = 8


@untraced
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: int | tuple[int, int] = 1,
    padding: int | tuple[int, int] = 0,
    *,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """Cross-correlation, as PyTorch's `conv2d` without dilation or groups.

    `x` is `[N, C, H, W]` or `[C, H, W]`, `weight` is `[F, C, KH, KW]` and `bias` is `[F]`, all of one type. `stride`
    and `padding`, which is with zeros, are each an integer, or a pair for the height and the width. The result is
    `[N, F, (H + 2 * padding - KH) // stride + 1, ...]`. Each size of window is compiled when it is first used.
    """
    operation = Operation("conv2d", device, out)
    images = operation.input("x", x, ranks=(3, 4))
    weights = operation.input("weight", weight, [images.dtype], (4,))
    *batch, channels, height, width = images.shape
    filters, _, *window = weights.shape
    operation.require_shape("weight", weights, (filters, channels, *window), "for the channels of `x`")
    biases = reshaped(weights, 0)
    if bias is not None:
        biases = operation.input("bias", bias, [images.dtype], (1,))
        operation.require_shape("bias", biases, (filters,), "for the filters of `weight`")
    strides, pads = _pair(operation, "stride", stride, 1), _pair(operation, "padding", padding, 0)
    padded = height + 2 * pads[0], width + 2 * pads[1]
    if max(padded) > limits.DIMENSION:
        raise operation.error("padding", f"makes an image of {padded}, but the most is {limits.DIMENSION:,} each way")
    if not all(1 <= taps <= extent for taps, extent in zip(window, padded, strict=True)):
        raise operation.error("weight", f"has a window of {tuple(window)}, but needs one from (1, 1) to {padded}")
    extents = [(extent - taps) // step + 1 for extent, taps, step in zip(padded, window, strides, strict=True)]
    result = operation.output((*batch, filters, *extents), images.dtype)
    if result.length:
        count = batch[0] if batch else 1
        down, across = _tile(filters, result.length // filters)
        split = split_k.split(operation, result, filters, weights.length // filters)
        types = {"T": str(images.dtype), "RESULT": str(split.parts.dtype)}
        operation.launch(
            kernel("conv2d", **types, SEGMENT=split.segment, KH=window[0], KW=window[1], DOWN=down, ACROSS=across),
            {
                "X": reshaped(images, count, channels, height, width),
                "WEIGHT": reshaped(weights, filters, weights.length // filters),
                "BIAS": biases,
                "Y": reshaped(split.parts, split.splits, count, filters, *extents),
                "STRIDE-Y": strides[0],
                "STRIDE-X": strides[1],
                "PAD-Y": pads[0],
                "PAD-X": pads[1],
            },
        )
        if split.segment:
            operation.launch(kernel("sum-parts", **split.merge_defines), split.merge_args)
    return operation.result


def _pair(operation: Operation, name: str, value: object, least: int) -> list[int]:
    pair = value if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) != 2:
        raise operation.refusal(name, "an integer or a pair of them", value)
    return [operation.integer(name, each, least) for each in pair]


def _tile(filters: int, pixels: int) -> tuple[int, int]:
    """The largest that is more than half full of filters, and still gives each multiprocessor a block."""
    for down, across in _TILES:
        blocks = ceil_div(filters, down * _WARPS) * ceil_div(pixels, across * limits.WARP)
        if (2 * filters > down * _WARPS or down == _TILES[-1][0]) and blocks >= MULTIPROCESSORS:
            return down, across
    return _TILES[-1]
