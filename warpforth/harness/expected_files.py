"""Compares an array with the whole of the file that its `expect` names."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import Sample
from warpforth.harness import samples, tolerances
from warpforth.harness.data import pictures
from warpforth.harness.data.input_files import DataFile
from warpforth.harness.elements import Data, chunks, converted, plain_fields
from warpforth.harness.initialisers import part_of
from warpforth.harness.samples import Mismatch
from warpforth.ir.types import Array
from warpforth.runtime.launch.inference import shown_extents
from warpforth.runtime.views import ndarrays
from warpforth.text import count, quoted

_ROUNDING = 0.5 + 1e-9  # in levels of a picture, as is the next
_JPEG_LOSS = 8  # at the quality that `--save` writes


class ExpectedFile(NamedTuple):
    """The values of an `expect` file. `other_shape` says how they differ in shape from the array, if they do."""

    sample: Sample
    file: DataFile
    values: Data
    other_shape: str | None

    @classmethod
    def read(cls, sample: Sample, file: DataFile, array: Data) -> "ExpectedFile":
        """The file's values for its param's `array`. Raises `ArgumentError` if they are of no use for that."""
        param, shape = sample.target.as_param, part_of(array, sample.target).shape
        assert isinstance(param, Array)
        values = _values(param, file, shape[-1])
        is_flat = len(param.shape) == 1 or not (file.has_shape or (len(param.shape) == 2 and min(values.shape) > 1))
        other_shape = None
        if is_flat and values.size != np.prod(shape):
            held = count(int(np.prod(shape)), "record" if param.dtype.is_record else "value")
            other_shape = f"{quoted(param.name)} holds {held}, but {file.name} has {values.size:,}"
        elif not is_flat and shown_extents(param, values.shape) != shown_extents(param, shape):
            other_shape = f"{quoted(param.name)} has the shape {shape}, but {file.name} has {values.shape}"
        return cls(sample, file, values, other_shape)

    @property
    def numbers(self) -> int:
        return sum(field.values.size for field in plain_fields(self.values, self.sample.target.dtype))

    def mismatches(self, header: Header, array: Data) -> Iterator[Mismatch]:
        target, nothing = self.sample.target, np.zeros(0, np.int64)
        if self.other_shape:
            yield Mismatch(
                self.sample, array.shape, target.leaves, 0, nothing, nothing, nothing, nothing, self.other_shape
            )
            return
        fields = (plain_fields(each, target.dtype) for each in (part_of(array, target), self.values))
        for own, found, wanted in zip(samples.leaves_by_field(target), *fields, strict=True):
            actual, expected = found.values.ravel(), wanted.values.ravel()
            if len(wrong := np.flatnonzero(~self._matches(header, found.dtype, actual, expected))):
                leaves, shown = [target.leaves[each] for each in own], expected[wrong]
                shown = converted(shown, found.dtype) if found.dtype.is_float else shown
                yield Mismatch(self.sample, array.shape, leaves, len(actual), wrong, nothing, shown, actual[wrong])

    def _matches(self, header: Header, dtype: DType, actual: Data, expected: Data) -> Data:
        """A picture is compared with what saving the array would give: a NaN is 0, and the rest is clamped."""
        picture = self.file.picture
        if picture is None or picture.white is None or not (dtype.is_float or picture.is_lossy):
            is_same = np.equal(actual, expected)  # which is usual, and many times as quick to see
            return is_same if is_same.all() else tolerances.matches(header, dtype, actual, expected)
        loss = _JPEG_LOSS if picture.is_lossy else 0
        if dtype.is_float:
            clamped = np.concatenate([pictures.unrounded_levels(chunk, 1) for chunk in chunks(actual)])
            return tolerances.matches(header, dtype, clamped, expected, slack=(loss + _ROUNDING) / picture.white)
        levels = actual * float(picture.white if dtype == dtypes.BOOL else 1)
        is_close: Data = abs(levels - expected) <= loss
        return is_close


def _values(param: Array, file: DataFile, channels: int) -> Data:
    """Unlike an input, a file of numbers may have another type than the array, as a reference in float64 has."""
    dtype = param.dtype
    if picture := file.picture:
        compared_as = (
            dtypes.F64 if dtype.is_float else dtypes.I32 if picture.is_lossy and not dtype.is_record else dtype
        )
        return picture.array_for(param, compared_as, channels)
    values = file.read(param, dtype)
    held = ndarrays.element_of(values.dtype)
    if dtype.is_record or not isinstance(held, DType):
        return file.as_elements(values, param)
    return converted(values, dtype) if dtype.is_float else values
