"""Makes arguments from a header's `input` lines, and checks results against its `expect` lines."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.dtypes import F8_TYPES, DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header import sample_shapes, strings
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import notation, tolerances
from warpforth.harness.elements import Data, converted, shortest_numbers
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, quoted

_RANDOM_INTEGERS_BELOW = 100
_BYTES_AROUND = 40

# An array's first values, which zeros follow, or the name of a pattern.
Initialiser = Sequence[int | float] | Data | str


class Difference(NamedTuple):
    """One element that is not as an `expect` line says. Both values are text if the line does not use decimal."""

    name: str
    element: int
    expected: int | float | str
    actual: int | float | str


class Mismatch(NamedTuple):
    """The elements of one array that differ from its `expect` lines."""

    name: str
    dtype: DType
    sample: Sample
    elements: list[int]  # the flat index of each wrong element, in order
    positions: list[int]  # the index of each one's value in the sample
    actual: list[int | float]

    def differences(self) -> Iterator[Difference]:
        for element, position, found in zip(self.elements, self.positions, self.actual, strict=True):
            text = self.sample.tokens[position].text
            expected, actual = (notation.as_written(n, self.dtype, text) for n in (self.sample.values[position], found))
            yield Difference(self.name, element, expected, actual)


def make_array(name: str, dtype: DType, shape: tuple[int, ...], initialiser: Initialiser = ()) -> Data:
    """Makes the argument of the param `name`. The name seeds the `random` pattern, so that runs repeat."""
    length = math.prod(shape)
    try:
        data = np.zeros(length, numpy_type(dtype))
        with np.errstate(over="ignore"):
            if not isinstance(initialiser, str):
                if len(initialiser) > length:
                    raise ArgumentError(
                        f"{quoted(name)} holds {count(length, 'value')}, but was given {len(initialiser):,}"
                    )
                data[: len(initialiser)] = converted(initialiser, dtype)
            elif initialiser == "random":
                generator = np.random.default_rng(zlib.crc32(name.casefold().encode()))
                if dtype.is_float:
                    data[:] = converted(generator.random(length), dtype)
                else:
                    data[:] = generator.integers(min(_RANDOM_INTEGERS_BELOW, dtype.integers.stop), size=length)
            elif initialiser == "arange":  # assigning converts any other type, and makes no copy
                data[:] = converted(np.arange(length), dtype) if dtype in F8_TYPES else np.arange(length)
            else:
                data[:] = 1
    except (MemoryError, ValueError):
        raise ArgumentError(f"there is not enough memory for the {length:,} elements of {quoted(name)}") from None
    return data.reshape(shape)


def arguments(
    header: Header,
    given: Mapping[str, Initialiser] | None = None,
    dimensions: Mapping[str, int] | None = None,
    *,
    fills_arrays: bool = True,
) -> dict[str, Data]:
    """Makes every param's argument from its sample data, unless that is `none`.

    `given` replaces the sample data of some params, and `dimensions` that of scalars that are dimensions.
    Without `fills_arrays` the arrays hold zeros, which take no time or memory until they are read.
    """
    given, known = given or {}, sample_shapes.dimensions(header, dimensions or {})

    def sample(param: Scalar | Array) -> Data:
        if param.name in known:
            return make_array(param.name, dtypes.I64, (), [known[param.name]])
        shape = sample_shapes.shape(header, param, known) if isinstance(param, Array) else ()
        declared = header.inputs.get(param.name, Sample())
        initialiser = given.get(param.name, declared.pattern or declared.values[: math.prod(shape)])
        takes_any_length = isinstance(param, Array) and param.shape == (None,)
        if takes_any_length and param.name in given and not isinstance(initialiser, str):
            shape = (len(initialiser),)
        return make_array(param.name, param.dtype, shape, initialiser if fills_arrays or not shape else ())

    left_out = header.left_out_of_samples - given.keys()
    return {param.name: sample(param) for param in header.params if param.name not in left_out}


def mismatches(header: Header, results: Mapping[str, Data]) -> Iterator[Mismatch]:
    """Compares the arguments, after a launch, with the `expect` lines."""
    for param in header.params:
        if (sample := header.expects.get(param.name)) is None or param.name not in results:
            continue
        whole = results[param.name].ravel()
        places = [(n, element) for n, element in enumerate(sample.elements(len(whole))) if 0 <= element < len(whole)]
        actual = whole[[element for _, element in places]]
        expected = converted([sample.values[n] for n, _ in places], param.dtype)
        if wrong := np.flatnonzero(~tolerances.matches(header, param.dtype, actual, expected)).tolist():
            positions, elements = map(list, zip(*(places[each] for each in wrong), strict=True))
            yield Mismatch(param.name, param.dtype, sample, elements, positions, shortest_numbers(actual[wrong]))


def diagnose(mismatch: Mismatch, analysis: Analysis) -> Diagnostic:
    """The `expect-failed` error for a mismatch, which marks the first expected value that was not met."""
    sample, first = mismatch.sample, next(mismatch.differences())
    return Diagnostic(
        *analysis.place(sample.span_of(mismatch.positions[0])),
        "expect-failed",
        Severity.ERROR,
        f"element {first.element} of {quoted(first.name)} is {first.actual}, not {first.expected}",
        analysis.source,
        f"wrong: {len(mismatch.elements):,} of {count(len(sample.values), 'expected value')}",
        help=_text_found(mismatch),
    )


def _text_found(mismatch: Mismatch) -> str:
    """What the array holds in place of the first string that is not met, around the first wrong byte."""
    sample, first = mismatch.sample, mismatch.positions[0]
    if not strings.is_string(sample.tokens[first].text):
        return ""
    nearby = range(max(first - _BYTES_AROUND, 0), min(first + _BYTES_AROUND, len(sample.values)))
    wrong = dict(zip(mismatch.positions[: 2 * _BYTES_AROUND], mismatch.actual, strict=False))
    values = (wrong.get(n, sample.values[n]) for n in nearby if sample.tokens[n] is sample.tokens[first])
    return f"there the array holds {strings.written(bytes(mismatch.dtype.bits_of(int(n)) for n in values))}"
