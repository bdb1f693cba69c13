"""A kernel's sample data as arguments, and its `expect` lines as a verdict."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth import dtypes
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, quoted

# Loose enough for fused and reordered sums, and for each device's exponential. The first is relative to the
# expected value; the second to the largest one in the array, and is what an expected 0 is measured against.
_TOLERANCES = {dtypes.F64: (1e-9, 1e-12), dtypes.F32: (1e-4, 1e-6), dtypes.F16: (2e-3, 1e-4), dtypes.BF16: (2e-2, 1e-3)}
_FLOOR_OF_COMPUTED = 10  # times the precision's
_RANDOM_INTEGERS_BELOW = 100
_PIECE = 2**16  # elements

Data = NDArray[Any]
# Leading values, or the name of a pattern.
Filling = Sequence[int | float] | Data | str


class Mismatch(NamedTuple):
    name: str
    elements: list[int]  # those that are wrong, in row-major order
    positions: list[int]  # of each one's expected value, among those that are listed
    first_actual: int | float


def make(name: str, dtype: DType, shape: tuple[int, ...], filling: Filling = ()) -> Data:
    length = math.prod(shape)
    try:
        data = np.zeros(length, numpy_type(dtype))
        with np.errstate(over="ignore"):
            if not isinstance(filling, str):
                if len(filling) > length:
                    raise ArgumentError(
                        f"{quoted(name)} holds {count(length, 'value')}, but was given {len(filling):,}"
                    )
                data[: len(filling)] = filling
            elif filling == "random":
                generator = np.random.default_rng(zlib.crc32(name.casefold().encode()))
                data[:] = (
                    generator.random(length)
                    if dtype.is_float
                    else generator.integers(_RANDOM_INTEGERS_BELOW, size=length)
                )
            else:
                data[:] = np.arange(length) if filling == "arange" else 1
    except (MemoryError, ValueError):
        raise ArgumentError(f"there is not enough memory for the {length:,} elements of {quoted(name)}") from None
    return data.reshape(shape)


def arguments(
    header: Header, given: Mapping[str, Filling] | None = None, dimensions: Mapping[str, int] | None = None
) -> dict[str, Data]:
    """`given` stands in for the header's samples, and `dimensions` for those of the scalars that are dimensions."""
    given, known = given or {}, sample_shapes.dimensions(header, dimensions or {})

    def sample(param: Scalar | Array) -> Data:
        if param.name in known:
            return make(param.name, dtypes.I64, (), [known[param.name]])
        shape = sample_shapes.shape(header, param, known) if isinstance(param, Array) else ()
        declared = header.inputs.get(param.name, Sample())
        filling = given.get(param.name, declared.pattern or declared.values[: math.prod(shape)])
        is_open = isinstance(param, Array) and param.shape == (None,) and param.name in given
        return make(
            param.name, param.dtype, (len(filling),) if is_open and not isinstance(filling, str) else shape, filling
        )

    return {param.name: sample(param) for param in header.params}


def mismatches(header: Header, results: Mapping[str, Data]) -> Iterator[Mismatch]:
    for param in header.params:
        if (sample := header.expects.get(param.name)) is None:
            continue
        whole = results[param.name].ravel()
        places = [(n, element) for n, element in enumerate(sample.elements(len(whole))) if 0 <= element < len(whole)]
        actual = whole[[element for _, element in places]]
        with np.errstate(all="ignore"):
            expected = np.array([sample.values[n] for n, _ in places]).astype(actual.dtype)
        if wrong := np.flatnonzero(~agreement(header, param.dtype, actual, expected)).tolist():
            positions, elements = map(list, zip(*(places[each] for each in wrong), strict=True))
            yield Mismatch(param.name, elements, positions, shortest(actual[wrong[:1]])[0])


def agreement(header: Header, dtype: DType, actual: Data, expected: Data, *, is_computed: bool = False) -> Data:
    """Which elements are as expected, flat. Values that a kernel computed have rounding errors of their own."""
    if not dtype.is_float or not actual.size:
        return np.equal(actual, expected).ravel()
    relative, floor = max(_TOLERANCES[dtype], _TOLERANCES[header.precision.dtype])
    if is_computed:
        floor = max(floor, _FLOOR_OF_COMPUTED * _TOLERANCES[header.precision.dtype][1])

    def doubles(values: Data) -> Iterator[Data]:
        return (piece.astype(np.float64) for piece in pieces(values))

    with np.errstate(all="ignore"):
        scale = max(np.abs(piece[np.isfinite(piece)]).max(initial=0.0) for piece in doubles(expected)) or 1.0
        pairs = zip(doubles(actual), doubles(expected), strict=True)
        return np.concatenate([np.isclose(*pair, relative, floor * scale, equal_nan=True) for pair in pairs])


def pieces(values: Data) -> Iterator[Data]:
    """Flat, and few enough at a time that converting them costs no memory."""
    flat = values.ravel()
    return (flat[start : start + _PIECE] for start in range(0, len(flat), _PIECE))


def shortest(values: Data) -> list[int | float]:
    """Flat, and each narrow float as the double with the fewest digits that rounds to it."""
    flat = values.ravel()
    if flat.dtype.kind in "iu" or flat.dtype.itemsize == 8:
        return list(flat.tolist())
    with np.errstate(all="ignore"):
        found = flat.astype(np.float64)
        # ml_dtypes always prints six digits. Four tell any two bf16s apart.
        tries = [flat.astype(str)] if flat.dtype.kind == "f" else [np.char.mod(f"%.{n}g", found) for n in (4, 3, 2, 1)]
        for spelt in tries:
            doubles = spelt.astype(np.float64)
            found = np.where(doubles.astype(flat.dtype) == flat, doubles, found)
    return list(found.tolist())


def diagnose(mismatch: Mismatch, analysis: Analysis) -> Diagnostic:
    sample, first = analysis.header.expects[mismatch.name], mismatch.positions[0]
    element = f"element {mismatch.elements[0]} of {quoted(mismatch.name)}"
    return Diagnostic(
        *analysis.place(sample.tokens[first]),
        "expect-failed",
        Severity.ERROR,
        f"{element} is {mismatch.first_actual}, not {sample.values[first]}",
        analysis.source,
        f"wrong: {len(mismatch.elements):,} of {count(len(sample.values), 'expected value')}",
    )
