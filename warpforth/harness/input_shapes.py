"""What lists and files show of their arrays' shapes, and how a file's values are fitted to the shape that results."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.sample_targets import SampleTarget
from warpforth.harness.data.input_files import DataFile
from warpforth.harness.elements import Data
from warpforth.harness.initialisers import Initialiser
from warpforth.ir.types import Array, Scalar, ScalarKind
from warpforth.runtime.compile.interfaces import signature_of
from warpforth.runtime.launch import inference
from warpforth.runtime.launch.inference import InferredArguments, Shaped
from warpforth.runtime.views import ndarrays
from warpforth.text import count, quoted


class Values(NamedTuple):
    """What a list, a pattern or a file gives for a target. Those of a `file` are an array."""

    target: SampleTarget
    dtype: DType  # as which they were read
    values: Initialiser
    file: DataFile | None = None
    is_sample: bool = False  # whether the header names them, and not the caller

    @property
    def length(self) -> int | None:
        """How many of the param's elements they reach. A pattern fills any number."""
        if isinstance(self.values, np.ndarray):
            return self.target.length_of_array(self.values.size)
        return None if isinstance(self.values, str) else self.target.length_of(len(self.values))


class _Shape(NamedTuple):
    """Stands for some values in shape inference, as an array that need have no element type."""

    shape: tuple[int, ...]
    dtype: DType | str = ""


def shaped(header: Header, given: Values, known: Mapping[str, int]) -> Values:
    """The values with a table flattened, unless it gives its two dimensions to its array."""
    param, table = given.target.as_param, given.values
    if not isinstance(table, np.ndarray) or not isinstance(param, Array) or (given.file and given.file.has_shape):
        return given
    return given if _is_matrix(header, param, table, known) else given._replace(values=table.ravel())


def _is_matrix(header: Header, param: Array, table: Data, known: Mapping[str, int]) -> bool:
    """A single row or column is a matrix only if nothing else gives the array a shape that would hold it."""
    if len(param.shape) != 2 or min(table.shape) > 1:
        return len(param.shape) == 2
    is_open = len(sample_shapes.unknown_names(header, param, known)) >= len(param.shape)
    sample_shape = sample_shapes.shape(header, param, sample_shapes.dimensions(header, known))
    return is_open and math.prod(sample_shape) != table.size


def arrays_shown(given: Sequence[Values], *, has_types: bool = True) -> dict[str, Shaped]:
    """What the files show of their params, as the arrays of a call would. The first for a param decides."""
    shown: dict[str, Shaped] = {}
    for each in given:
        param, array, added = each.target.param, each.values, len(each.target.field_shape)
        if not (isinstance(param, Array) and isinstance(array, np.ndarray) and each.file):
            continue
        if array.ndim == 1 and param.merges_leading and not each.file.has_shape:  # a list of values is not one row
            continue
        if each.target.fields or not has_types:
            shape = array.shape[: array.ndim - added] if array.ndim > added else (each.length or 0,)
            shown.setdefault(param.name, _Shape(shape))
        else:
            shown.setdefault(
                param.name, _Shape(array.shape, each.dtype) if each.dtype.is_record else ndarrays.view_of(array)
            )
    return shown


def overlong_lists(given: Sequence[Values]) -> dict[str, Shaped]:
    """The lists that are too long for their arrays. Only these may change a constant, as a short list is padded."""
    return {
        param.name: _Shape((length,))
        for param, length in _longest_lists(given).items()
        if len(param.shape) == 1 and length > (param.length or math.inf)
    }


def _longest_lists(given: Sequence[Values]) -> dict[Array, int]:
    longest: dict[Array, int] = {}
    for each in given:
        if isinstance(param := each.target.param, Array) and not each.file and each.length is not None:
            longest[param] = max(each.length, longest.get(param, 0))
    return longest


def dimensions(
    header: Header, given: Sequence[Values], stated: Mapping[str, int], inferred: InferredArguments
) -> dict[str, int]:
    """The scalar dimensions that are `stated`, or that the values decide. `inferred` has those that show plainly."""
    inference.solve_dimensions(signature_of(header, ()), arrays_shown(given), stated, inferred)
    known = _list_lengths(given) | inferred.dimensions | dict(stated)
    return _open_dimensions(header, given, known) | known


def _list_lengths(given: Sequence[Values]) -> dict[str, int]:
    """For each scalar that is an array's only dimension, the length of the longest list given for such an array."""
    found: dict[str, int] = {}
    for param, length in _longest_lists(given).items():
        only = param.shape[0] if len(param.shape) == 1 else None
        if isinstance(only, Scalar) and only.kind is ScalarKind.DECLARED:
            found[only.name] = max(length, found.get(only.name, 0))
    return found


def _open_dimensions(header: Header, given: Sequence[Values], known: Mapping[str, int]) -> dict[str, int]:
    """Values for the dimensions that are an array's only unknown one. A file decides it, and a list may enlarge it."""
    sampled, found = sample_shapes.dimensions(header, known), dict[str, int]()
    for each in given:
        array = each.target.param
        if not isinstance(array, Array) or each.length is None:
            continue
        if len(unknown := sample_shapes.unknown_names(header, array, known)) == 1:
            name = unknown[0]
            if (enough := sample_shapes.least_to_hold(header, array, sampled, name, each.length)) is not None:
                found[name] = max(enough, found.get(name, 0 if each.file else sampled[name]))
    return found


def undecided(header: Header, known: Mapping[str, int]) -> set[str]:
    """The scalar dimensions that are not `known`, and that no `input` decides."""
    sampled = sample_shapes.dimensions(header, known, by_expects=False)
    return {name for name, value in sampled.items() if not value and name not in known and name not in header.inputs}


def still_open(header: Header, expected: Sequence[Values], known: Mapping[str, int]) -> dict[str, int]:
    """The values that some `expect` files give to the dimensions that nothing else decides."""
    if not expected:
        return {}
    names = undecided(header, known)
    settled = {name: value for name, value in sample_shapes.dimensions(header, known).items() if name not in names}
    inferred = inference.infer(signature_of(header, ()), arrays_shown(expected, has_types=False), settled)
    return {name: value for name, value in dimensions(header, expected, settled, inferred).items() if name in names}


def lengths(header: Header, given: Sequence[Values], expected: Sequence[Values]) -> dict[str, int]:
    """The length of each `[]` array that lists or files decide. A sample file counts as a list in the header would."""
    in_files: dict[str, int] = {}
    for each in (each for each in (*given, *expected) if each.is_sample and isinstance(each.target.param, Array)):
        in_files[each.target.param.name] = max(each.length or 0, in_files.get(each.target.param.name, 0))
    found = sample_shapes.any_lengths(header, in_files) if in_files else {}
    for param, length in _longest_lists(given).items():
        found[param.name] = length
    return found | {each.target.param.name: each.length or 0 for each in reversed(given) if each.file}


def fitted(given: Values, param_shape: tuple[int, ...]) -> Initialiser:
    """Gives an array from a file its target's shape. It is never converted or padded."""
    if not (isinstance(given.values, np.ndarray) and given.file):
        return given.values
    param, name, shape = given.target.as_param, given.file.name, param_shape + given.target.field_shape
    array, size = given.file.as_elements(given.values, param), math.prod(shape)
    if isinstance(param, Array):
        is_one_row = param.merges_leading and array.shape == shape[1:] and size == array.size
        if (array.ndim > 1 and len(shape) > 1) or is_one_row:
            if inference.shown_extents(param, array.shape) != shape:
                raise ArgumentError(f"{quoted(param.name)} has the shape {shape}, but {name} has {array.shape}")
            return array
    if array.size != size:
        held = count(size, "record" if param.dtype.is_record else "value")
        raise ArgumentError(f"{quoted(param.name)} holds {held}, but {name} has {array.size:,}")
    return array.reshape(shape)
