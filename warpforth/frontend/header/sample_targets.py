"""What a sample is for: a param, or one field of each record in an array, as in `BODIES.mass`."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.dtypes import DType, Field, Leaf
from warpforth.ir.types import Array, Scalar
from warpforth.text import listed, nearest, quoted

_SUBSCRIPT = re.compile(r"\[[^\]]*\]")


class NoSuchFieldError(Exception):
    def __init__(self, message: str, help: str) -> None:
        super().__init__(message)
        self.help = help


class SampleTarget(NamedTuple):
    """A param, and the fields that lead from its element to the one that is meant."""

    param: Scalar | Array
    fields: tuple[Field, ...] = ()

    @property
    def path(self) -> str:
        return ".".join(field.name for field in self.fields)

    @property
    def name(self) -> str:
        return f"{self.param.name}.{self.path}" if self.fields else self.param.name

    @property
    def dtype(self) -> DType:
        return self.fields[-1].dtype if self.fields else self.param.dtype

    @property
    def field_shape(self) -> tuple[int, ...]:
        """The dimensions that the fields add after the param's."""
        return tuple(extent for field in self.fields for extent in field.shape)

    @property
    def as_param(self) -> Scalar | Array:
        """The param that would hold just these values."""
        if not self.fields or isinstance(self.param, Scalar):
            return self.param
        return self.param._replace(name=self.name, dtype=self.dtype, shape=self.param.shape + self.field_shape)

    @property
    def leaves(self) -> Sequence[Leaf]:
        """Its numbers in one element of the param, in the order in which a sample lists them."""
        return leaves_of(self.param.dtype, self.path)

    @property
    def capacity(self) -> int | None:
        """How many numbers it holds, if that is known when compiling."""
        length = self.param.length if isinstance(self.param, Array) else 1
        return None if length is None else length * len(self.leaves)

    def length_of(self, numbers: int) -> int:
        """How many of the param's elements a list of so many numbers reaches."""
        return -(-numbers // len(self.leaves))

    def length_of_array(self, size: int) -> int:
        """How many of the param's elements an array of its own type and of this size reaches."""
        return -(-size // math.prod(self.field_shape))

    def contains(self, other: "SampleTarget") -> bool:
        return self.param.name == other.param.name and other.fields[: len(self.fields)] == self.fields

    def within(self, path: str) -> "SampleTarget":
        """The field that a path such as `pos.x` leads to, in any case. Raises `NoSuchFieldError`."""
        target = self
        for name in path.split("."):
            fields = {field.name.casefold(): field for field in target.dtype.fields}
            if name.casefold() not in fields:
                names = [field.name for field in fields.values()]
                meant = nearest(name, names, 1)
                advice = f"did you mean {quoted(meant[0])}?" if meant else f"its fields are {listed(names)}"
                if "[" in name:
                    advice = "a sample fills a whole field, so leave out the index"
                message = f"{quoted(target.name)} has no field {quoted(name)}"
                raise NoSuchFieldError(message, advice if names else f"it holds {target.dtype}, which is no record")
            target = SampleTarget(target.param, (*target.fields, fields[name.casefold()]))
        return target


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a param and a path of fields. A param's own name may hold a dot."""
    for dot in reversed([position for position, character in enumerate(name[:1000]) if character == "."]):
        yield name[:dot], name[dot + 1 :]


def field_of(leaf: Leaf) -> str:
    """The path of the field that holds a number, such as `ends.x` for `ends[0].x`."""
    return _SUBSCRIPT.sub("", leaf.path)


@functools.lru_cache(maxsize=64)
def leaves_of(dtype: DType, path: str = "") -> Sequence[Leaf]:
    """The numbers in an element, or those in the field at a `path`."""
    return tuple(leaf for leaf in dtype.leaves() if not path or f"{field_of(leaf)}.".startswith(f"{path}."))
