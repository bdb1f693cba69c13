"""Shows a kernel a complex array as pairs of floats, and a structured array as records.

Only a new call's checks need this. The array's own type is in the plan's key, and a warm launch reads just its address.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.interface import ArrayPattern, Signature
from warpforth.runtime.launch.refusals import refusal
from warpforth.runtime.views import layouts, structured
from warpforth.runtime.views.structured import Structured
from warpforth.runtime.views.view import COMPLEX_PARTS, ArrayView
from warpforth.text import quoted


def as_declared(
    signature: Signature, arrays: Mapping[str, ArrayView], given: Mapping[str, Any]
) -> dict[str, ArrayView]:
    """A call's arrays, with the element types that a kernel has. `given` holds the scalars that the caller passed."""
    seen = dict(arrays)
    for name, view in arrays.items():
        pattern = signature.patterns[name]
        if isinstance(view.dtype, Structured):
            seen[name] = view.replace(dtype=_record_for(signature, pattern, view.dtype))
        elif view.dtype in COMPLEX_PARTS and not pattern.array.dtype.is_record:
            seen[name] = _as_pairs(pattern.array, view, part_for(signature, pattern, str(view.dtype), given))
    return seen


def explained(error: ArgumentError, signature: Signature, arrays: Mapping[str, ArrayView]) -> ArgumentError:
    """Adds to the refusal of a complex array what its message has counted."""
    for name, view in arrays.items():
        param = signature.patterns[name].array
        if view.dtype in COMPLEX_PARTS and has_pairs(param) and str(error).startswith(str(refusal(param, ""))):
            found = f"{quoted(name)} holds {view.dtype} in the shape {view.shape}"
            return ArgumentError(f"{error}. {found}, and each number counts as two floats")
    return error


def has_pairs(param: Array) -> bool:
    return param.shape[-1] == 2


def part_for(signature: Signature, pattern: ArrayPattern, held: str, given: Mapping[str, Any]) -> DType:
    """The type of a complex array's parts, if the param takes them."""
    param, part, last = pattern.array, COMPLEX_PARTS[held], pattern.array.shape[-1]
    takes_part = param.dtype == part or pattern.type_name in signature.inferable
    takes_pairs = has_pairs(param) or (isinstance(last, Scalar) and type(n := given.get(last.name)) is int and n == 2)
    if takes_part and takes_pairs:
        return part
    dimensions = param.written_type.partition("[")[2].removesuffix("]")
    wanted = f"{pattern.type_name if takes_part and pattern.type_name else part}[{dimensions or 'N'}"
    advice = f"declare it as {quoted(wanted + (']' if takes_pairs else ',2]'))}"
    if takes_part:
        advice += f", or pass a view of the parts, `array.view('{part.numpy_name}')` or `torch.view_as_real`"
    rule = f"which serves only for {part} with a last dimension of 2"
    raise refusal(param, f"the array holds {held}, {rule}: {advice}")


def shape_of_pairs(param: Array, shape: Sequence[Any]) -> tuple[Any, ...]:
    """The shape of a complex array's parts. Any shape serves for `[N,2]`, as that of a real array does for `[N]`."""
    return (math.prod(shape), 2) if len(param.shape) == 2 and not param.merges_leading else (*shape, 2)


def _as_pairs(param: Array, view: ArrayView, part: DType) -> ArrayView:
    shape, strides = shape_of_pairs(param, view.shape), None
    if len(param.shape) == 1 and view.length != 1:
        raise refusal(param, f"the array has {view.length:,} complex numbers, and not one: declare it as `[N,2]`")
    if view.strides:
        strides = (*view.strides, part.size)
        if merged := layouts.reshaped((*view.shape, 2), strides, shape):
            strides = merged
        elif param.is_strided:
            found = f"the array has the shape {view.shape} and the strides {view.strides}, in bytes"
            raise refusal(param, f"{found}, so its axes cannot be merged into one stride: give it more dimensions")
        else:
            shape = (*view.shape, 2)
    elif len(view.shape) == 1 and len(param.shape) > 2 and not param.merges_leading:
        shape = (2 * view.length,)  # a flat array, whose dimensions are known from elsewhere
    return view.replace(dtype=part, shape=shape, strides=strides)


def _record_for(signature: Signature, pattern: ArrayPattern, held: Structured) -> DType | Structured:
    """The param's own record, or if its `type` is open, the first in the header that the array matches."""
    param = pattern.array
    records = [param.dtype] if param.dtype.is_record else []
    records += signature.records if pattern.type_name in signature.inferable else ()
    for record in records:
        if structured.difference(held.numpy, record) is None:
            return record
    if not records:
        return held
    closest = max(records, key=lambda record: structured.common_names(held.numpy, record))
    reason = f"the array's dtype is not that of {quoted(closest.name)}: {structured.difference(held.numpy, closest)}"
    raise refusal(param, f"{reason}. {dtype_to_use(closest)}")


def dtype_to_use(record: DType) -> str:
    """Ends the refusal of an array that does not hold a param's records."""
    imports = "" if _plain_types(record).isdisjoint(dtypes.FROM_ML_DTYPES) else ", after `import ml_dtypes`"
    return f"Use `kernel.records[{record.name!r}]`, which is{imports}:\n{structured.python_for(record)}"


def _plain_types(dtype: DType) -> set[DType]:
    return {each for field in dtype.fields for each in _plain_types(field.dtype)} or {dtype}
