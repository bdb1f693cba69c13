"""Ops that normalise each row along the last axis."""

from typing import Any

from warpforth import limits
from warpforth.ops.common.thread_groups import as_rows, reduction_layout
from warpforth.ops.definition import Op, Operands, Option, Options, number
from warpforth.ops.executor import execute
from warpforth.ops.plan import BadArgumentError, OpPlan, PlanBuilder, ScalarRef, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

EPSILON = Option(number(least=0), is_scalar=True)
_RANKS = range(1, 65)
# The most threads for a row. A full block leaves each thread 64 registers, and layer_norm would spill.
_MOST_THREADS = {"rmsnorm": 1024, "layer-norm": 768, "softmax": 1024}
_MOST_UNCARRIED_STEPS = 256  # of one thread along a row


def rmsnorm(x: Any, weight: Any, eps: float = 1e-5, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x * weight / sqrt(mean(x**2) + eps)` over the last axis. `weight` may be another float type, and `out` `x`."""
    return execute(RMSNORM, {"x": x, "weight": weight}, {"eps": eps}, out, device)


def layer_norm(x: Any, weight: Any, bias: Any, eps: float = 1e-5, *, out: Any = None, device: DeviceName = None) -> Any:
    """`(x - mean) / sqrt(var + eps) * weight + bias` over the last axis, with the biased variance.

    `weight` and `bias` may be other float types, and `out` may be `x`. A large mean costs no accuracy.
    """
    return execute(LAYER_NORM, {"x": x, "weight": weight, "bias": bias}, {"eps": eps}, out, device)


def softmax(x: Any, *, out: Any = None, device: DeviceName = None) -> Any:
    """`exp(x) / sum(exp(x))` over the last axis, without overflow. `out` may be `x`.

    An entry of -inf gives 0. As in PyTorch, a row with a NaN or +inf, or with only -inf, gives NaNs.
    """
    return execute(SOFTMAX, {"x": x}, {}, out, device)


def plan_rmsnorm(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_rows(target, operands, "rmsnorm", ["weight"], {"EPS": ScalarRef("eps")})


def plan_layer_norm(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_rows(target, operands, "layer-norm", ["weight", "bias"], {"EPS": ScalarRef("eps")})


def plan_softmax(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_rows(target, operands, "softmax", [], {})


def _plan_rows(
    target: Target, operands: Operands, kernel: str, column_inputs: list[str], scalars: dict[str, ScalarRef]
) -> OpPlan:
    """`column_inputs` names the inputs that have an element for each column of `x`."""
    plan = PlanBuilder(operands)
    x = plan.input("x", ranks=_RANKS)
    columns = {name.upper(): plan.input(name) for name in column_inputs}
    for array in columns.values():
        require_shape(array, x.shape[-1:], "one for each column of `x`")
    rows, length = as_rows(x)
    if length > limits.DIMENSION:
        raise BadArgumentError("x", f"has rows of {length:,} elements, and the most is {limits.DIMENSION:,}")
    y = plan.output(x.shape, x.dtype, may_alias=["x"])
    if y.length:
        layout = reduction_layout(target, rows, length, x, y, *columns.values(), most_threads=_MOST_THREADS[kernel])
        types = {f"T{name[0]}": str(array.dtype) for name, array in columns.items()}
        plan.launch(
            f"normalization/{kernel}",
            {"T": str(x.dtype), **types, **layout.defines, "LONG": length > _MOST_UNCARRIED_STEPS * layout.chunk},
            {"X": x, "Y": y, "ROWS": rows, "N": length, **columns, **scalars},
            layout.grid,
            layout.block,
        )
    return plan.finish()


RMSNORM = Op("rmsnorm", plan_rmsnorm, ("x", "weight"), {"eps": EPSILON})
LAYER_NORM = Op("layer_norm", plan_layer_norm, ("x", "weight", "bias"), {"eps": EPSILON})
SOFTMAX = Op("softmax", plan_softmax, ("x",))
