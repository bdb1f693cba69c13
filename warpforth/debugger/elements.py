"""Reads the name of an element, such as `C[3,4]` or `BODIES[3].pos[1]`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth.debugger.steps import ArrayInfo
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data
from warpforth.runtime.findings import element_name
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, listed, quoted

_INDICES = r"\[(?P<indices>\s*-?[0-9]{1,20}\s*(?:,\s*-?[0-9]{1,20}\s*)*)\]"
_ARRAY = re.compile(rf"(?P<name>[^\s\[\]]+)(?:{_INDICES})?")
_FIELD = re.compile(rf"\.(?P<name>[^\s\[\].]+)(?:{_INDICES})?")


class Element(NamedTuple):
    """An element of an array, or a field of one."""

    name: str  # as the source spells its parts
    array: ArrayInfo
    indices: tuple[int, ...]
    dtype: DType
    shape: tuple[int, ...] = ()  # of a field that is an array, and was given no indices
    offset: int = 0  # in bytes, from the start of the array's element

    @property
    def bytes(self) -> range:
        """Its place in the array's element."""
        return range(self.offset, self.offset + math.prod(self.shape) * self.dtype.size)

    def numbers_in(self, whole: object) -> Data:
        """A flat copy of its own part of the array's element, which is a NumPy scalar."""
        return np.frombuffer(np.asarray(whole).tobytes(), numpy_type(self.dtype), math.prod(self.shape), self.offset)


def find_element(arrays: Mapping[str, ArrayInfo], text: str) -> Element:
    """The element that `text` names. One index alone counts in row-major order. Raises `ArgumentError`."""
    text = text.strip()
    malformed = ArgumentError(f"{quoted(text)} is not an element, such as `C[3,4]` or `BODIES[3].pos[1]`")
    if not (match := _ARRAY.match(text)):
        raise malformed
    array = next((each for name, each in arrays.items() if name.casefold() == match["name"].casefold()), None)
    if array is None:
        known = listed(list(arrays), match["name"])
        raise ArgumentError(f"the kernel has no array named {quoted(match['name'])}: it has {known}")
    if text[match.end() :].startswith("["):
        raise malformed
    position = _position(array.name, array.shape, match["indices"])
    indices = tuple(map(int, np.unravel_index(position, array.shape)))
    element = Element(element_name(array.name, array.shape, position), array, indices, array.dtype)
    while match.end() < len(text):
        if not (match := _FIELD.match(text, match.end())):
            raise malformed
        element = _field_of(element, match["name"], match["indices"])
    return element


def _field_of(record: Element, name: str, indices: str | None) -> Element:
    if record.shape:
        raise ArgumentError(f"{quoted(record.name)} is an array, so it needs an index before {quoted(f'.{name}')}")
    if not record.dtype.is_record:
        raise ArgumentError(f"{quoted(record.name)} has the type {record.dtype}, which has no fields")
    field = next((each for each in record.dtype.fields if each.name.casefold() == name.casefold()), None)
    if field is None:
        known = listed([each.name for each in record.dtype.fields], name)
        raise ArgumentError(f"{quoted(record.name)} has no field named {quoted(name)}: it has {known}")
    whole = record._replace(
        name=f"{record.name}.{field.name}", dtype=field.dtype, shape=field.shape, offset=record.offset + field.offset
    )
    if indices is None:
        return whole
    if not field.shape:
        raise ArgumentError(f"{quoted(whole.name)} is not an array, so it takes no index")
    position = _position(whole.name, field.shape, indices)
    name = f"{record.name}.{field.element_name(position)}"
    return whole._replace(name=name, shape=(), offset=whole.offset + position * field.dtype.size)


def _position(name: str, shape: Sequence[int], written: str | None) -> int:
    """The row-major number of an element, from its indices as they were written."""
    indices = list(map(int, written.split(","))) if written else []
    described = f"{quoted(name)}, whose shape is [{','.join(map(str, shape))}]"
    if len(indices) == 1 or (not indices and math.prod(shape) == 1):
        indices, shape = indices or [0], [math.prod(shape)]
    if len(indices) != len(shape):
        wanted = count(len(shape), "index") if len(shape) == 1 else f"{len(shape)} indices"
        raise ArgumentError(f"an element of {described}, has {wanted}, not {len(indices)}")
    if not all(0 <= index < extent for index, extent in zip(indices, shape, strict=True)):
        raise ArgumentError(f"the element [{','.join(map(str, indices))}] is out of range for {described}")
    return int(np.ravel_multi_index(indices, shape))
