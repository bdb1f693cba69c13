"""A kernel's sample data as arguments, and its `expect` lines as a verdict."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth.errors import ArgumentError
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.diagnostics import Diagnostic
from warpforth.frontend.header import Header
from warpforth.frontend.problems import Severity, count
from warpforth.frontend.samples import Sample
from warpforth.frontend.source import quoted
from warpforth.ir.types import Array, Scalar

# Loose enough for fused and reordered sums, and for each device's exponential.
RELATIVE_TOLERANCE = 1e-9
# Of the largest expected value: what an expected 0 is measured against.
_FLOOR = 1e-12
_RANDOM_INTEGERS_BELOW = 100

Data = NDArray[Any]


class Mismatch(NamedTuple):
    name: str
    elements: list[int]  # those that are wrong
    first_actual: int | float


def make(param: Scalar | Array, values: Sequence[int | float] | Data = (), pattern: str | None = None) -> Data:
    """An array that starts with `values`, or follows a pattern. A scalar's has no dimensions."""
    length, dtype = param.length if isinstance(param, Array) else 1, param.dtype.numpy_name
    if len(values) > length:
        raise ArgumentError(f"{quoted(param.name)} holds {count(length, 'value')}, but was given {len(values):,}")
    data: Data
    try:
        if pattern == "random":
            generator = np.random.default_rng(zlib.crc32(param.name.casefold().encode()))
            data = (
                generator.random(length)
                if param.dtype.is_float
                else generator.integers(_RANDOM_INTEGERS_BELOW, size=length)
            )
        elif pattern:
            data = np.arange(length, dtype=dtype) if pattern == "arange" else np.ones(length, dtype)
        else:
            data = np.zeros(length, dtype)
            data[: len(values)] = values
    except MemoryError:
        raise ArgumentError(f"there is not enough memory for the {length:,} elements of {quoted(param.name)}") from None
    return data if isinstance(param, Array) else data.reshape(())


def arguments(header: Header, given: Mapping[str, Data] | None = None) -> dict[str, Data]:
    def sample(param: Scalar | Array) -> Data:
        declared = header.inputs.get(param.name, Sample())
        return make(param, declared.values, declared.pattern)

    return {p.name: given[p.name] if given and p.name in given else sample(p) for p in header.params}


def mismatches(header: Header, results: Mapping[str, Data]) -> Iterator[Mismatch]:
    for name, sample in header.expects.items():
        actual = results[name][: len(sample.values)]
        expected = np.array(sample.values, actual.dtype)
        if actual.dtype.kind == "f":
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.0) or 1.0
            with np.errstate(all="ignore"):
                right = np.isclose(actual, expected, RELATIVE_TOLERANCE, _FLOOR * scale, equal_nan=True)
        else:
            right = actual == expected
        if wrong := np.flatnonzero(~right).tolist():
            yield Mismatch(name, wrong, actual[wrong[0]].item())


def diagnose(mismatch: Mismatch, analysis: Analysis) -> Diagnostic:
    sample, first = analysis.header.expects[mismatch.name], mismatch.elements[0]
    return Diagnostic(
        *analysis.place(sample.tokens[first]),
        "expect-failed",
        Severity.ERROR,
        f"element {first} of {quoted(mismatch.name)} is {mismatch.first_actual}, not {sample.values[first]}",
        analysis.source,
        f"wrong: {len(mismatch.elements):,} of {count(len(sample.values), 'expected value')}",
    )
