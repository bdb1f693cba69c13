"""What the arrays of a call decide: the dimensions, constants and element types that the caller left out."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from warpforth import dtypes, limits
from warpforth.diagnostics.diagnostic import worth_showing
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError, CompileError
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.interface import Signature
from warpforth.text import quoted


class Shaped(Protocol):
    @property
    def dtype(self) -> DType | str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def length(self) -> int: ...


class InferredArguments(NamedTuple):
    """Each table is by the name as it is declared."""

    defines: dict[str, str]  # the constants and types that differ from the header's
    dimensions: dict[str, int]  # scalar params
    origins: dict[str, str]  # the array that decided each


def infer(signature: Signature, arrays: Mapping[str, Shaped], given: Collection[str] = ()) -> InferredArguments:
    """The first array to show a thing decides it. `given` names the scalars that the caller has passed."""
    inferred = InferredArguments({}, {}, {})
    scalars = {param.name for param in signature.params if isinstance(param, Scalar)}
    for array_name, array in arrays.items():
        pattern = signature.patterns[array_name]
        shape = (array.length,) if len(pattern.dimension_names) == 1 else array.shape
        shown: list[tuple[str | None, object]] = []
        if isinstance(array.dtype, DType):
            shown.append((pattern.type_name, array.dtype))
        if len(shape) == len(pattern.dimension_names):
            shown += zip(pattern.dimension_names, shape, strict=True)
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
    return inferred


def refusal(param: Array, reason: str) -> ArgumentError:
    """The error for an array that does not suit its param."""
    return ArgumentError(f"{quoted(param.name)} is {param.written_type}, but {reason}")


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
