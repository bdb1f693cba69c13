"""The two-dimensional convolution of neural networks, with a kernel for each kind of target and shape."""

from typing import Any

from warpforth import limits
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.ops.convolution import scalar, tensor_cores, vectors
from warpforth.ops.convolution.problem import Axis, Convolution
from warpforth.ops.definition import Check, Op, Operands, Option, Options, require_integer
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, BadArgumentError, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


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
    `[N, F, (H + 2 * padding - KH) // stride + 1, ...]`.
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
    bias = None
    if "bias" in operands:
        bias = plan.strided_input("bias", [x.dtype], (1,))
        require_shape(bias, (filters,), "for the filters of `weight`")
    strides, pads = options["stride"], options["padding"]
    padded = height + 2 * pads[0], width + 2 * pads[1]
    if max(padded) > limits.DIMENSION:
        raise BadArgumentError("padding", f"makes an image of {padded}, but the most is {limits.DIMENSION:,} each way")
    if not all(1 <= taps <= extent for taps, extent in zip(window, padded, strict=True)):
        raise BadArgumentError("weight", f"has a window of {tuple(window)}, but needs one from (1, 1) to {padded}")
    extents = [(extent - taps) // step + 1 for extent, taps, step in zip(padded, window, strides, strict=True)]
    y = plan.strided_output((*batch, filters, *extents), x.dtype)
    if y.length:
        images = batch[0] if batch else 1
        down, across = (Axis(*each) for each in zip(window, strides, pads, extents, strict=True))
        x, y = x.reshaped(images, *x.shape[-3:]), y.reshaped(images, *y.shape[-3:])
        conv = Convolution(x, weight, bias, y, down, across)
        _add_convolution(plan, target, conv)
    return plan.finish()


def _add_convolution(plan: PlanBuilder, target: Target, conv: Convolution) -> None:
    if has_vector_warps(target):
        vectors.add_convolution(plan, target, conv)
    elif scalar.suits_dots(conv := conv.cropped()):
        scalar.add_dots(plan, target, conv)
    elif tensor_cores.is_a_large_product(target, conv):
        tensor_cores.add_as_product(plan, target, conv)
    elif packing := tensor_cores.choose_packing(target, conv):
        tensor_cores.add_convolution(plan, target, conv, packing)
    else:
        scalar.add_tiles(plan, target, conv)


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
