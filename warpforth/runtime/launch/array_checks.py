"""Checks each array against its param. Nothing is converted, and nothing has run if this fails."""

import math
from collections.abc import Mapping

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir.types import Scalar
from warpforth.runtime.interface import ArrayPattern, ArrayUse
from warpforth.runtime.launch.inference import InferredArguments, refusal
from warpforth.runtime.views.view import ArrayView
from warpforth.text import count, quoted

_PARTS = {"complex64": dtypes.F32, "complex128": dtypes.F64}


def check_array(
    pattern: ArrayPattern,
    use: ArrayUse,
    view: ArrayView,
    scalars: Mapping[str, int | float],
    inferred: InferredArguments,
) -> int:
    """Gives the number of the array's elements that the kernel may reach."""
    _check_type(pattern, use, view, inferred)
    _check_layout(pattern, use, view)
    return _checked_length(pattern, view, scalars, inferred)


def _check_type(pattern: ArrayPattern, use: ArrayUse, view: ArrayView, inferred: InferredArguments) -> None:
    param = pattern.array
    if not view.serves_for(param.dtype):
        held = view.dtype.numpy_name if isinstance(view.dtype, DType) else view.dtype
        origin = inferred.origins.get(pattern.type_name or "")
        why = f", and must be {param.dtype.numpy_name}, as {quoted(origin)} is" if origin else ""
        raise refusal(param, f"the array holds {held}{why}: {_type_advice(view.dtype, param.dtype, use.is_written)}")


def _check_layout(pattern: ArrayPattern, use: ArrayUse, view: ArrayView) -> None:
    param = pattern.array
    if not view.is_contiguous:
        advice = f"pass a copy from `ascontiguousarray` or a tensor's `contiguous`{_copy_back(use.is_written)}"
        raise refusal(param, f"the array is not contiguous in row-major order: {advice}")
    if view.address % use.alignment and view.length:
        why = ", which the kernel's widest access to it needs" if use.alignment > param.dtype.size else ""
        advice = f"pass a copy{_copy_back(use.is_written)}"
        raise refusal(param, f"the array's address is not a multiple of {use.alignment}{why}: {advice}")
    if use.is_written and view.why_unwritable:
        raise refusal(param, f"{view.why_unwritable}, and the kernel writes to it")


def _checked_length(
    pattern: ArrayPattern, view: ArrayView, scalars: Mapping[str, int | float], inferred: InferredArguments
) -> int:
    param, names = pattern.array, pattern.dimension_names
    if param.shape == (None,):
        return view.length
    wanted = []
    for extent in param.shape:
        if isinstance(extent, Scalar) and extent.name not in scalars:
            advice = f"pass {quoted(extent.name)}, or an array with {len(param.shape)} dimensions"
            raise refusal(param, f"the array's shape is {view.shape}: {advice}")
        wanted.append(int(scalars[extent.name]) if isinstance(extent, Scalar) else extent or 0)
    length = math.prod(wanted)
    if len(view.shape) <= 1 or len(wanted) == 1:
        # An array may be longer than a number in the header, but a name must mean one thing.
        if view.length == length or (view.length > length and not any(names)):
            return length
        found = f"has {'only ' if view.length < length else ''}{count(view.length, 'element')}"
    elif view.shape == tuple(wanted):
        return length
    else:
        found = f"has the shape {view.shape}"
    facts = []
    for name, size in dict(zip(names, wanted, strict=True)).items():
        if name and (origin := inferred.origins.get(name)) != param.name:
            facts.append(f"{quoted(name)} is {size:,}" + (f" (from {quoted(origin)})" if origin else ""))
    raise refusal(param, f"the array {found}, and {', '.join(facts)}" if facts else f"the array {found}")


def _copy_back(is_written: bool) -> str:
    """Ends any advice that makes a copy, since the kernel's results would stay in that."""
    return ", and read the results from that copy" if is_written else ""


def _type_advice(held: DType | str, wanted: DType, is_written: bool) -> str:
    """What to do about an array of the wrong type. A conversion is advised only if it keeps every value."""
    if isinstance(held, str) and (part := _PARTS.get(held)):
        view = f"pass a view of its real and imaginary parts, `array.view('{part.numpy_name}')` or `torch.view_as_real`"
        return view if part == wanted else f"{view}, to a param of {part}"
    if isinstance(held, DType) and _holds_every(wanted, held):
        return f"convert it to {wanted.numpy_name}{_copy_back(is_written)}"
    if isinstance(held, DType):
        return f"{wanted} cannot hold every {held}, so declare the param as {held}"
    if held.startswith((">", "<")):
        return f"a kernel takes only the machine's byte order, so pass a copy in that{_copy_back(is_written)}"
    return "no param takes that type"


def _holds_every(wide: DType, narrow: DType) -> bool:
    if narrow.is_float:
        return wide.is_float and wide.size > narrow.size
    if wide.is_float:
        return narrow.integers[-1] <= 2 << dtypes.FORMATS[wide].fraction_bits
    return narrow.integers[0] in wide.integers and narrow.integers[-1] in wide.integers
