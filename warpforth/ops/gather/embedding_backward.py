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
from warpforth.ops.sorting.problem import order_of_bits
from warpforth.ops.sorting.sort import add_sort
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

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
        groups = _group(plan, target, indices.reshaped(count), rows)
        _add_sums(plan, target, _as_rows(plan, gradient), groups, result)
    return plan.finish()


def _group(plan: PlanBuilder, target: Target, indices: ArrayRef, rows: int) -> dict[str, ArrayRef]:
    """The indices in order, the position of each, and where those of each row start, by their params' names."""
    in_order, positions = plan.scratch(indices.shape, indices.dtype), plan.scratch(indices.shape, dtypes.I64)
    bits = min((rows - 1).bit_length(), 8 * indices.itemsize)
    add_sort(plan, target, indices, order_of_bits(bits), values=in_order, positions=positions)
    starts = plan.scratch((rows,), dtypes.I32)
    plan.launch("gather/find-starts", {"TI": str(indices.dtype)}, {"SORTED": in_order, "STARTS": starts})
    return {"SORTED": in_order, "ORDER": positions, "STARTS": starts}


def _as_rows(plan: PlanBuilder, gradient: ArrayRef) -> Rows:
    """The gradient as one launch can take it, since any thread may need any of its rows."""
    if not gradient.length:
        width = gradient.shape[-1]
        return Rows({"GRADIENT": gradient.reshaped(1, 1, 1, 0, width)}, axes=1, rows=0, length=width)
    first, *others = strided_rows({"GRADIENT": gradient})
    return _as_rows(plan, plan.copied(gradient)) if others else first


def _add_sums(plan: PlanBuilder, target: Target, gradient: Rows, groups: dict[str, ArrayRef], result: ArrayRef) -> None:
    """Adds a launch for each level of the tree of partial sums, and one for the result."""
    terms, width = gradient.arrays["GRADIENT"], gradient.length
    sizes, nodes = [], groups["ORDER"].length
    while nodes > _MOST_AT_THE_TOP:
        sizes.append(nodes := nodes >> _FAN_BITS)
    tree = plan.scratch((sum(sizes), width), dtypes.F32)
    defines: Defines = {
        "T": str(terms.dtype),
        "TI": str(groups["SORTED"].dtype),
        "AXES": gradient.axes,
        "FAN-BITS": _FAN_BITS,
    }
    for levels in range(len(sizes) + 1):
        filled, fills_tree = sum(sizes[:levels]), levels < len(sizes)
        sums = tree.sliced(0, filled, filled + sizes[levels]) if fills_tree else result
        lanes, tiling = _tiling(target, terms, sums, fills_tree=fills_tree)
        arrays = {"GRADIENT": terms, **groups, "TREE": tree.sliced(0, 0, filled), "SUMS": sums}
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
