"""A kernel with the arguments to try it on: its sample data, and whatever `--set` puts in its place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from warpforth import dtypes, limits
from warpforth.errors import ArgumentError
from warpforth.frontend.analysis import Analysis
from warpforth.frontend.header import Header
from warpforth.frontend.source import printable, quoted
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.names import ParamNames
from warpforth.runtime.recipe import Recipe, require_kernel
from warpforth.runtime.signature import Signature

if TYPE_CHECKING:
    from warpforth.runtime.samples import Data, Filling


class Trial(NamedTuple):
    analysis: Analysis
    kernel: Kernel
    args: dict[str, Data]


def assignments(header: Header, option: str, texts: Sequence[str]) -> Iterator[tuple[Scalar | Array, str]]:
    names, seen = ParamNames(header.name, header.params), set()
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
    dimensions = {p.name: _dimension(p, given[p.name]) for p in texts if isinstance(p, Scalar) and p.is_dimension}
    arrays = {p.name: each for p in texts if isinstance(p, Array) and isinstance(each := given[p.name], np.ndarray)}
    records = {name: ndarray.describe(array) for name, array in arrays.items()}
    reading = Signature(analysis.header, analysis.defines).read(records, dimensions)
    if reading.defines:
        analysis = Recipe.of(analysis).analyse(reading.defines)
    kernel, dimensions = Kernel(analysis, fma=fma), _listed_lengths(texts, given) | reading.dimensions | dimensions
    paths = {param.name: printable(text[1:]) for param, text in texts.items()}
    for param in analysis.header.params:
        if isinstance(loaded := given.get(param.name), np.ndarray):
            if loaded.dtype.name != param.dtype.numpy_name:
                held = f"{paths[param.name]} holds {printable(str(loaded.dtype))}"
                raise ArgumentError(
                    f"{quoted(param.name)} is {param.dtype}, but {held}: save it as {param.dtype.numpy_name}"
                )
            given[param.name] = loaded.ravel()
    args = samples.arguments(analysis.header, given, dimensions)
    # The launch then checks each file's shape against the others'.
    args |= {name: array for name, array in arrays.items() if array.ndim > 1 and args[name].ndim > 1}
    return Trial(analysis, kernel, args)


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
