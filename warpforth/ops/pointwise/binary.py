"""Ops on the matching elements of two arrays, with the batch on the grid's y."""

from typing import Any

from warpforth.ops.common.thread_groups import as_rows, pointwise_layout
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import Argument, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


def residual_add(a: Any, b: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`a + b`, for arrays of one shape and type. `out` may be either of them."""
    return execute(RESIDUAL_ADD, {"a": a, "b": b}, {}, out, device)


def swiglu(gate: Any, up: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`up * gate / (1 + exp(-gate))`, for arrays of one shape and type. `out` may be either of them."""
    return execute(SWIGLU, {"gate": gate, "up": up}, {}, out, device)


def plan_residual_add(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_binary(target, operands, "pointwise/residual-add", "a", "b")


def plan_swiglu(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_binary(target, operands, "pointwise/swiglu", "gate", "up")


def _plan_binary(target: Target, operands: Operands, kernel: str, left_name: str, right_name: str) -> OpPlan:
    plan = PlanBuilder(operands)
    left = plan.input(left_name)
    right = plan.input(right_name, [left.dtype])
    require_shape(right, left.shape, f"that of `{left_name}`")
    y = plan.output(left.shape, left.dtype, may_alias=[left_name, right_name])
    if y.length:
        rows, length = as_rows(y)
        layout = pointwise_layout(target, rows, length, left, right, y)
        arguments: dict[str, Argument] = {
            left_name.upper(): left,
            right_name.upper(): right,
            "Y": y,
            "ROWS": rows,
            "N": length,
        }
        plan.launch(kernel, {"T": str(y.dtype), **layout.defines}, arguments, layout.grid, layout.block)
    return plan.finish()


RESIDUAL_ADD = Op("residual_add", plan_residual_add, ("a", "b"))
SWIGLU = Op("swiglu", plan_swiglu, ("gate", "up"))
