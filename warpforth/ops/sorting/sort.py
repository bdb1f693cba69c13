"""`sort` and `argsort`, and the launches with which other ops sort."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.common.row_chunks import row_input
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.common.thread_groups import groups_in_block
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, INTEGERS, ArrayRef, OpPlan, PlanBuilder
from warpforth.ops.sorting.cached import add_cached_sort
from warpforth.ops.sorting.problem import UNSIGNED_BY_SIZE, KeyOrder, SortProblem, key_order
from warpforth.ops.sorting.tiled import add_tiled_sort
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_TYPES = (dtypes.BOOL, *INTEGERS, dtypes.U64, *FLOATS_AND_F64)


def sort(x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """The elements of `x` in ascending order along its last axis, with NaNs last. Equal ones keep their order."""
    return execute(SORT, {"x": x}, {}, out, device)


def argsort(x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """For each element of `sort(x)`, its index along the last axis of `x`, as an int64."""
    return execute(ARGSORT, {"x": x}, {}, out, device)


def plan_sort(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x, order = _take_input(plan)
    add_sort(plan, target, x, order, values=plan.strided_output(x.shape, x.dtype, may_alias=["x"]))
    return plan.finish()


def plan_argsort(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x, order = _take_input(plan)
    add_sort(plan, target, x, order, positions=plan.strided_output(x.shape, dtypes.I64, may_alias=["x"]))
    return plan.finish()


def _take_input(plan: PlanBuilder) -> tuple[ArrayRef, KeyOrder]:
    x = row_input(plan, "x", _TYPES)
    assert isinstance(x.dtype, DType)
    return x, key_order(x.dtype)


def add_sort(
    plan: PlanBuilder,
    target: Target,
    x: ArrayRef,
    order: KeyOrder,
    *,
    values: ArrayRef | None = None,
    positions: ArrayRef | None = None,
) -> None:
    """Adds the launches that sort each row of `x` into `values`. `positions`, of i64, gets where each element was."""
    if not x.length:
        return
    arrays = {
        name: each._replace(dtype=UNSIGNED_BY_SIZE[x.itemsize]) for name, each in [("X", x), ("VALUES", values)] if each
    }
    for rows in strided_rows({**arrays, "ORDER": positions} if positions else arrays):
        _add_launches(plan, target, SortProblem(rows, order))


def _add_launches(plan: PlanBuilder, target: Target, problem: SortProblem) -> None:
    for lanes, longest in _short_rows(target, problem.x.itemsize):
        if problem.rows.length <= longest:
            layout = {"GROUP-SIZE": lanes, "GROUPS": groups_in_block(lanes), "LONGEST": longest}
            plan.launch("sorting/short-rows", {**problem.defines, **layout}, problem.rows.arrays)
            return
    (add_cached_sort if has_vector_warps(target) else add_tiled_sort)(plan, target, problem)


def _short_rows(target: Target, itemsize: int) -> list[tuple[int, int]]:
    """The layouts of short-rows.forth: the lanes for a row, and the longest row that it sorts sooner than a radix sort.

    Its work for an element grows with the row, and a radix sort's with the width of the keys.
    """
    if has_vector_warps(target):
        return [(8, 16), (limits.WARP, 128 * min(itemsize, 4))]
    return [(4, 16), (limits.WARP, 128)]


SORT = Op("sort", plan_sort, ("x",))
ARGSORT = Op("argsort", plan_argsort, ("x",))
