"""What the arrays of a call decide: the dimensions, constants and element types that the caller left out."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from warpforth import dtypes, limits
from warpforth.diagnostics.diagnostic import worth_showing
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError, CompileError
from warpforth.ir.solving import solve
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.interface import HostFormula, Signature
from warpforth.runtime.launch.refusals import refusal
from warpforth.runtime.views.view import ArrayView
from warpforth.text import quoted


class Shaped(Protocol):
    @property
    def dtype(self) -> DType | str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...


class InferredArguments(NamedTuple):
    """Each table is by the name as it is declared."""

    defines: dict[str, str]  # the constants and types that differ from the header's
    dimensions: dict[str, int]  # scalar params
    origins: dict[str, str]  # the array that decided each


def infer(signature: Signature, arrays: Mapping[str, Shaped], given: Collection[str] = ()) -> InferredArguments:
    """The first array to show a thing decides it. `given` names the scalars that the caller has passed.

    The scalars that show only in expressions are left to `solve_dimensions`, since they may depend on the defines.
    """
    inferred = InferredArguments({}, {}, {})
    scalars = {param.name for param in signature.params if isinstance(param, Scalar)}
    for array_name, array in arrays.items():
        pattern = signature.patterns[array_name]
        shown: list[tuple[str | None, object]] = []
        # Plain bytes have no sign, so they leave a `type` that is i8 as it is.
        keeps_type = isinstance(array, ArrayView) and array.is_raw and array.serves_for(pattern.array.dtype)
        if isinstance(array.dtype, DType) and not keeps_type:
            shown.append((pattern.type_name, array.dtype))
        shown += zip(pattern.dimension_names, shown_extents(pattern.array, array.shape) or (), strict=False)
        for name, value in shown:
            if name is None or name in inferred.origins or name in given:
                continue
            if isinstance(value, int) and value > limits.DIMENSION:
                advice = "give it more dimensions, or declare it as `[]`"
                raise refusal(pattern.array, f"{quoted(name)} would be {value:,}, past 2^31-1: {advice}")
            if name in scalars and isinstance(value, int):
                inferred.dimensions[name] = value
            elif name not in signature.inferable:
                continue
            elif signature.inferable[name] != str(value):
                inferred.defines[name] = str(value)
            inferred.origins[name] = array_name
    _solve_constants(signature, arrays, inferred)
    return inferred


def shown_extents(param: Array, shape: Sequence[Any]) -> tuple[Any, ...] | None:
    """What an array of this shape shows for each of the param's dimensions, or None if it has another rank."""
    merged = len(shape) - len(param.shape) + 1  # how many axes the first dimension would stand for
    if len(param.shape) == 1 or (param.merges_leading and merged >= 0):
        return math.prod(shape[:merged]), *shape[merged:]
    return tuple(shape) if merged == 1 else None


def _equations(signature: Signature, arrays: Mapping[str, Shaped]) -> Iterator[tuple[str, HostFormula, int]]:
    """Each dimension that is an expression, with its array's name and the extent that the array shows for it."""
    for name, array in arrays.items():
        pattern = signature.patterns[name]
        for formula, extent in zip(pattern.formulas, shown_extents(pattern.array, array.shape) or (), strict=False):
            if formula:
                yield name, formula, extent


def _solved(signature: Signature, formula: HostFormula, known: Mapping[str, Any], name: str, extent: int) -> int | None:
    return solve(lambda value: formula.value(signature.precision, {**known, name: value}), extent)


def _solve_constants(signature: Signature, arrays: Mapping[str, Shaped], inferred: InferredArguments) -> None:
    """Lets an expression of constants alone decide the only one of them that is still open."""
    for array_name, formula, extent in _equations(signature, arrays):
        constants = formula.expression.constants
        unknown = [name for name in constants if name in signature.inferable and name not in inferred.origins]
        if formula.expression.scalars or len(unknown) != 1:
            continue
        (name,) = unknown
        decided = {each: int(inferred.defines[each]) for each in constants if each in inferred.defines}
        if (value := _solved(signature, formula, decided, name, extent)) is not None:
            inferred.origins[name] = array_name
            if value != constants[name]:
                inferred.defines[name] = str(value)


def solve_dimensions(
    signature: Signature, arrays: Mapping[str, Shaped], given: Mapping[str, int | float], inferred: InferredArguments
) -> None:
    """Adds to `inferred` each scalar that is an expression's only unknown, if just one value of it fits the array."""
    pending, before = list(_equations(signature, arrays)), -1
    while before != len(inferred.dimensions):
        before = len(inferred.dimensions)
        for array_name, formula, extent in pending:
            known = {**inferred.dimensions, **given}
            unknown = [name for name in formula.expression.scalars if name not in known]
            if len(unknown) == 1 and (value := _solved(signature, formula, known, unknown[0], extent)) is not None:
                inferred.dimensions[unknown[0]], inferred.origins[unknown[0]] = value, array_name


def unsuited_error(inferred: InferredArguments, error: CompileError) -> ArgumentError:
    """Blames the arrays for the errors that their defines bring, since the source is sound without them."""
    causes = (
        f"{quoted(inferred.origins[name])} makes {quoted(name)} {value}" for name, value in inferred.defines.items()
    )
    blamed = [each for each in error.diagnostics if each.severity == "error"]
    details = map(str, worth_showing(blamed))
    return ArgumentError("\n\n".join([f"{', '.join(causes)}, which the kernel is not written for", *details]))


def require_no_new_rounding(specialized: Signature, declared: Signature) -> None:
    """Refuses an array that makes a `type` f64 in a kernel whose precision is f32."""
    for name, type_name in _rounded(specialized).items():
        if name not in _rounded(declared):
            raise ArgumentError(
                f"{quoted(name)} holds float64, but the kernel's precision is f32, which would round its values: "
                f"write {quoted(f'precision {type_name}')} in the header"
            )


def _rounded(signature: Signature) -> dict[str, str]:
    """The arrays whose `type` is wider than the precision, each with that type's name."""
    patterns = signature.patterns.items() if signature.precision.is_single else ()
    return {name: each.type_name for name, each in patterns if each.type_name and each.array.dtype == dtypes.F64}
