"""Checks each array against its param. Nothing is converted, and nothing has run if this fails."""

import math
from collections.abc import Mapping, Sequence

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.types import Scalar
from warpforth.runtime.interface import ArrayPattern, ArrayUse, Signature
from warpforth.runtime.launch.compound_elements import dtype_to_use
from warpforth.runtime.launch.inference import InferredArguments, shown_extents
from warpforth.runtime.launch.refusals import copy_back, refusal
from warpforth.runtime.views.structured import Structured
from warpforth.runtime.views.view import ArrayView
from warpforth.text import count, quoted


def check_array(
    pattern: ArrayPattern,
    use: ArrayUse,
    view: ArrayView,
    scalars: Mapping[str, int | float],
    inferred: InferredArguments,
) -> tuple[int, ...]:
    """Gives the shape that the kernel sees. `scalars` has the values of the dimensions that are expressions too."""
    _check_type(pattern, use, view, inferred)
    _check_layout(pattern, use, view)
    return _checked_shape(pattern, view, scalars, inferred)


def computed_extents(signature: Signature, scalars: Mapping[str, int | float]) -> dict[str, int]:
    """The value of each dimension that is an expression of these scalars, by its hidden scalar's name."""
    extents = {}
    for pattern in (*signature.patterns.values(), *signature.scratch_patterns):
        for extent, formula in zip(pattern.array.shape, pattern.formulas, strict=False):
            if not formula or not isinstance(extent, Scalar) or not scalars.keys() >= {*formula.expression.scalars}:
                continue
            try:
                value = extents[extent.name] = formula.value(signature.precision, scalars)
                if 0 <= value <= limits.DIMENSION:
                    continue
                verdict = f"is {value:,}, and not from 0 to 2^31-1,"
            except EvaluationError as error:
                verdict = str(error)
            values = ", ".join(f"{quoted(name)} = {scalars[name]}" for name in formula.expression.scalars)
            raise refusal(pattern.array, f"{quoted(extent.name)} {verdict} with {values}")
    return extents


def _check_type(pattern: ArrayPattern, use: ArrayUse, view: ArrayView, inferred: InferredArguments) -> None:
    param = pattern.array
    if not view.serves_for(param.dtype):
        held = "plain bytes" if view.is_raw and param.dtype.is_record else _name_of(view.dtype)
        origin = inferred.origins.get(pattern.type_name or "")
        why = f", and must be {_name_of(param.dtype)}, as {quoted(origin)} is" if origin else ""
        if param.dtype.is_record:
            why = why or f", and not {quoted(param.dtype.name)} records"
            raise refusal(param, f"the array holds {held}{why}. {dtype_to_use(param.dtype)}")
        raise refusal(param, f"the array holds {held}{why}: {_type_advice(view.dtype, param.dtype, use.is_written)}")


def _name_of(dtype: DType | str) -> str:
    return (dtype.numpy_name or dtype.name) if isinstance(dtype, DType) else dtype


def _check_layout(pattern: ArrayPattern, use: ArrayUse, view: ArrayView) -> None:
    param = pattern.array
    if not view.is_contiguous and not param.is_strided:
        copiers = "`ascontiguousarray`, a tensor's `contiguous` or `wf.to_device`"
        advice = f"pass a copy from {copiers}{copy_back(use.is_written)}"
        raise refusal(param, f"the array is not contiguous in row-major order: {advice}, or declare it `strided`")
    if view.address % use.alignment and view.length:
        why = ", which the kernel's widest access to it needs" if use.alignment > param.dtype.alignment else ""
        advice = f"pass a copy{copy_back(use.is_written)}"
        raise refusal(param, f"the array's address is not a multiple of {use.alignment}{why}: {advice}")
    if use.is_written and view.why_unwritable:
        advice = ": pass a `bytearray`" if view.is_raw else ""
        raise refusal(param, f"{view.why_unwritable}, and the kernel writes to it{advice}")


def _checked_shape(
    pattern: ArrayPattern, view: ArrayView, scalars: Mapping[str, int | float], inferred: InferredArguments
) -> tuple[int, ...]:
    param = pattern.array
    if param.shape == (None,):
        return (view.length,)
    shown, wanted = shown_extents(param, view.shape), list[int]()
    for extent, formula in zip(param.shape, pattern.formulas, strict=True):
        if isinstance(extent, Scalar) and extent.name not in scalars:
            read = formula.expression.scalars if formula else [extent.name]
            missing = " and ".join(quoted(name) for name in read if name not in scalars)
            advice = f"pass {missing}, or an array with {len(param.shape)} dimensions"
            if shown:
                equation = f"{quoted(extent.name)} = {shown[len(wanted)]:,}"
                advice = f"{equation} has no single solution. Check the size, or if several fit, pass {missing}"
            raise refusal(param, f"the array's shape is {view.shape}: {advice}")
        wanted.append(int(scalars[extent.name]) if isinstance(extent, Scalar) else extent or 0)
    length, sizes = math.prod(wanted), _named_sizes(pattern, wanted, scalars)
    if shown == tuple(wanted):
        return shown
    if len(view.shape) <= 1 or len(wanted) == 1:
        # An array may be longer than a number in the header, but a name must mean one thing.
        if view.length == length or (view.length > length and not sizes):
            return tuple(wanted)
        found = f"has {'only ' if view.length < length else ''}{count(view.length, 'element')}"
    else:
        found = f"has the shape {view.shape}"
    facts = []
    for name, size in sizes.items():
        if (origin := inferred.origins.get(name)) != param.name:
            facts.append(f"{quoted(name)} is {size:,}" + (f" (from {quoted(origin)})" if origin else ""))
    raise refusal(param, f"the array {found}, and {', '.join(facts)}" if facts else f"the array {found}")


def _named_sizes(pattern: ArrayPattern, shape: Sequence[int], scalars: Mapping[str, int | float]) -> dict[str, int]:
    """The value of each name and each expression in a param's dimensions."""
    sizes: dict[str, int] = {}
    for name, formula, size in zip(pattern.dimension_names, pattern.formulas, shape, strict=True):
        if formula:
            sizes |= {each: int(scalars[each]) for each in formula.expression.scalars}
            sizes[formula.expression.text] = size
        elif name:
            sizes[name] = size
    return sizes


def _type_advice(held: DType | str, wanted: DType, is_written: bool) -> str:
    """What to do about an array of the wrong type. A conversion is advised only if it keeps every value."""
    if isinstance(held, Structured) or (isinstance(held, DType) and held.is_record):
        return "declare the param as an array of a `record`, or pass one field, as `array[name]`, to a `strided` param"
    if isinstance(held, DType) and _holds_every(wanted, held):
        return f"convert it to {wanted.numpy_name}{copy_back(is_written)}"
    if isinstance(held, DType):
        return f"{wanted} cannot hold every {held}, so declare the param as {held}"
    if held.startswith((">", "<")):
        return f"a kernel takes only the machine's byte order, so pass a copy in that{copy_back(is_written)}"
    return "no param takes that type"


def _holds_every(wide: DType, narrow: DType) -> bool:
    if narrow.is_float:
        return wide.is_float and wide.size > narrow.size
    if wide.is_float:
        return narrow.integers[-1] <= 2 << dtypes.FORMATS[wide].fraction_bits
    return narrow.integers[0] in wide.integers and narrow.integers[-1] in wide.integers
