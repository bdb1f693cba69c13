"""Which of a sum's elements each thread holds. `wgmma` and `mma.sync` both have this layout.

A warp has 16 rows. A quad, which is four neighbouring lanes, has two rows that lie 8 apart, and each of its lanes has
two neighbouring columns of every 8. A lane's registers run through its two columns, then its two rows, and then the
groups of 8 columns. A column is one register for each row, which all the lanes of the quad hold.

Every register is typed as a float, whatever its bits mean, so no analysis need prove that it fits in 32 bits.
"""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.block_tiles import BlockRole, WideSum
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.types import Basic

QUAD = 4  # lanes
WARP_ROWS = 16
GROUP_COLUMNS = 8
GROUP_REGISTERS = 4  # for each group of columns
STEP_BYTES = 32  # of each operand along the inner dimension, which one instruction of a tensor core takes

Registers = list[Value]


def count(sum: WideSum) -> int:
    """The registers that a sum takes in each thread."""
    return 2 if sum.columns == 1 else sum.columns * sum.dtype.size // 8


def sum_type(value: Value) -> WideSum:
    assert isinstance(value.type, WideSum)
    return value.type


def of_row(registers: Sequence[Value], half: int) -> Registers:
    """Those that hold the lane's upper row, 0, or its lower one, 1, from left to right."""
    if len(registers) == 2:
        return [registers[half]]
    return [each for number, each in enumerate(registers) if number // 2 % 2 == half]


def number_in(build: Builder, register: Value, dtype: DType) -> Value:
    """The element that a register of a sum of f32 or of i32 holds."""
    if dtype != dtypes.I32:
        return register
    return build.op(opcodes.ASHR, build.op(opcodes.SHL, build.op(opcodes.FLOAT_BITS, register), 32), 32)


def holding(build: Builder, number: Value) -> Value:
    """The register that holds a float, or the low half of an integer."""
    return build.op(opcodes.BITS_FLOAT, number) if number.type is Basic.INT else number


def shuffle(build: Builder, register: Value, lane: Value) -> Value:
    return build.op(opcodes.SHFL, register, lane, type=register.type)


class Lane(NamedTuple):
    """A thread's place among those that hold a sum."""

    number: Value  # in its warp
    warp: Value  # in its role
    quad: Value  # in its warp
    place: Value  # in its quad

    @classmethod
    def of(cls, build: Builder, role: BlockRole) -> "Lane":
        thread = build.op(opcodes.REGISTER, attribute=Register(RegisterKind.TID, 0))
        # Only after a shuffle does ptxas keep the warp's number in a uniform register, where descriptors must be.
        warp = build.op(opcodes.SHFL, build.op(opcodes.SHR, thread, 5), 0, type=Basic.INT)
        warp = build.op(opcodes.AND, build.op(opcodes.SUB, warp, role.warps.start), _mask_for(len(role.warps)))
        return cls._at(build, thread, warp)

    @classmethod
    def _at(cls, build: Builder, thread: Value, warp: Value) -> "Lane":
        number = build.op(opcodes.AND, thread, limits.WARP - 1)
        return cls(number, warp, build.op(opcodes.SHR, number, 2), build.op(opcodes.AND, number, QUAD - 1))

    def pinned(self, build: Builder) -> "Lane":
        """The same lane, from which LLVM can compute nothing any earlier.

        It would hoist a value for each column out of every loop, with no thought for the registers that those take.
        """
        number = instruction(build, "mov.b32 $0, $1;", "r", self.number, output="r")
        return self._at(build, number, self.warp)

    def warp_top(self, build: Builder) -> Value:
        """The first of the warp's rows."""
        return build.op(opcodes.MUL, self.warp, WARP_ROWS)

    def group(self, build: Builder) -> Value:
        """Its warpgroup's number in the role."""
        return build.op(opcodes.SHR, self.warp, 2)

    def rows(self, build: Builder) -> list[Value]:
        upper = build.op(opcodes.ADD, self.warp_top(build), self.quad)
        return [upper, build.op(opcodes.ADD, upper, WARP_ROWS // 2)]

    def first_column(self, build: Builder) -> Value:
        return build.op(opcodes.MUL, self.place, 2)

    def in_quad(self, build: Builder, place: Value | int) -> Value:
        """The number of another lane of its quad."""
        return build.op(opcodes.OR, build.op(opcodes.AND, self.number, -QUAD), place)

    def bits(self, build: Builder, lowest: int, width: int, scale: int = 1) -> Value:
        """A field of its number, multiplied by `scale`."""
        field = build.op(opcodes.AND, build.op(opcodes.SHR, self.number, lowest), 2**width - 1)
        return build.op(opcodes.MUL, field, scale)


def _mask_for(count: int) -> int:
    return (1 << (count - 1).bit_length()) - 1
