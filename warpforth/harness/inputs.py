"""Makes a kernel's arguments when the caller overrides some of its sample data, as `--set` does."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.model import Header
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import absence, samples
from warpforth.harness.data.input_files import DataFile
from warpforth.harness.data.pictures import Picture
from warpforth.harness.elements import Data
from warpforth.harness.samples import Initialiser
from warpforth.ir.types import Array, Scalar, ScalarKind
from warpforth.runtime.compile.interfaces import require_kernel, signature_of
from warpforth.runtime.compile.sources import KernelSource
from warpforth.runtime.interface import Signature
from warpforth.runtime.launch import inference
from warpforth.runtime.launch.binding import Binder
from warpforth.runtime.launch.inference import InferredArguments
from warpforth.runtime.views import ndarrays
from warpforth.text import count, printable, quoted


class InputOverride(Protocol):
    """The values that replace one param's sample data."""

    name: str  # the param's name, in any case
    path: str | None  # the file that holds the values, if any

    @property
    def leaves_out(self) -> bool:
        """Whether the param is to be absent."""

    @property
    def file(self) -> DataFile | None:
        """The file at `path`, which is read when it is first asked for."""

    def parse(self, param: Scalar | Array, dtype: DType) -> Initialiser:
        """Without a file, the pattern or the list, whose text is parsed as `dtype`."""


class _ListShape(NamedTuple):
    """Stands for a list of values in shape inference, as a one-dimensional array with no element type."""

    shape: tuple[int]
    dtype: str = ""


def param_named(header: Header, name: str) -> Scalar | Array:
    """Finds a param by any spelling that a launch accepts, or raises `ArgumentError`."""
    return header.params[Binder(signature_of(header, ())).position(name)]


def apply_overrides(analysis: Analysis, overrides: Sequence[InputOverride]) -> tuple[Analysis, dict[str, Data]]:
    """Returns the analysis with the constants and types that the overrides decide, and the kernel's arguments.

    A file decides dimensions and constants as an array does in Python, a typed array decides types too, and a list
    decides a length. An array from a file is not copied, so a launch writes to the override's own array.
    """
    require_kernel(analysis)
    choices = {param: each.leaves_out for param, each in _by_param(analysis.header, overrides).items()}
    analysis, overrides = absence.as_sampled(analysis, choices), [each for each in overrides if not each.leaves_out]
    header, signature = analysis.header, signature_of(analysis.header, analysis.defines)
    by_param = _by_param(header, overrides)

    # Types come first, so that text can be parsed straight into its final type.
    files = {param: each.file for param, each in by_param.items() if each.file}
    typed = {param: array for param, each in files.items() if (array := each.typed_array(param)) is not None}
    arrays = {param.name: ndarrays.view_of(array) for param, array in typed.items() if isinstance(param, Array)}
    decided = inference.infer(signature, arrays).defines
    given: dict[str, Initialiser] = {}
    for param, each in by_param.items():
        dtype = _element_type(header, param, decided)
        values = each.file.read(param, dtype) if each.file else each.parse(param, dtype)
        if isinstance(values, Picture):
            values = values.array_for(param, dtype, _channels(signature, param))
            arrays[param.name] = ndarrays.view_of(values)
        given[param.name] = values

    # Then shapes, which decide constants and dimensions.
    dimensions = {p.name: _dimension_value(p, each, given[p.name]) for p, each in by_param.items() if _is_dimension(p)}
    for param in header.arrays:
        if isinstance(table := given.get(param.name), np.ndarray) and not files[param].has_shape:
            given[param.name] = table = table if _is_matrix(header, param, table, dimensions) else table.ravel()
            if table.ndim > 1 or not param.merges_leading:  # a list of values is not one row
                arrays[param.name] = ndarrays.view_of(table)
    inferred = inference.infer(signature, {**arrays, **_overlong_lists(by_param, given)}, dimensions)
    analysis = _specialize(analysis, inferred)
    inference.solve_dimensions(signature_of(analysis.header, ()), arrays, dimensions, inferred)
    header, dimensions = analysis.header, _list_lengths(by_param, given) | inferred.dimensions | dimensions
    dimensions = _open_dimensions(header, given, dimensions) | dimensions

    # An argument that comes from a file is first made empty, to learn the shape that the file must fill.
    initialisers = {name: () if isinstance(each, np.ndarray) else each for name, each in given.items()}
    args = samples.arguments(header, initialisers, dimensions)
    for target, override in _by_param(header, overrides).items():
        if isinstance(data := given[target.name], np.ndarray) and not _is_dimension(target):
            args[target.name] = _fit_file_array(target, override, data, args[target.name].shape)
    return analysis, args


def _by_param(header: Header, overrides: Sequence[InputOverride]) -> dict[Scalar | Array, InputOverride]:
    by_param: dict[Scalar | Array, InputOverride] = {}
    for override in overrides:
        if by_param.setdefault(param := param_named(header, override.name), override) is not override:
            raise ArgumentError(f"{quoted(param.name)} is set twice")
    return by_param


def _element_type(header: Header, param: Scalar | Array, decided: Mapping[str, str]) -> DType:
    """A param's element type, given the value that the typed arrays have `decided` for each `type`."""
    key = header.written_types[param.name.casefold()].element.key
    element = next((dtypes.ELEMENTS[value] for name, value in decided.items() if name.casefold() == key), None)
    if element is None:
        return param.dtype
    return element if isinstance(param, Array) else dtypes.scalar_for(element)


def _channels(signature: Signature, param: Scalar | Array) -> int | None:
    """An array's last dimension, or None if a picture may decide it."""
    if not isinstance(param, Array) or signature.patterns[param.name].dimension_names[-1] in signature.inferable:
        return None
    return last if isinstance(last := param.shape[-1], int) else None


def _is_matrix(header: Header, param: Array, table: Data, known: Mapping[str, int]) -> bool:
    """Whether a table gives its two dimensions to an array, instead of being read row by row.

    A single row or column does so only if nothing else gives the array a shape that would hold it.
    """
    if len(param.shape) != 2 or min(table.shape) > 1:
        return len(param.shape) == 2
    is_open = len(sample_shapes.unknown_names(header, param, known)) >= len(param.shape)
    sample_shape = sample_shapes.shape(header, param, sample_shapes.dimensions(header, known))
    return is_open and math.prod(sample_shape) != table.size


def _overlong_lists(params: Iterable[Scalar | Array], given: Mapping[str, Initialiser]) -> dict[str, _ListShape]:
    """The lists that are too long for their arrays. Only these may change a constant, as a short list is padded."""
    return {
        param.name: _ListShape((len(values),))
        for param in params
        if isinstance(param, Array) and len(param.shape) == 1
        if isinstance(values := given[param.name], list) and len(values) > (param.length or math.inf)
    }


def _fit_file_array(param: Scalar | Array, override: InputOverride, array: Data, shape: tuple[int, ...]) -> Data:
    """Gives an array from a file its param's shape. It is never converted or padded."""
    path, size = printable(override.path or ""), math.prod(shape)
    if not ndarrays.view_of(array).serves_for(param.dtype):
        held = f"{path} holds {printable(str(array.dtype))}"
        raise ArgumentError(f"{quoted(param.name)} is {param.dtype}, but {held}: save it as {param.dtype.numpy_name}")
    array = array.view(ndarrays.numpy_type(param.dtype))  # bools that serve as u8 may be given any byte
    is_one_row = isinstance(param, Array) and param.merges_leading and array.shape == shape[1:] and size == array.size
    if (array.ndim > 1 and len(shape) > 1) or is_one_row:
        if isinstance(param, Array) and inference.shown_extents(param, array.shape) != shape:
            shapes = f"has the shape {shape}, but {path} has {array.shape}"
            raise ArgumentError(f"{quoted(param.name)} {shapes}")
        return array
    if isinstance(param, Array) and param.shape == (None,):
        return array.ravel()
    if array.size != size:
        raise ArgumentError(f"{quoted(param.name)} holds {count(size, 'value')}, but {path} has {array.size:,}")
    return array.reshape(shape)


def _specialize(base: Analysis, inferred: InferredArguments) -> Analysis:
    """Checks the source again with the constants and types that the arrays decide."""
    if not inferred.defines:
        return base
    analysis = KernelSource.of(base).with_defines(inferred.defines).analyse()
    try:
        require_kernel(analysis)
    except CompileError as error:
        raise inference.unsuited_error(inferred, error) from None
    inference.require_no_new_rounding(signature_of(analysis.header, ()), signature_of(base.header, ()))
    return analysis


def _is_dimension(param: Scalar | Array) -> bool:
    return isinstance(param, Scalar) and param.is_dimension


def _dimension_value(param: Scalar | Array, override: InputOverride, values: Initialiser) -> int:
    if isinstance(values, Sequence):
        value = samples.make_array(param.name, dtypes.I64, (), values)
    else:
        value = _fit_file_array(param, override, values, ())
    if not 0 <= int(value) <= limits.DIMENSION:
        raise ArgumentError(f"{quoted(param.name)} is a dimension, and so runs from 0 to 2^31-1")
    return int(value)


def _list_lengths(params: Iterable[Scalar | Array], given: Mapping[str, Initialiser]) -> dict[str, int]:
    """For each scalar that is an array's only dimension, the length of the longest list given for such an array."""
    lengths: dict[str, int] = {}
    for param in params:
        shape, values = param.shape if isinstance(param, Array) else (), given[param.name]
        only = shape[0] if len(shape) == 1 else None
        if isinstance(only, Scalar) and only.kind is ScalarKind.DECLARED and isinstance(values, list):
            lengths[only.name] = max(len(values), lengths.get(only.name, 0))
    return lengths


def _open_dimensions(header: Header, given: Mapping[str, Initialiser], known: Mapping[str, int]) -> dict[str, int]:
    """Values for the dimensions that are an array's only unknown one. A file decides it, and a list may enlarge it."""
    sampled, found = sample_shapes.dimensions(header, known), dict[str, int]()
    for array in header.arrays:
        unknown = sample_shapes.unknown_names(header, array, known)
        values = given.get(array.name, "")
        if not isinstance(values, str) and len(unknown) == 1:
            name = unknown[0]
            length, least = (len(values), sampled[name]) if isinstance(values, Sequence) else (values.size, 0)
            if (enough := sample_shapes.least_to_hold(header, array, sampled, name, length)) is not None:
                found[name] = max(enough, found.get(name, least))
    return found
