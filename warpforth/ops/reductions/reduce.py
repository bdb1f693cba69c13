"""Sums, extremes and the indices of maxima, along an axis or over a whole array."""

import math
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common.compensated_sums import CARRY_INTERVAL
from warpforth.ops.common.sizing import (
    blocks_to_saturate,
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.thread_groups import (
    reduction_layout,
)
from warpforth.ops.definition import (
    Op,
    Operands,
    Option,
    Options,
    any_integer,
    choice,
    require_integer,
)
from warpforth.ops.executor import execute
from warpforth.ops.plan import (
    FLOATS,
    INTEGERS,
    Argument,
    ArrayRef,
    BadArgumentError,
    Defines,
    OpPlan,
    PlanBuilder,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


class _Fold(NamedTuple):
    """The Forth for one kind of reduction."""

    word: str
    float_identity: str
    integer_identity: str


_MAXIMUM = _Fold("ANYMAX", "FINF FNEGATE", str(dtypes.CELL_MIN))
_FOLDS = {
    "sum": _Fold("ANY+", "0.0", "0"),
    "max": _MAXIMUM,
    "min": _Fold("ANYMIN", "FINF", str(dtypes.CELL_MAX)),
    "argmax": _MAXIMUM,
}
_THREADS = 256
_MOST_SEGMENTS = 1024
_MOST_STEPS = 1024  # of one thread through a segment


class _Stage(NamedTuple):
    """One launch, which folds each `segment` of the middle axis of `[outer, length, inner]`."""

    outer: int
    length: int
    inner: int
    segment: int

    @property
    def segments(self) -> int:
        return max(ceil_div(self.length, self.segment), 1)


def reduce(x: Any, op: str, axis: int | None = None, *, out: Any = None, device: DeviceName = None) -> Any:
    """The `"sum"`, `"max"`, `"min"` or `"argmax"` along `axis`, or of all of `x` as an array with no dimensions.

    `x` holds floats or integers. The result has its type, except that `argmax` and a sum of integers, which wraps,
    are int64. As in NumPy a NaN wins, `argmax` gives the first of equals, and only a sum may be of nothing.
    No atomics are used, so a call always gives the same bits.
    """
    return execute(REDUCE, {"x": x}, {"op": op, "axis": axis}, out, device)


def plan_reduce(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x, op = plan.input("x", FLOATS + INTEGERS), options["op"]
    before, length, after = _around_axis(x.shape, options["axis"])
    if length == 0 and op != "sum":
        raise BadArgumentError("x", f"has the shape {x.shape}, so there is nothing to take the {op} of")
    is_float, is_argmax = x.dtype in FLOATS, op == "argmax"
    wide = dtypes.F32 if is_float else dtypes.I64
    result = plan.output(before + after, dtypes.I64 if is_argmax or (op == "sum" and not is_float) else x.dtype)
    defines = {**_hooks(_FOLDS[op], is_float), "WIDE": str(wide), "IS-ARGMAX": is_argmax}

    # Each stage leaves a value for each segment, and for argmax an index, which the next stage folds.
    outer, inner, origins = math.prod(before), math.prod(after), None
    while result.length:
        stage = _Stage(outer, length, inner, _segment(target, outer, length, inner, is_first=origins is None))
        is_last, shape = stage.segments == 1, (outer, stage.segments, inner)
        if is_argmax:
            values, found = plan.scratch(shape, wide), result if is_last else plan.scratch(shape, dtypes.I64)
        else:
            values, found = result if is_last else plan.scratch(shape, wide), plan.unused(dtypes.I64)
        defines |= {"T": str(x.dtype), "TY": str(values.dtype), "HAS-ORIGINS": is_argmax and origins is not None}
        arrays = {"X": x, "Y": values, "ORIGINS": origins or found, "FOUND": found}
        _plan_stage(plan, target, stage, defines, arrays, is_float_sum=is_float and op == "sum")
        if is_last:
            break
        x, origins, length = values, found, stage.segments
    return plan.finish()


def _around_axis(shape: tuple[int, ...], axis: object) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    """The dimensions before the axis, its length, and the dimensions after it."""
    if axis is None:
        return (), math.prod(shape), ()
    if not shape:
        raise BadArgumentError("axis", "must be None, as `x` has no dimensions")
    axis = require_integer("axis", axis, -len(shape), len(shape) - 1) % len(shape)
    return shape[:axis], shape[axis], shape[axis + 1 :]


def _hooks(fold: _Fold, is_float: bool) -> Defines:
    if is_float:
        return {"FOLD": fold.word, "IDENTITY": fold.float_identity, "BEATS": "FLOAT-BEATS", "CARRY-FOLD": "CARRY"}
    no_carry = "( total part -- total part )"
    return {"FOLD": fold.word, "IDENTITY": fold.integer_identity, "BEATS": ">", "CARRY-FOLD": no_carry}


def _segment(target: Target, outer: int, length: int, inner: int, *, is_first: bool) -> int:
    """The elements along the axis that one block folds.

    Along the last axis this follows from the length alone, so that a batch sums each row as it would singly.
    """
    if has_vector_warps(target):
        longest_unsplit = shortest_segment = limits.WARP * _MOST_STEPS
        wanted_blocks = 16
    else:
        longest_unsplit, shortest_segment = 16_384, 4096
        wanted_blocks = 16 * blocks_to_saturate(target)
    if inner == 1:
        if length <= longest_unsplit:
            return max(length, 1)
        return max(power_of_two(ceil_div(length, _MOST_SEGMENTS)), shortest_segment)
    across, down = _column_block(outer * inner, length)
    wanted_segments = ceil_div(wanted_blocks, ceil_div(outer * inner, across))
    # A later stage has too few values to be worth another launch.
    steps = min(max(ceil_div(length, wanted_segments * down), 32), _MOST_STEPS) if is_first else _MOST_STEPS
    return max(steps * down, ceil_div(length, most_blocks_along_y(target)))


def _column_block(columns: int, length: int) -> tuple[int, int]:
    """A block of up to a warp's worth of columns, and as many rows as then fit and have work."""
    down = min(_THREADS // min(power_of_two(columns), limits.WARP), power_of_two(length // 16))
    return _THREADS // down, down


def _plan_stage(
    plan: PlanBuilder, target: Target, stage: _Stage, defines: Defines, arrays: dict[str, ArrayRef], is_float_sum: bool
) -> None:
    x, y = arrays["X"], arrays["Y"]
    terms = min(stage.length, stage.segment)
    arguments: dict[str, Argument] = {**arrays, "N": stage.length, "SEGMENT": stage.segment}
    if stage.inner == 1:
        layout = reduction_layout(target, stage.outer, stage.length, x, most_threads=_THREADS, segments=stage.segments)
        plan.launch(
            "reductions/reduce-rows",
            {**defines, **layout.defines, "LONG": is_float_sum and terms > CARRY_INTERVAL * layout.chunk},
            {**arguments, "ROWS": stage.outer},
            layout.grid,
            layout.block,
        )
    else:
        # Wider packs would cost more in registers and shared memory than they save in loads.
        width = 1 if has_vector_warps(target) else min(vector_width(stage.inner, x, y), 4)
        packs = stage.outer * stage.inner // width
        across, down = _column_block(packs, stage.length)
        plan.launch(
            "reductions/reduce-columns",
            {**defines, "WIDTH": width, "LONG": is_float_sum and terms > CARRY_INTERVAL * down},
            {**arguments, "OUTER": stage.outer, "INNER": stage.inner},
            (ceil_div(packs, across), stage.segments),
            (across, down),
        )


REDUCE = Op(
    "reduce",
    plan_reduce,
    ("x",),
    {"op": Option(choice(_FOLDS, '"sum", "max", "min" or "argmax"')), "axis": Option(any_integer, may_be_none=True)},
)
