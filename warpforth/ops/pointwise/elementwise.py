"""Any chain of elementwise operations, written in Forth, as one launch."""

import math
from typing import Any

import numpy as np

from warpforth import dtypes
from warpforth.errors import ArgumentError
from warpforth.ops.array_refs import broadcast_shape
from warpforth.ops.definition import Op, Operands, Option, Options, forth_text
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS_AND_F64, ArrayRef, BadArgumentError, OpPlan, PlanBuilder, ScalarRef, UserHook
from warpforth.ops.pointwise.mapping import MOST_OPERANDS, map_elements
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

# The operand in each place is the input of the first name, or else the option of the second.
_ARRAYS = tuple(f"arrays[{n}]" for n in range(MOST_OPERANDS))
_NUMBERS = tuple(f"number_{n}" for n in range(MOST_OPERANDS))
_NO_NUMBERS: dict[str, Any] = dict.fromkeys(_NUMBERS)
_NUMBER_TYPES = (float, int, np.floating, np.integer)
_HUGE = "huge"


def elementwise(code: str, *arrays: Any, out: Any = None, device: DeviceName = None) -> Any:
    """Runs `code` on the matching elements of one to eight arrays or numbers: `elementwise("F* F+ GELU", a, b, 0.5)`.

    The code finds a float from each on the stack, the last on top, and leaves one. It may use locals, control flow and
    the `activations` library, and any error or warning in it is an `ArgumentError`. The arrays broadcast as NumPy's do.
    The result has their type, or if they differ f32, or f64 if one is that. Only a result of f64 is computed in f64.
    `out` may be any of them that has the result's shape. A number with a new value needs no new compilation.
    """
    if not 1 <= len(arrays) <= MOST_OPERANDS:
        wanted = f"from 1 to {MOST_OPERANDS} arrays or numbers"
        raise ArgumentError(f"elementwise: `arrays` must be {wanted}, not {len(arrays)}")
    inputs, options = {}, {"code": code, **_NO_NUMBERS}
    for n, each in enumerate(arrays):
        if isinstance(each, _NUMBER_TYPES):
            options[_NUMBERS[n]] = each
        else:
            inputs[_ARRAYS[n]] = each
    return execute(ELEMENTWISE, inputs, options, out, device)


def plan_elementwise(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    arity = sum(name in operands for name in _ARRAYS) + sum(bool(options[name]) for name in _NUMBERS)
    places = zip(_ARRAYS[:arity], _NUMBERS, strict=False)
    inputs = [
        ScalarRef(number) if options[number] else plan.strided_input(array, FLOATS_AND_F64) for array, number in places
    ]
    arrays = [each for each in inputs if isinstance(each, ArrayRef)]
    if not arrays:
        raise BadArgumentError("arrays", "are all numbers, but one must be an array, to give the result its type")
    types = {each.dtype for each in arrays}
    dtype = arrays[0].dtype if len(types) == 1 else dtypes.F64 if dtypes.F64 in types else dtypes.F32
    y = plan.strided_output(_result_shape(arrays), dtype, may_alias=[each.name for each in arrays])
    floats = "1 float" if arity == 1 else f"{arity} floats"
    hook = UserHook("code", f"take {floats}, one from each array or number, and leave one")
    has_huge_number = _HUGE in (options[name] for name in _NUMBERS)
    map_elements(plan, target, options["code"], inputs, y, user_hook=hook, has_huge_number=has_huge_number)
    return plan.finish()


def _result_shape(arrays: list[ArrayRef]) -> tuple[int, ...]:
    shape: tuple[int, ...] = ()
    for array in arrays:
        if (widened := broadcast_shape(shape, array.shape)) is None:
            complaint = f"has the shape {array.shape}, which does not broadcast with the {shape} of those before it"
            raise BadArgumentError(array.name, complaint)
        shape = widened
    return shape


def _any_number(name: str, value: Any) -> float:
    """The check for an operand that is a number. It may be an infinity or a NaN."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _size_class(value: float) -> str:
    """Tells apart a finite number that an f32 param would refuse. The kernel rounds that one itself."""
    return _HUGE if dtypes.FORMATS[dtypes.F32].largest < abs(value) < math.inf else "ordinary"


_NUMBER = Option(_any_number, may_be_none=True, is_scalar=True, classify=_size_class)
ELEMENTWISE = Op(
    "elementwise",
    plan_elementwise,
    _ARRAYS,
    {"code": Option(forth_text), **dict.fromkeys(_NUMBERS, _NUMBER)},
)
