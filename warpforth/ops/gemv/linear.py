"""A few vectors times a matrix of weights, whose rows are stored as floats."""

from typing import Any

from warpforth import limits
from warpforth.ops.common.sizing import blocks_to_saturate, has_vector_warps, power_of_two
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS, ArrayRef, Defines, OpPlan, PlanBuilder, require_shape, size_of
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_MOST_VECTORS = 8  # that share one reading of the weights
_WARPS = 4
_LONGEST_UNCARRIED = 1024 * limits.WARP


def linear(x: Any, weight: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x @ weight.T`, where `weight` is `[N, K]`, of any float type.

    `x` is `[K]` or `[M, K]`, and the result is `[N]` or `[M, N]`, of its type. On one device, each row of a batch
    gives the same bits as it does alone. It reads the weights once for eight rows, so for many `matmul` is faster.
    """
    return execute(LINEAR, {"x": x, "weight": weight}, {}, out, device)


def plan_linear(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.input("x", FLOATS, (1, 2), limits.WIDEST_ACCESS)
    weight = plan.input("weight", FLOATS, (2,))
    width = x.shape[-1]
    require_shape(weight, (weight.shape[0], width), "to match the last axis of `x`")
    run = limits.WIDEST_ACCESS // size_of(weight.dtype)
    if width % run or weight.alignment < limits.WIDEST_ACCESS:
        run = 1
    return _plan_product(plan, target, "gemv/linear", {"TW": str(weight.dtype)}, weight, x, run)


def _plan_product(
    plan: PlanBuilder, target: Target, kernel: str, defines: Defines, matrix: ArrayRef, x: ArrayRef, run: int
) -> OpPlan:
    """Finishes the plan. `run` is how many consecutive weights a lane can load at once."""
    *batch, width = x.shape
    rows, vectors = matrix.shape[0], batch[0] if batch else 1
    y = plan.output((*batch, rows), x.dtype)
    if has_vector_warps(target):  # with one weight for each lane, every access is one vector
        run = rows_for_a_warp = 1
    else:
        rows_for_a_warp = 2 if rows >= 2 * _WARPS * blocks_to_saturate(target) else 1
    if y.length:
        tiling = {"BATCH": min(power_of_two(vectors), _MOST_VECTORS), "ROWS": rows_for_a_warp, "RUN": run}
        plan.launch(
            kernel,
            {"T": str(x.dtype), **defines, **tiling, "WARPS": _WARPS, "LONG": width > _LONGEST_UNCARRIED},
            {"W": matrix, "X": x.reshaped(vectors, width), "Y": y.reshaped(vectors, rows)},
        )
    return plan.finish()


LINEAR = Op("linear", plan_linear, ("x", "weight"))
