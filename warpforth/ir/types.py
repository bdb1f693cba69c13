"""The types of values, and the things that a kernel's header declares."""

import math
from enum import StrEnum
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType, Field, Tile
from warpforth.ir.block_tiles import WideSum


class Precision(NamedTuple):
    """The precision of every float on the stack. `is_fast` allows a GPU's approximate functions."""

    dtype: DType = dtypes.F64
    is_fast: bool = False

    @property
    def is_single(self) -> bool:
        return self.dtype == dtypes.F32

    def __str__(self) -> str:
        return f"{self.dtype} fast" if self.is_fast else str(self.dtype)


class Space(StrEnum):
    """The address space of an array."""

    GLOBAL = "global"
    SHARED = "shared"
    PRIVATE = "private"


class ScalarKind(StrEnum):
    """Where a scalar's value comes from. The runtime works out all but a declared one from the arrays."""

    DECLARED = "declared"
    STRIDE = "stride"  # along one axis of a strided array, in elements
    EXTENT = "extent"  # the value of a dimension that is an expression, or the length of a strided `[]`
    ORIGIN = "origin"  # how many elements a strided array's first lies above its lowest


class Scalar(NamedTuple):
    """A param that is passed by value. If it is a dimension of an array, it lies in 0..2^31-1."""

    name: str
    dtype: DType
    is_dimension: bool = False
    is_optional: bool = False
    kind: ScalarKind = ScalarKind.DECLARED

    @property
    def can_be_a_dimension(self) -> bool:
        return not self.dtype.is_float and self.dtype != dtypes.BOOL

    def __str__(self) -> str:
        return self.name


# An array's extent along one axis. None is `[]`: any length, which only the host knows.
Dimension = int | Scalar | None


class Array(NamedTuple):
    """An array: a param, a scratch, shared or private array, or the data of a word such as `VARIABLE` or `CREATE`."""

    name: str
    dtype: DType
    shape: tuple[Dimension, ...]
    space: Space
    library: str = ""  # the included file that declares it
    is_strided: bool = False
    merges_leading: bool = False  # its first dimension stands for all of an argument's leading axes, as in `[*M,N]`
    is_optional: bool = False
    is_scratch: bool = False  # global memory that the runtime supplies for one launch
    is_zeroed: bool = False  # of scratch memory
    has_windows: bool = False  # it has `X[]LOAD` and `X[]STORE`, which need all its extents on every target
    # For data, its initial bytes, which need not fill its last cell. Data is private, until lowering finds that nothing
    # writes it, and makes it a table in global memory.
    contents: bytes | None = None
    # Until `lowering/fields.py`, a field counts as an array of its own. This has the array of its records, and itself.
    within: "tuple[Array, Field] | None" = None

    @classmethod
    def of_data(cls, name: str, contents: bytes, library: str = "") -> "Array":
        cells = -(-len(contents) // dtypes.CELL_BYTES)
        return cls(name, dtypes.I64, (cells,), Space.PRIVATE, library, contents=contents)

    def field(self, field: Field) -> "Array":
        """The array that stands for one field of these records, such as `X.pos`. It has one dimension."""
        name = f"{self.name}.{field.name}"
        return Array(name, field.dtype, (field.length,), self.space, self.library, within=(self, field))

    @property
    def whole(self) -> "Array":
        """The declared array: itself, unless it stands for a field."""
        return self.within[0].whole if self.within else self

    @property
    def is_data(self) -> bool:
        return self.contents is not None

    @property
    def extents(self) -> tuple[Dimension, ...]:
        """What each index is checked against: the shape, or a hidden scalar for a strided `[]`."""
        if self.is_strided and self.shape == (None,):
            return (Scalar(f"{self.name} length", dtypes.I64, is_dimension=True, kind=ScalarKind.EXTENT),)
        return self.shape

    @property
    def strides(self) -> tuple[Scalar, ...]:
        """The hidden scalars that hold a strided array's strides. The space keeps each name apart from a param's."""
        names = (f"{self.name} stride {axis}" for axis in range(len(self.shape)))
        return tuple(Scalar(name, dtypes.I64, kind=ScalarKind.STRIDE) for name in names)

    @property
    def origin(self) -> Scalar:
        return Scalar(f"{self.name} origin", dtypes.I64, kind=ScalarKind.ORIGIN)

    @property
    def length(self) -> int | None:
        """The number of elements, or None if that is not known when compiling."""
        numbers = [each for each in self.shape if isinstance(each, int)]
        return math.prod(numbers) if len(numbers) == len(self.shape) else None

    @property
    def size(self) -> int:
        """The size in bytes. The length must be known, as it is for every shared or private array."""
        assert self.length is not None
        return self.length * self.dtype.size if self.contents is None else len(self.contents)

    @property
    def written_type(self) -> str:
        """The type as the header writes it, such as `f32[N,4]`."""
        dimensions = ",".join("" if each is None else str(each) for each in self.shape)
        return f"{self.dtype}[{'*' if self.merges_leading else ''}{dimensions}]"

    def __str__(self) -> str:
        return self.name


def optional_param_in(attribute: object) -> str | None:
    """The name of the optional param that an operation's attribute is, if it is one."""
    return attribute.name if isinstance(attribute, (Scalar, Array)) and attribute.is_optional else None


class Basic(StrEnum):
    """The types other than addresses and tiles. An int has 64 bits, and a float has the kernel's precision."""

    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    VOID = "void"
    CELL = "cell"  # a value that has no type yet


class Pointer(NamedTuple):
    """An address into one of `arrays`. With none, the array is unknown."""

    space: Space
    arrays: frozenset[Array]

    def __str__(self) -> str:
        return f"{self.space}<{'|'.join(sorted(array.name for array in self.arrays))}>"


Type = Basic | Pointer | Tile | WideSum


def value_type(element: DType) -> Type:
    """The type of the value that loading an element gives, or that a scalar param is."""
    return dtypes.TILES.get(element) or (Basic.FLOAT if element.is_float else Basic.INT)
