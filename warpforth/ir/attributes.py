"""The attributes of operations: what an operation knows at compile time, besides its operands.

Each opcode declares its attribute's class, and `Op.attribute_as` reads one. An array, a scalar param or an element type
may serve as an attribute too. `str` gives each as `compile --emit ir` prints it.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from warpforth.dtypes import DType, Field, Role
from warpforth.ir.block_tiles import Panel
from warpforth.ir.types import Array, Dimension, Space


@dataclass(frozen=True, slots=True)
class Access:
    """How a load, a store or an atomic moves its values: `elements` of them, side by side.

    `space` is the one that the word's name implies, which an address overrules. Until the graph is typed `dtype` may be
    None, for the element type of whichever array the address points into. A back end may subclass it to say more.
    """

    dtype: DType | None
    space: Space = Space.GLOBAL
    elements: int = 1

    @property
    def element_type(self) -> DType:
        """`dtype`, in a typed graph."""
        assert self.dtype
        return self.dtype

    @property
    def width(self) -> int:
        """The bytes that it moves, in a typed graph."""
        return self.element_type.size * self.elements

    @property
    def values_stored(self) -> int:
        """How many operands a store takes before its address."""
        return self.elements

    def __str__(self) -> str:
        return f"{self.dtype}x{self.elements}" if self.elements > 1 else str(self.dtype)


class Axis(NamedTuple):
    """One dimension of an array."""

    array: Array
    number: int

    @property
    def extent(self) -> Dimension:
        return self.array.extents[self.number]

    def __str__(self) -> str:
        return f"{self.array.name}.{self.number}"


class Member(NamedTuple):
    """One field of a record."""

    record: DType
    field: Field

    def __str__(self) -> str:
        return f"{self.record}.{self.field.name}"


class RegisterKind(StrEnum):
    """What a special register holds. The first four are named for their words, such as `TID-X`."""

    TID = "tid"  # the thread's index in its block
    BID = "bid"  # the block's index in the grid
    BDIM = "bdim"  # the block's extent
    GDIM = "gdim"  # the grid's extent
    LANE = "lane"
    WARP = "warp"


class Register(NamedTuple):
    """A special register: a coordinate of the thread, or an extent of the launch."""

    kind: RegisterKind
    axis: int = 0

    @property
    def is_extent(self) -> bool:
        """Whether it is a size of the launch, and so the same in every thread."""
        return self.kind is RegisterKind.BDIM or self.kind is RegisterKind.GDIM

    def __str__(self) -> str:
        return str(self.kind) if self in (LANE, WARP_ID) else f"{self.kind}.{'xyz'[self.axis]}"


LANE, WARP_ID = Register(RegisterKind.LANE), Register(RegisterKind.WARP)


class LaneGroup(NamedTuple):
    """Confines a shuffle or a ballot to each aligned group of `size` lanes, a power of two below a warp's."""

    size: int

    def __str__(self) -> str:
        return str(self.size)


class Part(NamedTuple):
    """Which of an operation's several results, or of a lane's elements of a tile, counting from 0."""

    number: int

    def __str__(self) -> str:
        return str(self.number)


class Move(NamedTuple):
    """How many elements a `[]MOVE` copies."""

    elements: int

    def __str__(self) -> str:
        return str(self.elements)


class Allotment(StrEnum):
    """What a word adds to the data that is being defined."""

    BYTES = "bytes"  # so many zeros
    CELL = "cell"
    BYTE = "byte"
    PADDING = "padding"  # up to the next cell


class TileLoad(NamedTuple):
    """Which operand of a product is loaded, and whether memory holds its transpose."""

    role: Role
    transposed: bool = False

    def __str__(self) -> str:
        return f"{self.role}.transposed" if self.transposed else str(self.role)


class PanelFill(NamedTuple):
    """Which panel is filled, and from which array."""

    panel: Panel
    array: Array
    is_band: bool = False  # if so, the first operand counts bands through all the stages, and not slots

    def __str__(self) -> str:
        return f"{self.panel}{'.band' * self.is_band} {self.array}"


class Instruction(NamedTuple):
    """PTX that the GPU back end writes itself. In the text, `$0` and on are the results and then the operands.

    Each register has LLVM's letter: `b` for a condition, `f` for a float, and `h`, `r` or `l` for an integer or an
    address of 16, 32 or 64 bits. An input may instead be the number of the output whose register it shares.
    """

    text: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # which all give values of one type
    ptx_version: int = 0  # the least that has it, if that may be later than the architecture's first

    @property
    def registers(self) -> list[str]:
        """The letter of each input, including those that share an output's register."""
        return [self.outputs[int(each)] if each.isdigit() else each for each in self.inputs]

    def __str__(self) -> str:
        return " ".join(self.text.split())


class OffsetKind(StrEnum):
    """What is known of an offset address."""

    ELEMENT = "element"  # it is that of an element, and sure to be within its array
    FIELD = "field"  # it is that of one element of a field, in the record at the address that it is offset from
    IN_RECORD = "in_record"  # it is some other place in that record
    ROW = "row"  # it starts a row of a strided array, until `lowering/strides.py` has followed it
    LOOP_STRIDE = "loop_stride"  # it is a loop's pointer, advanced for the next iteration


class Bound(StrEnum):
    """What is known of the result of an addition or a multiplication."""

    ELEMENT_POSITION = "element_position"  # it lies between 0 and the position of some element in its array
    STRIDED_POSITION = "strided_position"  # it is the distance between two elements of a strided array


class BarrierKind(StrEnum):
    """Who must reach a barrier, where that is more than the threads that have not ended."""

    FULL = "full"  # every thread that was launched


class Fault(StrEnum):
    """A fault that lowering tests for."""

    DIVISION_BY_ZERO = "division-by-zero"  # or of -2^63 by -1
    WIDE_DIVISION = "wide-division"  # a double cell has no quotient that fits in a cell


class Notation(StrEnum):
    """How a debugging word writes an integer."""

    SIGNED = "signed"
    UNSIGNED = "unsigned"
    HEX = "hex"


class Printout(NamedTuple):
    """How a debugging word shows its operands. `.S` gives the stack's depth, which may exceed their number."""

    depth: int | None = None
    # For each operand that is an offset into an array, the array's name.
    arrays: tuple[str | None, ...] = ()
    # Tiles and sums are shown by name, and are not operands: for each place on the stack, that name or None.
    tiles: tuple[str | None, ...] = ()
    text: str = ""  # that of a `."`, which has no operands, or of an `ASSERT"`
    notation: Notation = Notation.SIGNED
    fields: tuple[str, ...] = ()  # for each operand that is an address in a field, a name such as ".pos"

    def __str__(self) -> str:
        if self.notation is not Notation.SIGNED:
            return str(self.notation)
        return "value" if self.depth is None else "stack"


class ProbedKind(NamedTuple):
    """What a value is that a probe records."""

    noun: str  # `integer`, `float`, `address`, `tile`, `pipe`, `stage`, `panel` or `sum`
    description: str = ""  # of a value that is no number and no address
    arrays: tuple[Array, ...] = ()  # that an address may point into, if those are known
    field_depth: int = 0  # how many fields deep in its record an address is


class Probe(NamedTuple):
    """What a probe of a traced kernel records: each operand in its slot, and then a step, if it has a `point`."""

    point: int | None = None
    is_end: bool = False  # of the thread
    slots: tuple[int, ...] = ()
    kinds: tuple[ProbedKind, ...] = ()  # once it is typed
    variable: Array | None = None  # whose value becomes the operand, if the variable is promoted

    def __str__(self) -> str:
        return f"{self.variable or self.point} slots {','.join(map(str, self.slots)) or 'none'}"
