"""A kernel with the arguments to try it on: its sample data, and whatever `--set` puts in its place."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from warpforth import dtypes, limits
from warpforth.cli import files
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import PATTERNS
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.compile.recipe import Recipe, require_kernel, require_variant, unsuited
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.launch.inference import Reading, Signature
from warpforth.runtime.launch.names import ParamNames
from warpforth.text import count, printable, quoted

if TYPE_CHECKING:
    from warpforth.cli.data.input_files import DataFile
    from warpforth.harness.samples import Data, Filling


class Trial(NamedTuple):
    analysis: Analysis
    kernel: Kernel
    args: dict[str, Data]


class Setting:
    """What one `--set NAME=VALUES` says."""

    def __init__(self, text: str) -> None:
        self.name, self.values = split_assignment("--set", text)
        self.path = files.expand_home(self.values[1:]) if self.values.startswith("@") else None

    @functools.cached_property
    def file(self) -> DataFile | None:
        from warpforth.cli.data.input_files import DataFile

        return None if self.path is None else DataFile(self.path)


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


def split_assignment(option: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentError(f"{option} takes NAME={'VALUES' if option == '--set' else 'FILE'}, not {quoted(text)}")
    return name.strip(), value


def param_named(header: Header, name: str) -> Scalar | Array:
    return header.params[ParamNames(header.name, header.params, header.overridable).position(name)]


def prepare(analysis: Analysis, settings: Sequence[Setting], *, fma: bool) -> Trial:
    """A file decides dimensions and constants as an array does in Python, and a .npy file decides types too.

    Listed values decide a length. An argument that comes from a file is the array that its setting keeps.
    """
    require_kernel(analysis)

    import numpy as np

    from warpforth.harness import samples
    from warpforth.runtime.views import ndarrays

    header, signature = analysis.header, Signature(analysis.header, analysis.defines)
    chosen = _by_param(header, settings)
    npy = {p.name: each.file.npy for p, each in chosen.items() if each.file and each.file.npy is not None}
    records = {p.name: ndarrays.describe(npy[p.name]) for p in chosen if isinstance(p, Array) and p.name in npy}
    decided = signature.read(records, ()).defines
    given = {p.name: _filling(p, setting, _element(header, p, decided)) for p, setting in chosen.items()}
    dimensions = {p.name: _dimension(p, each, given[p.name]) for p, each in chosen.items() if _is_dimension(p)}
    for param in header.arrays:
        if isinstance(table := given.get(param.name), np.ndarray) and param.name not in npy:
            given[param.name] = table = table if _is_matrix(header, param, table, dimensions) else table.ravel()
            records[param.name] = ndarrays.describe(table)
    # A list is followed by zeros if it is short, so it has a say in a constant only if it would not fit.
    lists = {p.name: _Listed.of(p, given[p.name]) for p in chosen if isinstance(p, Array)}
    overlong = {name: listed for name, listed in lists.items() if listed}
    reading = signature.read({**records, **overlong}, dimensions)
    analysis = _variant(analysis, reading)
    header, dimensions = analysis.header, _listed_lengths(chosen, given) | reading.dimensions | dimensions
    dimensions = _open_dimensions(header, given, dimensions) | dimensions
    typed = {name: () if isinstance(each, np.ndarray) else each for name, each in given.items()}
    args = samples.arguments(header, typed, dimensions)
    for target, setting in _by_param(header, settings).items():
        if isinstance(array := given[target.name], np.ndarray) and not _is_dimension(target):
            args[target.name] = _fitted(target, setting, array, args[target.name].shape)
    return Trial(analysis, Kernel(analysis, fma=fma), args)


def _by_param(header: Header, settings: Sequence[Setting]) -> dict[Scalar | Array, Setting]:
    chosen: dict[Scalar | Array, Setting] = {}
    for setting in settings:
        if chosen.setdefault(param := param_named(header, setting.name), setting) is not setting:
            raise ArgumentError(f"{quoted(param.name)} is set twice")
    return chosen


def _element(header: Header, param: Scalar | Array, decided: Mapping[str, str]) -> DType:
    """A param's type, once the .npy files have decided each `type`. Text is converted straight to that."""
    key = header.spelt_types[param.name.casefold()].element.key
    element = next((dtypes.ELEMENTS[value] for name, value in decided.items() if name.casefold() == key), None)
    return param.dtype if element is None else element if isinstance(param, Array) else dtypes.scalar_for(element)


def _filling(param: Scalar | Array, setting: Setting, dtype: DType) -> Filling:
    from warpforth.cli.data import number_parsing

    if setting.file is None:
        pattern = setting.values.strip().lower()
        return pattern if pattern in PATTERNS else number_parsing.numbers(setting.values, dtype, quoted(param.name))
    if setting.file.npy is not None:
        return setting.file.npy
    return setting.file.table(dtype, param.length if isinstance(param, Array) else 1)


def _is_matrix(header: Header, param: Array, table: Data, settled: Mapping[str, int]) -> bool:
    """One row or column is a flat list, unless nothing else gives the array a shape that would hold it."""
    if len(param.shape) != 2 or min(table.shape) > 1:
        return len(param.shape) == 2
    is_open = all(isinstance(each, Scalar) and each.name not in settled for each in param.shape)
    sampled = sample_shapes.shape(header, param, sample_shapes.dimensions(header, settled))
    return is_open and math.prod(sampled) != table.size


def _fitted(param: Scalar | Array, setting: Setting, array: Data, shape: tuple[int, ...]) -> Data:
    """An array from a file is never converted or padded."""
    path, size = printable(setting.path or ""), math.prod(shape)
    if array.dtype.name != param.dtype.numpy_name:
        held = f"{path} holds {printable(str(array.dtype))}"
        raise ArgumentError(f"{quoted(param.name)} is {param.dtype}, but {held}: save it as {param.dtype.numpy_name}")
    if array.ndim > 1 and len(shape) > 1:  # the launch checks its shape against the others'
        return array
    if isinstance(param, Array) and param.shape == (None,):
        return array.ravel()
    if array.size != size:
        raise ArgumentError(f"{quoted(param.name)} holds {count(size, 'value')}, but {path} has {array.size:,}")
    return array.reshape(shape)


def _variant(base: Analysis, reading: Reading) -> Analysis:
    if not reading.defines:
        return base
    analysis = Recipe.of(base).analyse(reading.defines)
    try:
        require_variant(analysis, base)
    except CompileError as error:
        raise unsuited(reading, error) from None
    return analysis


def _is_dimension(param: Scalar | Array) -> bool:
    return isinstance(param, Scalar) and param.is_dimension


def _dimension(param: Scalar | Array, setting: Setting, filling: Filling) -> int:
    from warpforth.harness import samples

    if isinstance(filling, Sequence):
        value = samples.make(param.name, dtypes.I64, (), filling)
    else:
        value = _fitted(param, setting, filling, ())
    if not 0 <= int(value) <= limits.DIMENSION:
        raise ArgumentError(f"{quoted(param.name)} is a dimension, and so runs from 0 to 2^31-1")
    return int(value)


def _listed_lengths(params: Iterable[Scalar | Array], given: Mapping[str, Filling]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for param in params:
        shape, values = param.shape if isinstance(param, Array) else (), given[param.name]
        if len(shape) == 1 and isinstance(shape[0], Scalar) and isinstance(values, list):
            lengths[shape[0].name] = max(len(values), lengths.get(shape[0].name, 0))
    return lengths


def _open_dimensions(header: Header, given: Mapping[str, Filling], settled: Mapping[str, int]) -> dict[str, int]:
    """Where flat values leave one of an array's dimensions open, a file decides it, and a list may make it grow."""
    sampled, found = sample_shapes.dimensions(header, settled), dict[str, int]()
    for array in header.arrays:
        unsettled = [each for each in array.shape if isinstance(each, Scalar) and each.name not in settled]
        values = given.get(array.name, "")
        if not isinstance(values, str) and len(unsettled) == 1:
            name = unsettled[0].name
            length, least = (len(values), sampled[name]) if isinstance(values, Sequence) else (values.size, 0)
            if row := math.prod(sample_shapes.shape(header, array, sampled | {name: 1})):
                found[name] = max(-(-length // row), found.get(name, least))
    return found
