"""Any chain of elementwise operations, written in Forth, as one launch."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.common.sizing import (
    has_vector_warps,
    vector_width,
)
from warpforth.ops.definition import Op, Operands, Option, Options, forth_text
from warpforth.ops.executor import execute
from warpforth.ops.plan import OUT, BadArgumentError, OpPlan, PlanBuilder, UserHook, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_MOST_ARRAYS = 8


def elementwise(code: str, *arrays: Any, out: Any = None, device: DeviceName = None) -> Any:
    """Runs `code` on the matching elements of one to eight arrays of one shape: `elementwise("F+ GELU", a, b)`.

    The code finds an f32 from each array on the stack, the last on top, and leaves one. It may use locals, control
    flow and the `activations` library, and any error or warning in it is an `ArgumentError`. The result has the
    arrays' type, or f32 if they differ. `out` may be any of them.
    """
    return execute(ELEMENTWISE, {f"arrays[{n}]": each for n, each in enumerate(arrays)}, {"code": code}, out, device)


def plan_elementwise(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    names = [name for name in operands if name != OUT]
    arity = len(names)
    if not 1 <= arity <= _MOST_ARRAYS:
        raise BadArgumentError("arrays", f"must be from 1 to {_MOST_ARRAYS} arrays, not {arity}")
    first, *others = inputs = [plan.input(name) for name in names]
    for array in others:
        require_shape(array, first.shape, "that of the first")
    dtype = first.dtype if all(each.dtype == first.dtype for each in others) else dtypes.F32
    y = plan.output(first.shape, dtype, may_alias=names)

    width = items = 1
    if not has_vector_warps(target):
        width = vector_width(y.length, y, *inputs)
        # With few arrays, a thread needs more of each to keep enough loads in flight.
        items = max(width, 8 if arity <= 2 else 4)
    # The kernel reads only the first ARITY of its params.
    params = dict(enumerate(inputs + [first] * (_MOST_ARRAYS - arity), 1))
    types = {f"T{n}": str(array.dtype) for n, array in params.items()}
    floats = "1 float" if arity == 1 else f"{arity} floats"
    plan.launch(
        "pointwise/elementwise",
        {"T": str(dtype), **types, "ARITY": arity, f"OF-{arity}": options["code"], "ITEMS": items, "WIDTH": width},
        {"Y": y, "LENGTH": y.length, **{f"X{n}": array for n, array in params.items()}},
        user_hook=UserHook("code", f"take {floats}, one from each array, and leave one"),
    )
    return plan.finish()


ELEMENTWISE = Op(
    "elementwise", plan_elementwise, tuple(f"arrays[{n}]" for n in range(_MOST_ARRAYS)), {"code": Option(forth_text)}
)
