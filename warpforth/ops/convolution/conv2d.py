"""The two-dimensional convolution of neural networks, as an implicit matrix product."""

from typing import Any

from warpforth import limits
from warpforth.ops.common.sizing import (
    blocks_per_wave,
    ceil_div,
)
from warpforth.ops.definition import Check, Op, Operands, Option, Options, require_integer
from warpforth.ops.executor import execute
from warpforth.ops.gemm.split_k import split_k
from warpforth.ops.plan import (
    FLOATS_AND_F64,
    BadArgumentError,
    Defines,
    OpPlan,
    PlanBuilder,
    arithmetic_type,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

# The filters and the pixels for each thread, from the tile that reuses most to the one that makes most blocks.
_TILES = ((8, 4), (2, 4), (2, 1))
_WARPS = 8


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
    arrays = {"x": x, "weight": weight} if bias is None else {"x": x, "weight": weight, "bias": bias}
    return execute(CONV2D, arrays, {"stride": stride, "padding": padding}, out, device)


def plan_conv2d(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.strided_input("x", FLOATS_AND_F64, (3, 4))
    weight = plan.strided_input("weight", [x.dtype], (4,))
    *batch, channels, height, width = x.shape
    filters, _, *window = weight.shape
    require_shape(weight, (filters, channels, *window), "for the channels of `x`")
    biases = {}
    if "bias" in operands:
        biases["BIAS"] = plan.strided_input("bias", [x.dtype], (1,))
        require_shape(biases["BIAS"], (filters,), "for the filters of `weight`")
    strides, pads = options["stride"], options["padding"]
    padded = height + 2 * pads[0], width + 2 * pads[1]
    if max(padded) > limits.DIMENSION:
        raise BadArgumentError("padding", f"makes an image of {padded}, but the most is {limits.DIMENSION:,} each way")
    if not all(1 <= taps <= extent for taps, extent in zip(window, padded, strict=True)):
        raise BadArgumentError("weight", f"has a window of {tuple(window)}, but needs one from (1, 1) to {padded}")
    extents = [(extent - taps) // step + 1 for extent, taps, step in zip(padded, window, strides, strict=True)]
    y = plan.strided_output((*batch, filters, *extents), x.dtype)
    if y.length:
        images, taps = batch[0] if batch else 1, weight.length // filters
        down, across = _tile(filters, y.length // filters, blocks_per_wave(target))
        split = split_k(plan, y, filters, taps)
        types = {"T": str(x.dtype), "WIDE": str(arithmetic_type(x.dtype)), "RESULT": str(split.parts.dtype)}
        variant: Defines = {**types, "BIAS?": bool(biases)}
        plan.launch(
            "convolution/conv2d-scalar",
            {**variant, "SEGMENT": split.segment, "KH": window[0], "KW": window[1], "DOWN": down, "ACROSS": across},
            {
                "X": x.reshaped(images, channels, height, width),
                "WEIGHT": weight,
                **biases,
                "TAPS": taps,
                "Y": split.parts.reshaped(split.splits, images, filters, *extents),
                "STRIDE-Y": strides[0],
                "STRIDE-X": strides[1],
                "PAD-Y": pads[0],
                "PAD-X": pads[1],
            },
        )
        if split.segment:
            split.add_parts(plan)
    return plan.finish()


def _tile(filters: int, pixels: int, fewest_blocks: int) -> tuple[int, int]:
    """The largest tile that is more than half full of filters, and still makes enough blocks."""
    for down, across in _TILES:
        blocks = ceil_div(filters, down * _WARPS) * ceil_div(pixels, across * limits.WARP)
        if (2 * filters > down * _WARPS or down == _TILES[-1][0]) and blocks >= fewest_blocks:
            return down, across
    return _TILES[-1]


def _integer_pair(least: int) -> Check:
    """The check for a pair of integers, or for one that stands for both."""

    def check(name: str, value: object) -> tuple[int, int]:
        pair = value if isinstance(value, (tuple, list)) else (value, value)
        if len(pair) != 2:
            raise BadArgumentError.expecting(name, "an integer or a pair of them", value)
        return require_integer(name, pair[0], least), require_integer(name, pair[1], least)

    return check


CONV2D = Op(
    "conv2d",
    plan_conv2d,
    ("x", "weight", "bias"),
    {"stride": Option(_integer_pair(1)), "padding": Option(_integer_pair(0))},
)
