"""Plans a convolution for a processor whose warps are vectors."""

from warpforth import limits
from warpforth.ops.common.sizing import ceil_div, vector_lanes
from warpforth.ops.convolution.problem import Axis, Convolution
from warpforth.ops.gemm import strips
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.flat_arrays import memory_of, origin_of
from warpforth.ops.gemm.matrices import Matrices
from warpforth.ops.gemm.split_k import split_k
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type
from warpforth.target import Target

# The filters whose sums for three vectors fill three quarters of the registers. AVX-512 has twice as many.
_FILTERS_IN_REGISTERS, _FILTERS_IN_WIDE_REGISTERS, _WIDE_VECTOR = 4, 8, 64
_TILE_BYTES = 384  # of pixels, for each filter
_MOST_FILTERS, _FEWEST_FILTERS, _ENOUGH_BLOCKS = 256, 64, 32
_FEW_PIXELS = 6
_RUN_STEPS = (1, 2, 3)
_SHORTEST_RUN = 3  # of pixels, that is always quicker to load than to gather
_TAPS_WORTH_ANY_RUN = 4  # without AVX-512, where a gather is a loop
_FEW_CHANNELS, _MANY_PIXELS = 32, 256  # of an image, for which placing the windows would be most of the work
_WIDEST_WINDOW = 16  # whose rows and columns have a bit each
# In the time of one product: gathering a weight, and copying an input.
_GATHERING, _COPYING = 96, 12


def add_convolution(plan: PlanBuilder, target: Target, conv: Convolution) -> None:
    conv = _cropped_if_quicker(conv)._replace(x=plan.with_unit_stride(conv.x))
    if matrices := _as_thin_product(conv):
        whole = split_k(plan, matrices.c, conv.filters, conv.taps)
        strips.launch(plan, target, matrices, Finishing(bias=conv.bias), whole, bias_by_row=True)
        return
    size = arithmetic_type(conv.x.dtype).size
    down = _FILTERS_IN_WIDE_REGISTERS if target.vector_bytes >= _WIDE_VECTOR else _FILTERS_IN_REGISTERS
    split = split_k(plan, conv.y, conv.filters, conv.taps)
    y = split.parts.reshaped(split.splits, *conv.y.shape)
    flat = *y.shape[:-2], 1, conv.down.outputs * conv.across.outputs
    tiles = ceil_div(conv.pixels, _TILE_BYTES // size) * split.splits
    defines: Defines = {
        "LANES": vector_lanes(target, size),
        "DOWN": down,
        "TILE-FILTERS": _MOST_FILTERS,
        "TILE-PIXELS": _TILE_BYTES // size,
        "FEW-PIXELS": _FEW_PIXELS,
        "BY-DOTS": conv.pixels <= _FEW_PIXELS,
    }
    arguments: dict[str, Argument] = {
        **_images(conv),
        "RUN-STEP": _run_step(target, conv),
        "WEIGHT": _weights(plan, conv),
        "Y": y.reshaped(*flat) if y.can_be_reshaped(*flat) and flat[-1] <= limits.DIMENSION else y,
        "KH": conv.down.window,
        "KW": conv.across.window,
        "OUT-HEIGHT": conv.down.outputs,
        "OUT-WIDTH": conv.across.outputs,
        "BLOCK-FILTERS": _block_filters(conv.filters, tiles, down),
    }
    conv.launch(plan, "convolution/conv2d-vectors", split, defines, arguments)


def _as_thin_product(conv: Convolution) -> Matrices | None:
    """The product of the weights with each image, if the window is one pixel and has few channels."""
    (images, channels, height, width), x, y = conv.x.shape, conv.x, conv.y
    if conv.down != Axis(1, 1, 0, height) or conv.across != Axis(1, 1, 0, width):
        return None
    if not 0 < channels <= _FEW_CHANNELS or not _MANY_PIXELS <= height * width <= limits.DIMENSION:
        return None
    x_shape, y_shape = ((1, 1, images, rows, height * width) for rows in (channels, conv.filters))
    if not x.can_be_reshaped(*x_shape) or not y.can_be_reshaped(*y_shape):
        return None
    weights = conv.weight.reshaped(conv.filters, channels).broadcast_to((1, 1, images, conv.filters, channels))
    return Matrices(weights, x.reshaped(*x_shape), y.reshaped(*y_shape))


def _cropped_if_quicker(conv: Convolution) -> Convolution:
    """Cropping the window saves products, but the weights that are left must be gathered."""
    cropped = conv.cropped()
    saved = (conv.taps - cropped.taps) * conv.pixels * (conv.filters + _COPYING)
    return cropped if saved > _GATHERING * cropped.weight.length else conv


def _weights(plan: PlanBuilder, conv: Convolution) -> ArrayRef:
    """A row for each filter, in the type of the arithmetic, since the kernel reads each weight singly, many times."""
    weight, wide = conv.weight, arithmetic_type(conv.weight.dtype)
    if not weight.length or (weight.dtype == wide and weight.strides is None):
        return weight.reshaped(conv.filters, conv.taps, dtype=wide)
    rows = plan.scratch((conv.filters, conv.taps), wide)
    types = {"T": str(weight.dtype), "WIDE": str(wide)}
    plan.launch("convolution/filter-rows", types, {"WEIGHT": weight, "ROWS": rows})
    return rows


def _images(conv: Convolution) -> dict[str, Argument]:
    """The memory from the lowest element of `x` to the highest, and how the images lie in it."""
    x = conv.x
    steps = dict(zip(("IMAGE-STEP", "CHANNEL-STEP", "ROW-STEP", "COLUMN-STEP"), x.steps, strict=True))
    return {
        "X": memory_of(x),
        "ORIGIN": origin_of(x),
        **steps,
        "HEIGHT": x.shape[2],
        "WIDTH": x.shape[3],
        "READABLE": x.length if _is_readable(conv) else 0,
    }


def _is_readable(conv: Convolution) -> bool:
    """Whether vectors may load runs of pixels, and with them whatever lies between."""
    return conv.x.strides is None and max(conv.down.window, conv.across.window) <= _WIDEST_WINDOW


def _block_filters(filters: int, tiles: int, down: int) -> int:
    """Each block copies its pixels' inputs for itself, so filters are divided only to fit, or to occupy the threads."""
    shares = max(ceil_div(filters, _MOST_FILTERS), min(ceil_div(_ENOUGH_BLOCKS, tiles), filters // _FEWEST_FILTERS))
    return ceil_div(filters, shares * down) * down


def _run_step(target: Target, conv: Convolution) -> int:
    """The distance between the windows of most neighbouring pixels, if vectors can load them so, and otherwise 0."""
    image_step, _, row_step, column_step = conv.x.steps
    axes = [
        (conv.across.outputs, conv.across.stride * column_step),
        (conv.down.outputs, conv.down.stride * row_step),
        (conv.y.shape[0], image_step),
    ]
    (length, step), *outer = [axis for axis in axes if axis[0] > 1] or [(1, 1)]
    for extent, outer_step in outer:
        if outer_step != length * step:
            break
        length *= extent
    if target.vector_bytes < _WIDE_VECTOR and conv.taps >= _TAPS_WORTH_ANY_RUN and _is_readable(conv):
        return step if step in _RUN_STEPS else 1  # which makes each pixel a run
    return step if step in _RUN_STEPS and length >= _SHORTEST_RUN else 0
