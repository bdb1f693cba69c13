"""What the arrays of a call decide: the dimensions, constants and element types that the caller left out."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header.model import Header
from warpforth.ir.types import Array, Scalar
from warpforth.text import quoted

_PARTS = {"complex64": dtypes.F32, "complex128": dtypes.F64}
_SIGNIFICANT_BITS = {dtypes.BF16: 8, dtypes.F16: 11, dtypes.F32: 24, dtypes.F64: 53}


class Shaped(Protocol):
    @property
    def dtype(self) -> DType | str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def length(self) -> int: ...


class Reading(NamedTuple):
    """Each table is by the name as it is declared."""

    defines: dict[str, str]  # the constants and types that differ from the header's
    dimensions: dict[str, int]  # scalar params
    origins: dict[str, str]  # the array that decided each


class _Pattern(NamedTuple):
    array: Array
    element: str | None  # the name of a `type`
    dimensions: tuple[str | None, ...]  # None for a number


class Signature:
    def __init__(self, header: Header, overridden: Collection[str]) -> None:
        def declared(key: str) -> str | None:
            return header.declarations[key].arguments[0].text if key in header.declarations else None

        self._patterns: dict[str, _Pattern] = {}
        used: set[str] = set()
        for array in (param for param in header.params if isinstance(param, Array)):
            element, dimensions = header.spelt_types[array.name.casefold()]
            keys = [token.key for token in dimensions or ()]
            self._patterns[array.name] = _Pattern(array, declared(element.key), tuple(map(declared, keys)))
            used.update(keys)
        settled = {name.casefold() for name in overridden} | _derived(header, used)
        values = {key: str(dtype) for key, dtype in header.types.items()}
        values |= {key: constant.text for key, constant in header.constants.items()}
        self._open = {declared(key): value for key, value in values.items() if key not in settled}
        self._scalars = {param.name for param in header.params if isinstance(param, Scalar)}

    def read(self, arrays: Mapping[str, Shaped], given: Collection[str]) -> Reading:
        """The first array to show a thing decides it. `given` names the scalars that the caller has passed."""
        reading = Reading({}, {}, {})
        for name, array in arrays.items():
            pattern = self._patterns[name]
            shape = (array.length,) if len(pattern.dimensions) == 1 else array.shape
            shown: list[tuple[str | None, object]] = [(pattern.element, array.dtype)] * isinstance(array.dtype, DType)
            shown += zip(pattern.dimensions, shape, strict=True) if len(shape) == len(pattern.dimensions) else ()
            for what, value in shown:
                if what is None or what in reading.origins or what in given:
                    continue
                if isinstance(value, int) and value > limits.DIMENSION:
                    advice = "give it more dimensions, or declare it as `[]`"
                    raise refusal(pattern.array, f"{quoted(what)} would be {value:,}, past 2^31-1: {advice}")
                if what in self._scalars and isinstance(value, int):
                    reading.dimensions[what] = value
                elif what not in self._open:
                    continue
                elif self._open[what] != str(value):
                    reading.defines[what] = str(value)
                reading.origins[what] = name
        return reading

    def check_type(self, param: Array, array: Shaped, reading: Reading, *, is_written: bool) -> None:
        if array.dtype != param.dtype:
            held = array.dtype.numpy_name if isinstance(array.dtype, DType) else array.dtype
            element = self._patterns[param.name].element
            origin = reading.origins.get(element or "")
            why = f", and must be {param.dtype.numpy_name}, as {quoted(origin)} is" if origin else ""
            advice = _type_advice(array.dtype, param.dtype, is_written=is_written)
            raise refusal(param, f"the array holds {held}{why}: {advice}")

    def length(self, param: Array, array: Shaped, scalars: Mapping[str, int | float], reading: Reading) -> int:
        """The elements that the kernel may reach."""
        if param.shape == (None,):
            return array.length
        names, wanted, length = self._patterns[param.name].dimensions, [], 1
        for extent in param.shape:
            if isinstance(extent, Scalar) and extent.name not in scalars:
                advice = f"pass {quoted(extent.name)}, or an array with {len(param.shape)} dimensions"
                raise refusal(param, f"the array's shape is {array.shape}: {advice}")
            wanted.append(int(scalars[extent.name]) if isinstance(extent, Scalar) else extent or 0)
            length *= wanted[-1]
        if len(array.shape) <= 1 or len(wanted) == 1:
            # An array may be longer than a number in the header, but a name must mean one thing.
            if array.length == length or (array.length > length and not any(names)):
                return length
            found = f"has {'only ' * (array.length < length)}{array.length:,} element{'s' * (array.length != 1)}"
        elif array.shape == tuple(wanted):
            return length
        else:
            found = f"has the shape {array.shape}"
        facts = [
            f"{quoted(name)} is {extent:,}"
            + (f" (from {quoted(reading.origins[name])})" if name in reading.origins else "")
            for name, extent in dict(zip(names, wanted, strict=True)).items()
            if name and reading.origins.get(name) != param.name
        ]
        raise refusal(param, f"the array {found}{', and ' * bool(facts)}{', '.join(facts)}")


def refusal(param: Array, reason: str) -> ArgumentError:
    return ArgumentError(f"{quoted(param.name)} is {param.spelt_type}, but {reason}")


def copy_back(is_written: bool) -> str:
    """Ends any advice that makes a copy, since the kernel's results would stay in that."""
    return ", and read the results from that copy" if is_written else ""


def _type_advice(held: DType | str, wanted: DType, *, is_written: bool) -> str:
    """A conversion is advised only if it keeps every value."""
    if isinstance(held, str) and (part := _PARTS.get(held)):
        view = f"pass a view of its real and imaginary parts, `array.view('{part.numpy_name}')` or `torch.view_as_real`"
        return view if part == wanted else f"{view}, to a param of {part}"
    if held == "bool" or (isinstance(held, DType) and _holds_every(wanted, held)):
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
        return 8 * narrow.size <= _SIGNIFICANT_BITS[wide]
    return narrow.integers[0] in wide.integers and narrow.integers[-1] in wide.integers


def _derived(header: Header, dimensions: set[str]) -> set[str]:
    """The constants that are worked out from a dimension. An array must agree with those, and cannot change them."""
    derived: set[str] = set()
    for key, formula in header.formulas.items():
        if any(name in dimensions or name in derived for name in formula.unit.parse.found):
            derived.add(key)
    return derived
