"""The backward passes of the ops that normalise each row along the last axis."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.row_chunks import (
    MOST_THREADS,
    ChunkLayout,
    blocks_for_a_row,
    chunk_layout,
    group_size,
    launch_rows,
    row_input,
    rows_for_a_block,
    vector_layout,
    wide_accesses,
)
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, most_blocks_along_y, power_of_two
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.common.thread_groups import BLOCK_THREADS, groups_in_block
from warpforth.ops.definition import Op, Operands, Option, Options, flag, float_type
from warpforth.ops.executor import execute
from warpforth.ops.normalization.last_axis import (
    EPSILON,
    STATISTICS_FLOATS,
    column_inputs,
    column_types,
    given,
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
_RESIDENT_THREADS = MOST_THREADS
_ITEMS = 16  # for each thread. With twice as many, its sums no longer fit in its registers
_IN_REGISTERS, _IN_SHARED, _IN_PARTS = range(3)  # as in norm-backward.forth
_BYTES_AHEAD = 128  # of rows on their way to a thread, which are enough to hide the memory's latency
_OTHER_SHARED_BYTES = 2048  # of a block: what the reductions and the driver use
_MOST_BLOCKS = 2**20
_MOST_ROWS_IN_A_PART = 256  # whose sum is not compensated
_LEAST_ROWS_IN_A_PART = 32  # on the CPU, where fewer would cost more in parts than they gain in balance


class _NormLayout(NamedTuple):
    """How norm-backward.forth divides its rows."""

    chunks: ChunkLayout
    defines: Defines
    row_blocks: int
    share: int = 1  # the rows for a block, unless the blocks interleave

    @property
    def groups(self) -> int:
        return self.row_blocks * self.chunks.groups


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
        layout = chunk_layout(target, *rows.arrays.values(), segment_threads=256)
        launch_rows(plan, target, "normalization/softmax-backward", rows, layout, softmax_types(y), {})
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
    all_parts = sum(layout.groups for _, layout in launches)
    are_parts_sums = all_parts == 1 and all(each.dtype == dtypes.F32 for each in sums.values())
    parts = {
        f"{name}-PARTS": array.reshaped(1, length) if are_parts_sums else plan.scratch((all_parts, length), dtypes.F32)
        for name, array in sums.items()
    }
    defines: Defines = {"T": str(x.dtype), **column_types(columns), "CENTRED": is_centred}
    start = 0
    for rows, layout in launches:
        own_parts = {name: array.sliced(0, start, start + layout.groups) for name, array in parts.items()}
        _launch_norm(plan, target, rows, layout, defines, {**columns, **own_parts})
        start += layout.groups
    if sums and length and not are_parts_sums:
        _sum_parts(plan, target, parts, sums)
    return plan.finish()


def _launch_norm(
    plan: PlanBuilder, target: Target, rows: Rows, layout: _NormLayout, types: Defines, others: Mapping[str, ArrayRef]
) -> None:
    """Adds one launch, or if blocks share the segments of a row, one for each of the three passes."""
    defines = {**types, **layout.chunks.defines(rows), **layout.defines}
    sizes = {"ROWS": rows.rows, "SHARE": layout.share, "GROUPS": layout.groups}
    arguments: dict[str, Argument] = {**rows.arrays, **others, **sizes, "EPS": ScalarRef("eps")}
    grid, passes = (layout.row_blocks, 1), [0]
    if (segments := ceil_div(rows.length, layout.chunks.segment)) > 1:
        arguments["PARTS"] = plan.scratch((rows.rows, segments, STATISTICS_FLOATS + 2), dtypes.F32)
        grid = blocks_for_a_row(target, layout.row_blocks, segments), layout.row_blocks
        passes = [1, 2, 3] if grid[0] > 1 else [0]
    for number in passes:
        plan.launch("normalization/norm-backward", defines, {**arguments, "PASS": number}, grid, layout.chunks.block)


def _gradient_of(plan: PlanBuilder, result: ArrayRef) -> ArrayRef:
    gradient = plan.strided_input("gradient", [result.dtype])
    require_shape(gradient, result.shape, f"that of `{result.name}`")
    return plan.with_unit_stride(gradient)


def _norm_layout(target: Target, rows: Rows, sums: int, *columns: ArrayRef) -> _NormLayout:
    """The layout in which a thread keeps this many `sums` for each of its columns, over many rows."""
    if has_vector_warps(target):
        return _vector_layout(target, rows, sums)
    x, room = rows.arrays["X"], target.limits.shared_bytes
    pack, width = wide_accesses(*rows.arrays.values(), *columns)
    items, place, shared = _ITEMS, _IN_REGISTERS, _OTHER_SHARED_BYTES
    if rows.length > _ITEMS * MOST_THREADS:
        shared_sums = sums * 2 * _ITEMS * MOST_THREADS * dtypes.F32.size
        if pack > 1 and rows.length <= 2 * _ITEMS * MOST_THREADS and shared + shared_sums <= room:
            items, place, shared = 2 * _ITEMS, _IN_SHARED if sums else _IN_PARTS, shared + shared_sums
        else:
            items, pack, width, place = _ITEMS // 2, 1, 1, _IN_PARTS  # segments take registers too
    if pack == 1 and rows.length <= _ITEMS // 2 * limits.WARP:
        items //= 2
    size = group_size(rows.length, items)
    warps = place != _IN_REGISTERS or (pack == 1 and items == _ITEMS)
    chunks = ChunkLayout(size, groups_in_block(size), items, pack, width, warps=warps)
    threads, stages = MOST_THREADS, 0
    if sums and width * x.itemsize == limits.WIDEST_ACCESS and 2 * items * x.itemsize <= _BYTES_AHEAD:
        threads = max(power_of_two(size), BLOCK_THREADS) if place == _IN_REGISTERS else MOST_THREADS
        stage = 2 * items * x.itemsize  # the bytes for a thread
        stages = min(_BYTES_AHEAD // stage, (room - shared) // (stage * _RESIDENT_THREADS))
        shared += stages * stage * threads
    # Whole waves of blocks, and as few as accuracy allows, since each group leaves a part to be added.
    wave = blocks_per_wave(target) * max(min(_RESIDENT_THREADS // (size * chunks.groups), room // shared), 1)
    most_blocks = wave * ceil_div(rows.rows, wave * chunks.groups * _MOST_ROWS_IN_A_PART) if sums else _MOST_BLOCKS
    if rows.length > chunks.segment:
        most_blocks = min(most_blocks, most_blocks_along_y(target))
    defines = {"STAGES": stages, "THREADS": threads, "KINDS": max(sums, 1), "SUMS-IN": place, "INTERLEAVES": True}
    return _NormLayout(chunks, defines, min(ceil_div(rows.rows, chunks.groups), most_blocks))


def _vector_layout(target: Target, rows: Rows, sums: int) -> _NormLayout:
    """On the CPU a block takes a run of rows."""
    chunks = vector_layout(rows.length)
    share = rows_for_a_block(target, rows, chunks)
    if sums:
        turns = max(share // chunks.groups, ceil_div(rows.rows, blocks_per_wave(target)), _LEAST_ROWS_IN_A_PART)
        share = chunks.groups * min(turns, _MOST_ROWS_IN_A_PART)
    defines = {"KINDS": max(sums, 1), "SUMS-IN": _IN_REGISTERS if chunks.fits else _IN_PARTS}
    return _NormLayout(chunks, defines, ceil_div(rows.rows, share), share)


def _sum_parts(plan: PlanBuilder, target: Target, parts: Mapping[str, ArrayRef], sums: Mapping[str, ArrayRef]) -> None:
    count, length = next(iter(parts.values())).shape
    if has_vector_warps(target):
        across, down = 8 * limits.WARP, 1
    else:
        across = limits.WARP if length >= 2048 else 8
        down = min(max(power_of_two(count // 8), 4), 1024 // across)
    plan.launch(
        "normalization/column-sums",
        column_types(sums),
        {**parts, **{f"D{name}": array for name, array in sums.items()}},
        block=(across, down),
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
