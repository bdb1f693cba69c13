"""A kernel with the arguments to try it on: its sample data, and whatever `--set` puts in its place."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from warpforth import dtypes, limits
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend import sample_shapes
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.header import Header
from warpforth.frontend.source import printable, quoted
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.names import ParamNames
from warpforth.runtime.recipe import Recipe, require_kernel, unsuited
from warpforth.runtime.signature import Reading, Signature

if TYPE_CHECKING:
    from warpforth.runtime.samples import Data, Filling


class Trial(NamedTuple):
    analysis: Analysis
    kernel: Kernel
    args: dict[str, Data]


class _Listed(NamedTuple):
    """Values that are too many for an array with one dimension, as if they were an array of their own."""

    shape: tuple[int]
    length: int
    dtype: str = ""  # they decide no type

    @classmethod
    def of(cls, param: Array, values: Filling) -> _Listed | None:
        if isinstance(values, list) and len(param.shape) == 1 and len(values) > (param.length or math.inf):
            return cls((len(values),), len(values))
        return None


def assignments(header: Header, option: str, texts: Sequence[str]) -> Iterator[tuple[Scalar | Array, str]]:
    names, seen = ParamNames(header.name, header.params, header.overridable), set()
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise ArgumentError(f"{option} takes NAME={'VALUES' if option == '--set' else 'FILE'}, not {quoted(text)}")
        param = header.params[names.position(name.strip())]
        if param in seen and option == "--set":
            raise ArgumentError(f"{quoted(param.name)} is set twice")
        seen.add(param)
        yield param, value


def prepare(analysis: Analysis, settings: Sequence[str], *, fma: bool) -> Trial:
    """A .npy file decides dimensions, constants and types as an array does in Python. Listed values decide a length."""
    require_kernel(analysis)

    import numpy as np

    from warpforth.cli import data
    from warpforth.runtime import samples
    from warpforth.runtime.arrays import ndarray

    texts = dict(assignments(analysis.header, "--set", settings))
    given = {param.name: data.from_setting(param, text) for param, text in texts.items()}
    paths = {param.name: printable(text[1:]) for param, text in texts.items()}
    dimensions = {
        p.name: _dimension(p, _flat(p, given[p.name], paths[p.name]))
        for p in texts
        if isinstance(p, Scalar) and p.is_dimension
    }
    arrays = {p.name: each for p in texts if isinstance(p, Array) and isinstance(each := given[p.name], np.ndarray)}
    records = {name: ndarray.describe(array) for name, array in arrays.items()}
    # A list is followed by zeros if it is short, so it has a say in a constant only if it would not fit.
    lists = {p.name: _Listed.of(p, given[p.name]) for p in texts if isinstance(p, Array)}
    overlong = {name: listed for name, listed in lists.items() if listed}
    reading = Signature(analysis.header, analysis.defines).read({**records, **overlong}, dimensions)
    analysis = _variant(analysis, reading)
    kernel, dimensions = Kernel(analysis, fma=fma), _listed_lengths(texts, given) | reading.dimensions | dimensions
    dimensions = _enough_rows(analysis.header, given, dimensions) | dimensions
    given = {p.name: _flat(p, given[p.name], paths[p.name]) for p in analysis.header.params if p.name in given}
    args = samples.arguments(analysis.header, given, dimensions)
    # The launch then checks each file's shape against the others'.
    args |= {name: array for name, array in arrays.items() if array.ndim > 1 and args[name].ndim > 1}
    return Trial(analysis, kernel, args)


def _flat(param: Scalar | Array, filling: Filling, path: str) -> Filling:
    """An array from a file is never converted."""
    if isinstance(filling, Sequence):
        return filling
    if filling.dtype.name != param.dtype.numpy_name:
        held = f"{path} holds {printable(str(filling.dtype))}"
        raise ArgumentError(f"{quoted(param.name)} is {param.dtype}, but {held}: save it as {param.dtype.numpy_name}")
    return filling.ravel()


def _variant(base: Analysis, reading: Reading) -> Analysis:
    if not reading.defines:
        return base
    analysis = Recipe.of(base).analyse(reading.defines)
    try:
        require_kernel(analysis)
    except CompileError as error:
        raise unsuited(reading, error) from None
    return analysis


def _dimension(param: Scalar, filling: Filling) -> int:
    from warpforth.runtime import samples

    number = int(samples.make(param.name, dtypes.I64, (), filling))
    if not 0 <= number <= limits.DIMENSION:
        raise ArgumentError(f"{quoted(param.name)} is a dimension, and so runs from 0 to 2^31-1")
    return number


def _listed_lengths(params: Mapping[Scalar | Array, str], given: Mapping[str, Filling]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for param in params:
        shape, values = param.shape if isinstance(param, Array) else (), given[param.name]
        if len(shape) == 1 and isinstance(shape[0], Scalar) and isinstance(values, list):
            lengths[shape[0].name] = max(len(values), lengths.get(shape[0].name, 0))
    return lengths


def _enough_rows(header: Header, given: Mapping[str, Filling], settled: Mapping[str, int]) -> dict[str, int]:
    """Where a table is larger than the sample data, and one of its array's dimensions is still open, that grows."""
    sampled, grown = sample_shapes.dimensions(header, settled), dict[str, int]()
    for array in header.arrays:
        unsettled = [each for each in array.shape if isinstance(each, Scalar) and each.name not in settled]
        if isinstance(values := given.get(array.name), list) and len(unsettled) == 1:
            name = unsettled[0].name
            if row := math.prod(sample_shapes.shape(header, array, sampled | {name: 1})):
                grown[name] = max(-(-len(values) // row), grown.get(name, sampled[name]))
    return grown
