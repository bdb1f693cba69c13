"""The backward passes of the ops that normalise each row along the last axis."""

from collections.abc import Mapping
from typing import Any

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.row_chunks import launch_rows, row_input
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, power_of_two
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.common.thread_groups import RowLayout
from warpforth.ops.definition import Op, Operands, Option, Options, flag, float_type
from warpforth.ops.executor import execute
from warpforth.ops.normalization.last_axis import (
    EPSILON,
    column_inputs,
    column_types,
    given,
    has_wide_rows,
    row_layout,
    softmax_layout,
    softmax_types,
)
from warpforth.ops.plan import (
    FLOATS_AND_F64,
    FLOATS_BY_NAME,
    Argument,
    ArrayRef,
    BadArgumentError,
    Defines,
    OpPlan,
    PlanBuilder,
    ScalarRef,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

# The threads of a norm's backward pass that a multiprocessor's registers hold, with 128 for each.
_RESIDENT_THREADS = 512
_LONGEST_WITH_16_ITEMS = 16 * _RESIDENT_THREADS
_IN_REGISTERS, _IN_SHARED, _IN_PARTS = range(3)  # as in norm-backward.forth
_BYTES_AHEAD = 40 * 1024  # of rows on their way to a multiprocessor, which are enough to hide the memory's latency
_MOST_BLOCKS = 2**20
_MOST_ROWS_IN_A_PART = 256  # whose sum is not compensated
_LEAST_ROWS_IN_A_PART = 8  # on the CPU, where fewer would cost more in parts than they gain in balance


def rmsnorm_backward(
    gradient: Any, x: Any, weight: Any, eps: float, *, wants_weight: bool, device: DeviceName = None
) -> Any:
    """The gradient of `x`, or if `wants_weight` a tuple of that and the weight's."""
    inputs = given(x=x, gradient=gradient, weight=weight)
    return execute(RMSNORM_BACKWARD, inputs, {"eps": eps, "wants_weight": wants_weight}, None, device)


def layer_norm_backward(
    gradient: Any,
    x: Any,
    weight: Any,
    eps: float,
    *,
    wants_weight: bool,
    bias_type: str | None,
    device: DeviceName = None,
) -> Any:
    """The gradient of `x`, or a tuple of that, the weight's if it is wanted, and the bias's if its type is named."""
    options = {"eps": eps, "wants_weight": wants_weight, "bias_type": bias_type}
    return execute(LAYER_NORM_BACKWARD, given(x=x, gradient=gradient, weight=weight), options, None, device)


def softmax_backward(gradient: Any, y: Any, *, device: DeviceName = None) -> Any:
    """The gradient of softmax's input, from its result `y`."""
    return execute(SOFTMAX_BACKWARD, {"y": y, "gradient": gradient}, {}, None, device)


def plan_softmax_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    y = plan.with_unit_stride(row_input(plan, "y", FLOATS_AND_F64))
    gradient, dx = _gradient_of(plan, y), plan.output(y.shape, y.dtype)
    for rows in strided_rows({"Y": y, "G": gradient, "DX": dx}) if dx.length else ():
        layout = softmax_layout(target, rows, 32 if rows.length > _LONGEST_WITH_16_ITEMS else 16)
        launch_rows(plan, "normalization/softmax-backward", rows, layout, softmax_types(y), {})
    return plan.finish()


def plan_rmsnorm_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_norm_backward(target, operands, options["wants_weight"], None, is_centred=False)


def plan_layer_norm_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    bias_type = FLOATS_BY_NAME.get(options["bias_type"])
    return _plan_norm_backward(target, operands, options["wants_weight"], bias_type, is_centred=True)


def _plan_norm_backward(
    target: Target, operands: Operands, wants_weight: bool, bias_type: DType | None, *, is_centred: bool
) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.with_unit_stride(row_input(plan, "x"))
    gradient, columns = _gradient_of(plan, x), column_inputs(plan, operands, x)
    if wants_weight and not columns:
        raise BadArgumentError("wants_weight", "must be False, as there is no `weight`")
    dx, length = plan.output(x.shape, x.dtype), x.shape[-1]
    sums = {}
    if wants_weight:
        sums["WEIGHT"] = plan.output((length,), columns["WEIGHT"].dtype, name="dweight")
    if bias_type:
        sums["BIAS"] = plan.output((length,), bias_type, name="dbias")

    pieces = strided_rows({"X": x, "G": gradient, "DX": dx}) if dx.length else ()
    launches = [(rows, _norm_layout(target, rows, len(sums), *columns.values())) for rows in pieces]
    all_parts = sum(layout.grid[0] * layout.block[1] for _, layout in launches)
    parts = {f"{name}-PARTS": plan.scratch((all_parts, length), dtypes.F32) for name in sums}
    defines: Defines = {"T": str(x.dtype), **column_types(columns), "CENTRED": is_centred}
    start = 0
    for rows, layout in launches:
        count = layout.grid[0] * layout.block[1]
        own_parts = {name: array.sliced(0, start, start + count) for name, array in parts.items()}
        others: dict[str, Argument] = {**columns, **own_parts, "PARTS": count, "EPS": ScalarRef("eps")}
        launch_rows(plan, "normalization/norm-backward", rows, layout, defines, others)
        start += count
    if sums and length:
        _sum_parts(plan, target, parts, sums)
    return plan.finish()


def _gradient_of(plan: PlanBuilder, result: ArrayRef) -> ArrayRef:
    gradient = plan.strided_input("gradient", [result.dtype])
    require_shape(gradient, result.shape, f"that of `{result.name}`")
    return plan.with_unit_stride(gradient)


def _norm_layout(target: Target, rows: Rows, sums: int, *columns: ArrayRef) -> RowLayout:
    """The layout of a grid along x. A thread keeps this many `sums` for each of its columns, over many rows."""
    x = rows.arrays["X"]
    room = target.limits.shared_bytes - 1024  # less what the reductions use
    items = _norm_items(rows, sums, room)
    layout = row_layout(target, rows, *columns, items=items, most_threads=_RESIDENT_THREADS)
    (size, groups), place, stages = layout.block, _IN_PARTS, 0
    resident = _RESIDENT_THREADS // (size * groups)
    if sums and layout.defines["FITS"] and not has_vector_warps(target):
        place = _IN_REGISTERS if items == 16 else _IN_SHARED
        if place == _IN_SHARED:
            room -= sums * layout.chunk * dtypes.F32.size
        if layout.defines["WIDTH"] * x.itemsize == limits.WIDEST_ACCESS and items * x.itemsize <= 64:
            bytes_in_column = 2 * resident * groups * x.itemsize  # of one stage, on a multiprocessor
            wanted = 2 if 2 * bytes_in_column * rows.length <= _BYTES_AHEAD else 1
            stages = min(wanted, room // (bytes_in_column * layout.chunk))
    most_blocks = _summing_blocks(target, rows.rows, resident, groups) if sums else _MOST_BLOCKS
    defines = layout.defines | {"STAGES": stages, "KINDS": max(sums, 1), "SUMS-IN": place}
    return RowLayout(defines, (min(ceil_div(rows.rows, groups), most_blocks), 1), layout.block)


def _norm_items(rows: Rows, sums: int, shared_bytes: int) -> int:
    """A thread's items. With 32 its sums no longer fit in its registers, and so need shared memory."""
    length, longest_held = rows.length, 2 * _LONGEST_WITH_16_ITEMS
    if length <= _LONGEST_WITH_16_ITEMS:
        return 16
    if not has_wide_rows(rows):
        return 8  # more narrow accesses would spill, or make the kernel too large to optimise
    return 32 if length <= longest_held and sums * longest_held * dtypes.F32.size <= shared_bytes else 16


def _summing_blocks(target: Target, rows: int, resident: int, groups: int) -> int:
    """Whole waves of blocks, and as few as accuracy allows, since each group leaves a part to be added."""
    if has_vector_warps(target):
        wave = min(blocks_per_wave(target), ceil_div(rows, _LEAST_ROWS_IN_A_PART))
    else:
        wave = blocks_per_wave(target) * resident
    return wave * ceil_div(rows, wave * groups * _MOST_ROWS_IN_A_PART)


def _sum_parts(plan: PlanBuilder, target: Target, parts: Mapping[str, ArrayRef], sums: Mapping[str, ArrayRef]) -> None:
    count, length = next(iter(parts.values())).shape
    if has_vector_warps(target):
        across, down = 8 * limits.WARP, 1
    else:
        across = limits.WARP if length >= 2048 else 8
        down = min(max(power_of_two(count // 8), 4), 1024 // across)
    plan.launch(
        "normalization/column-sums",
        {**column_types(sums), "ACROSS": across, "DOWN": down},
        {**parts, **{f"D{name}": array for name, array in sums.items()}},
    )


_INPUTS = "x", "gradient", "weight"
_NORM_OPTIONS = {"eps": EPSILON, "wants_weight": Option(flag)}
_BIAS_TYPE = Option(float_type, may_be_none=True)

RMSNORM_BACKWARD = Op("rmsnorm_backward", plan_rmsnorm_backward, _INPUTS, _NORM_OPTIONS, has_more_results=True)
LAYER_NORM_BACKWARD = Op(
    "layer_norm_backward",
    plan_layer_norm_backward,
    _INPUTS,
    {**_NORM_OPTIONS, "bias_type": _BIAS_TYPE},
    has_more_results=True,
)
SOFTMAX_BACKWARD = Op("softmax_backward", plan_softmax_backward, ("y", "gradient"))
