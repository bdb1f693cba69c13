"""Makes arguments from a header's `input` lines, and checks results against its `expect` lines."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import tolerances
from warpforth.harness.elements import Data, shortest_numbers
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, quoted

_RANDOM_INTEGERS_BELOW = 100

# An array's first values, which zeros follow, or the name of a pattern.
Initialiser = Sequence[int | float] | Data | str


class Mismatch(NamedTuple):
    """The elements of one array that differ from its `expect` lines."""

    name: str
    elements: list[int]  # the flat index of each wrong element, in order
    expected: list[int | float]
    actual: list[int | float]
    first_position: int  # the index of the first wrong element's value among those that the `expect` lines list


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
                data[: len(initialiser)] = initialiser
            elif initialiser == "random":
                generator = np.random.default_rng(zlib.crc32(name.casefold().encode()))
                data[:] = (
                    generator.random(length)
                    if dtype.is_float
                    else generator.integers(_RANDOM_INTEGERS_BELOW, size=length)
                )
            else:
                data[:] = np.arange(length) if initialiser == "arange" else 1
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
    """Makes every param's argument from its sample data.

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

    return {param.name: sample(param) for param in header.params}


def mismatches(header: Header, results: Mapping[str, Data]) -> Iterator[Mismatch]:
    """Compares the arguments, after a launch, with the `expect` lines."""
    for param in header.params:
        if (sample := header.expects.get(param.name)) is None:
            continue
        whole = results[param.name].ravel()
        places = [(n, element) for n, element in enumerate(sample.elements(len(whole))) if 0 <= element < len(whole)]
        actual = whole[[element for _, element in places]]
        with np.errstate(all="ignore"):
            expected = np.array([sample.values[n] for n, _ in places]).astype(actual.dtype)
        if wrong := np.flatnonzero(~tolerances.matches(header, param.dtype, actual, expected)).tolist():
            positions, elements = map(list, zip(*(places[each] for each in wrong), strict=True))
            listed = [sample.values[n] for n in positions]
            yield Mismatch(param.name, elements, listed, shortest_numbers(actual[wrong]), positions[0])


def diagnose(mismatch: Mismatch, analysis: Analysis) -> Diagnostic:
    """The `expect-failed` error for a mismatch, which marks the first expected value that was not met."""
    sample = analysis.header.expects[mismatch.name]
    element = f"element {mismatch.elements[0]} of {quoted(mismatch.name)}"
    return Diagnostic(
        *analysis.place(sample.tokens[mismatch.first_position]),
        "expect-failed",
        Severity.ERROR,
        f"{element} is {mismatch.actual[0]}, not {mismatch.expected[0]}",
        analysis.source,
        f"wrong: {len(mismatch.elements):,} of {count(len(sample.values), 'expected value')}",
    )
