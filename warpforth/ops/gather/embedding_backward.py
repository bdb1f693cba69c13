"""The gradient of an embedding's table: the indices are sorted, and then each row sums its own terms, in order."""

import math
from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import blocks_to_saturate, ceil_div, has_vector_warps, power_of_two
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.definition import Op, Operands, Option, Options, float_type, integer
from warpforth.ops.executor import execute
from warpforth.ops.plan import (
    FLOATS,
    FLOATS_BY_NAME,
    INTEGERS,
    ArrayRef,
    BadArgumentError,
    Defines,
    OpPlan,
    PlanBuilder,
    require_shape,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_DIGIT_BITS = 9
_KEYS_IN_A_TILE = 2048
_MOST_TILES = 128  # since each tile reads the counts of all
_FAN_BITS = 5
_MOST_AT_THE_TOP = 64  # nodes in the last level of the tree
_THREADS = 256
_RUNS, _RUNS_FOR_VECTOR_WARPS = 2, 8
_TURNS = 4
_WAVES_OF_A_LARGE_TABLE = 4


def embedding_backward(gradient: Any, indices: Any, *, rows: int, dtype: str, device: DeviceName = None) -> Any:
    """The gradient of a `[rows, K]` table of the type that `dtype` names, from that of `table[indices]`."""
    arrays = {"gradient": gradient, "indices": indices}
    return execute(EMBEDDING_BACKWARD, arrays, {"rows": rows, "dtype": dtype}, None, device)


def plan_embedding_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    gradient = plan.strided_input("gradient", FLOATS)
    indices = plan.input("indices", INTEGERS)
    rows, width = options["rows"], gradient.shape[-1] if gradient.shape else 1
    require_shape(gradient, (*indices.shape, width), "with a row for each of `indices`")
    result = plan.output((rows, width), FLOATS_BY_NAME[options["dtype"]])
    if (count := indices.length) > limits.DIMENSION:
        raise BadArgumentError("indices", f"has {count:,} elements, but at most {limits.DIMENSION:,} are supported")
    plan.require_below("indices", rows, f"the table has {rows:,} rows")
    if width and (count or rows):
        keys = _sorted_keys(plan, indices.reshaped(count), rows)
        starts = plan.scratch((rows,), dtypes.I32)
        plan.launch("gather/find-starts", {}, {"KEYS": keys, "STARTS": starts})
        _add_sums(plan, target, _as_rows(plan, gradient), keys, starts, result)
    return plan.finish()


def _sorted_keys(plan: PlanBuilder, indices: ArrayRef, rows: int) -> ArrayRef:
    """Each index with its position, in order, as sort-indices.forth stores them."""
    if not indices.length:
        return plan.unused(dtypes.I64)
    shifts = range(0, max((rows - 1).bit_length(), 1), _DIGIT_BITS)
    tiles = min(ceil_div(indices.length, _KEYS_IN_A_TILE), _MOST_TILES)
    counts = plan.scratch((tiles, 2**_DIGIT_BITS), dtypes.I32)
    buffers = [plan.scratch(indices.shape, dtypes.I64) for _ in shifts[:2]]
    source = indices
    for number, shift in enumerate(shifts):
        keys = buffers[number % 2]
        for only_counts in (True, False) if tiles > 1 else (False,):
            plan.launch(
                "gather/sort-indices",
                {"TI": str(source.dtype), "IS-FIRST": not shift, "ONLY-COUNTS": only_counts, "DIGITS": counts.shape[1]},
                {"SOURCE": source, "KEYS": keys, "COUNTS": counts, "SHIFT": shift, "ENTRIES": rows},
            )
        source = keys
    return source


def _as_rows(plan: PlanBuilder, gradient: ArrayRef) -> Rows:
    """The gradient as one launch can take it, since any thread may need any of its rows."""
    if not gradient.length:
        width = gradient.shape[-1]
        return Rows({"GRADIENT": gradient.reshaped(1, 1, 1, 0, width)}, axes=1, rows=0, length=width)
    first, *others = strided_rows({"GRADIENT": gradient})
    return _as_rows(plan, plan.copied(gradient)) if others else first


def _add_sums(
    plan: PlanBuilder, target: Target, gradient: Rows, keys: ArrayRef, starts: ArrayRef, result: ArrayRef
) -> None:
    """Adds a launch for each level of the tree of partial sums, and one for the result."""
    terms, width = gradient.arrays["GRADIENT"], gradient.length
    sizes, nodes = [], keys.length
    while nodes > _MOST_AT_THE_TOP:
        sizes.append(nodes := nodes >> _FAN_BITS)
    tree = plan.scratch((sum(sizes), width), dtypes.F32)
    defines: Defines = {"T": str(terms.dtype), "AXES": gradient.axes, "FAN-BITS": _FAN_BITS}
    for levels in range(len(sizes) + 1):
        filled, fills_tree = sum(sizes[:levels]), levels < len(sizes)
        sums = tree.sliced(0, filled, filled + sizes[levels]) if fills_tree else result
        lanes, tiling = _tiling(target, terms, sums, fills_tree=fills_tree)
        arrays = {"GRADIENT": terms, "KEYS": keys, "STARTS": starts, "TREE": tree.sliced(0, 0, filled), "SUMS": sums}
        plan.launch(
            "gather/embedding-backward",
            {**defines, **tiling, "RESULT": str(sums.dtype), "FILLS-TREE": fills_tree},
            {**arrays, "LEVELS": levels},
            block=(lanes, _THREADS // lanes),
        )


def _tiling(target: Target, terms: ArrayRef, sums: ArrayRef, *, fills_tree: bool) -> tuple[int, Defines]:
    """The threads along a row of `sums`, and how much each does. Neither changes the order of a sum."""
    rows, width = sums.shape
    if has_vector_warps(target):
        lanes = min(power_of_two(width), limits.WARP)
        return lanes, {"RUNS": min(power_of_two(ceil_div(width, lanes)), _RUNS_FOR_VECTOR_WARPS)}
    run = math.gcd(width, limits.WIDEST_ACCESS // max(terms.itemsize, sums.itemsize))
    runs = _RUNS if width >= _RUNS * run * limits.WARP and not fills_tree else 1
    lanes = min(power_of_two(ceil_div(width, runs * run)), _THREADS)
    # Most rows of a large table are zeros, and a block that stored only one would spend its time on starting.
    is_large = rows * lanes >= _TURNS * _THREADS * _WAVES_OF_A_LARGE_TABLE * blocks_to_saturate(target)
    return lanes, {"RUN": run, "RUNS": runs, "TURNS": _TURNS if is_large and not fills_tree else 1}


EMBEDDING_BACKWARD = Op(
    "embedding_backward",
    plan_embedding_backward,
    ("gradient", "indices"),
    {"rows": Option(integer(0)), "dtype": Option(float_type)},
)
