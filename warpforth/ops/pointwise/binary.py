"""Ops on the matching elements of two arrays of one shape and type, and their backward passes."""

from typing import Any

from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, ArrayRef, OpPlan, PlanBuilder, require_shape
from warpforth.ops.pointwise.mapping import map_elements
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


def residual_add(a: Any, b: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`a + b`, for arrays of one shape and type. `out` may be either of them."""
    return execute(RESIDUAL_ADD, {"a": a, "b": b}, {}, out, device)


def swiglu(gate: Any, up: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`up * gate / (1 + exp(-gate))`, for arrays of one shape and type. `out` may be either of them."""
    return execute(SWIGLU, {"gate": gate, "up": up}, {}, out, device)


def swiglu_backward(gradient: Any, gate: Any, up: Any, *, device: DeviceName = None) -> Any:
    """The gradients of `gate` and `up`, from that of `swiglu`'s result."""
    return execute(SWIGLU_BACKWARD, {"gradient": gradient, "gate": gate, "up": up}, {}, None, device)


def plan_residual_add(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_binary(target, operands, "F+", "a", "b")


def plan_swiglu(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_binary(target, operands, "SWIGLU", "gate", "up")


def plan_swiglu_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    gate, up = _matching_inputs(plan, "gate", "up")
    gradient = plan.strided_input("gradient", FLOATS_AND_F64)
    require_shape(gradient, gate.shape, "that of `gate`")
    results = [plan.output(gate.shape, gate.dtype, name=name) for name in ("dgate", "dup")]
    map_elements(plan, target, "SWIGLU-GRADIENTS", [gradient, gate, up], *results)
    return plan.finish()


def _plan_binary(target: Target, operands: Operands, code: str, left_name: str, right_name: str) -> OpPlan:
    plan = PlanBuilder(operands)
    left, right = _matching_inputs(plan, left_name, right_name)
    y = plan.strided_output(left.shape, left.dtype, may_alias=[left_name, right_name])
    map_elements(plan, target, code, [left, right], y)
    return plan.finish()


def _matching_inputs(plan: PlanBuilder, left_name: str, right_name: str) -> tuple[ArrayRef, ArrayRef]:
    left = plan.strided_input(left_name, FLOATS_AND_F64)
    right = plan.strided_input(right_name, [left.dtype])
    require_shape(right, left.shape, f"that of `{left_name}`")
    return left, right


RESIDUAL_ADD = Op("residual_add", plan_residual_add, ("a", "b"))
SWIGLU = Op("swiglu", plan_swiglu, ("gate", "up"))
SWIGLU_BACKWARD = Op("swiglu_backward", plan_swiglu_backward, ("gradient", "gate", "up"), has_more_results=True)
