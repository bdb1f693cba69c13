"""The element types of arrays and scalars, records, the tile types, and arithmetic on 64-bit cells."""

import math
import struct
import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple


class Field(NamedTuple):
    """A field of a record: one element if its shape is empty, and otherwise an array of them in row-major order."""

    name: str
    dtype: "DType"
    shape: tuple[int, ...]
    offset: int  # in bytes, from the start of the record

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.length * self.dtype.size

    @property
    def written_type(self) -> str:
        """The type as the header writes it, such as `f32[3]`."""
        return f"{self.dtype}{_subscript(self.shape)}"

    def element_name(self, position: int) -> str:
        """The name of the element at a position in row-major order, such as `pos[1]`."""
        indices = [position // math.prod(self.shape[axis + 1 :]) % extent for axis, extent in enumerate(self.shape)]
        return f"{self.name}{_subscript(indices)}"


def _subscript(numbers: Iterable[int]) -> str:
    listed = ",".join(map(str, numbers))
    return listed and f"[{listed}]"


class Leaf(NamedTuple):
    """One number in a record."""

    path: str  # such as `mass`, `pos[1]` or `ends[0].x`
    dtype: "DType"
    offset: int  # in bytes, from the start of the outermost record


class DType(NamedTuple):
    """An element type. `size` is in bytes. A record has `fields`, and no `numpy_name`."""

    name: str
    size: int
    is_float: bool
    numpy_name: str
    fields: tuple[Field, ...] = ()

    @property
    def is_record(self) -> bool:
        return bool(self.fields)

    @property
    def alignment(self) -> int:
        """The bytes to which an element is aligned. It is a power of two, which a record's size need not be."""
        return max(field.dtype.alignment for field in self.fields) if self.fields else self.size

    def leaves(self) -> Iterator[Leaf]:
        """Each number in an element, in the order of memory. An element that is no record is one, with no path."""
        if not self.fields:
            yield Leaf("", self, 0)
        for field in self.fields:
            inner = list(field.dtype.leaves())
            for position in range(field.length):
                yield from (_within(field, position, leaf) for leaf in inner)

    def leaf_at(self, offset: int) -> Leaf | None:
        """The number that holds the byte at an offset in an element, or None if that byte is padding."""
        if not self.fields:
            return Leaf("", self, 0)
        for field in self.fields:
            if 0 <= offset - field.offset < field.size:
                position, rest = divmod(offset - field.offset, field.dtype.size)
                leaf = field.dtype.leaf_at(rest)
                return leaf and _within(field, position, leaf)
        return None

    @property
    def is_unsigned(self) -> bool:
        return self.numpy_name.startswith("u") or self == BOOL

    @property
    def integers(self) -> range:
        """The range of values that an integer type holds. A bool holds 0 or 1, though it loads as a flag."""
        count = 2 if self == BOOL else 1 << 8 * self.size
        return range(count) if self.is_unsigned else range(-count // 2, count // 2)

    def cell_of(self, value: int) -> int:
        """The cell that loading an integer element gives."""
        return -value if self == BOOL else wrap(value)

    def bits_of(self, value: int) -> int:
        """The bits of an integer element, as an unsigned number."""
        return value % (1 << 8 * self.size)

    def from_bits(self, bits: int) -> int:
        """The integer element that has these bits."""
        return bits if bits in self.integers else bits - (1 << 8 * self.size)

    def __str__(self) -> str:
        return self.name


class _Fields(tuple[Field, ...]):
    """A record's fields, which hash in constant time. The checker hashes a type for each word that it meets."""

    __slots__ = ()

    def __hash__(self) -> int:
        return len(self)


def _within(field: Field, position: int, leaf: Leaf) -> Leaf:
    """A leaf of one of a field's elements, as the field's record has it."""
    path = field.element_name(position) + (leaf.path and f".{leaf.path}")
    return Leaf(path, leaf.dtype, field.offset + position * field.dtype.size + leaf.offset)


def record(name: str, members: Iterable[tuple[str, DType, tuple[int, ...]]]) -> DType:
    """Lays out a record as C does, from each field's name, type and shape. It needs at least one."""
    fields, end = [], 0
    for field_name, dtype, shape in members:
        fields.append(Field(field_name, dtype, shape, end + -end % dtype.alignment))
        end = fields[-1].offset + fields[-1].size
    unpadded = DType(name, end, False, "", _Fields(fields))
    return unpadded._replace(size=end + -end % unpadded.alignment)


BOOL = DType("bool", 1, False, "bool")
I8 = DType("i8", 1, False, "int8")
I16 = DType("i16", 2, False, "int16")
I32 = DType("i32", 4, False, "int32")
I64 = DType("i64", 8, False, "int64")
U8 = DType("u8", 1, False, "uint8")
U16 = DType("u16", 2, False, "uint16")
U32 = DType("u32", 4, False, "uint32")
U64 = DType("u64", 8, False, "uint64")
F8E4M3 = DType("f8e4m3", 1, True, "float8_e4m3fn")
F8E5M2 = DType("f8e5m2", 1, True, "float8_e5m2")
F16 = DType("f16", 2, True, "float16")
BF16 = DType("bf16", 2, True, "bfloat16")
F32 = DType("f32", 4, True, "float32")
F64 = DType("f64", 8, True, "float64")
TF32 = DType("tf32", 4, True, "float32")  # for panels only: f32, of which a product ignores the low 13 bits

BYTES = (U8, I8)
F8_TYPES = (F8E4M3, F8E5M2)
FROM_ML_DTYPES = (*F8_TYPES, BF16)  # the types that NumPy itself lacks
ELEMENTS = {dtype.name: dtype for dtype in (BOOL, I8, U8, I16, U16, I32, U32, I64, U64, *F8_TYPES, F16, BF16, F32, F64)}
NAMED = {**ELEMENTS, TF32.name: TF32}  # all that a `type` may stand for
SCALARS = {dtype.name: dtype for dtype in (BOOL, I32, U32, I64, U64, F32, F64)}
# The names that a header may not declare again. Its own `bool` or `u64` hides the built-in type.
RESERVED_NAMES = ELEMENTS.keys() - {dtype.name for dtype in (BOOL, U64, *F8_TYPES)}


class FloatFormat(NamedTuple):
    """The layout of a float type."""

    fraction_bits: int
    bias: int
    largest: float  # finite value
    has_infinity: bool = True


FORMATS = {
    F8E4M3: FloatFormat(3, 7, 448.0, has_infinity=False),
    F8E5M2: FloatFormat(2, 15, 57344.0),
    F16: FloatFormat(10, 15, 65504.0),
    BF16: FloatFormat(7, 127, float.fromhex("0x1.fep127")),
    F32: FloatFormat(23, 127, float.fromhex("0x1.fffffep127")),
    F64: FloatFormat(52, 1023, sys.float_info.max),
}


class Role(StrEnum):
    """A tile's place in a matrix product."""

    A = "a"  # the left operand
    B = "b"  # the right operand
    ACC = "acc"  # the accumulator


class Tile(NamedTuple):
    """A 16x16 matrix that a warp holds. Each lane has eight of its elements."""

    role: Role
    element: DType

    @property
    def dtype(self) -> DType:
        """The element type of a private array of these tiles. An element is one lane's share of a tile."""
        return DType(f"{self.element}.{self.role}", 8 * self.element.size, False, "")

    def __str__(self) -> str:
        return self.dtype.name


ACCUMULATOR = Tile(Role.ACC, F32)
HALVES = (F16, BF16)
TILES = {
    tile.dtype: tile for tile in (ACCUMULATOR, *(Tile(role, half) for role in (Role.A, Role.B) for half in HALVES))
}

CELL_BYTES = 8
CELL_MIN = -(2**63)
CELL_MAX = 2**63 - 1


def unsigned(value: int) -> int:
    """Reads a cell's 64 bits as an unsigned integer."""
    return value & (2**64 - 1)


def wrap(value: int) -> int:
    """The signed cell that has the low 64 bits of `value`."""
    return (value - CELL_MIN) % 2**64 + CELL_MIN


def scalar_for(element: DType) -> DType:
    """The type of a scalar that is declared by a `type`, which holds every value of that element type."""
    if element.is_float:
        return F64 if element == F64 else F32
    if element in (BOOL, U64):
        return element
    return I64 if element in (U32, I64) else I32


def to_f32(number: int | float) -> float:
    """Rounds a number to the nearest f32, with one rounding and ties to even."""
    if isinstance(number, int) and (excess := abs(number).bit_length() - 53) > 0:
        # Converting to a double would round a first time. A sticky bit for what it drops makes that harmless.
        number = (number >> excess | bool(number & (1 << excess) - 1)) << excess
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
