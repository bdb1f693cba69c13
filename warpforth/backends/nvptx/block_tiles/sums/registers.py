"""The registers that hold a thread's share of a sum, and the thread's place in its layout.

Every register is typed as a float, whatever its bits mean, so no analysis need prove that it fits in 32 bits.
"""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.sums.layouts import BAND, QUAD, Layout
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.block_tiles import BlockRole, WideSum
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.types import Basic

STEP_BYTES = 32  # of each operand along the inner dimension, which one instruction of a tensor core takes

Registers = list[Value]


def count(sum: WideSum) -> int:
    """The registers that a sum takes in each thread."""
    return 2 if sum.columns == 1 else sum.columns * sum.dtype.size // 8


def sum_type(value: Value) -> WideSum:
    assert isinstance(value.type, WideSum)
    return value.type


def of_row(registers: Sequence[Value], layout: Layout, down: int) -> Registers:
    """Those that hold one of the lane's rows, from left to right."""
    return [registers[layout.register(down, across)] for across in layout.acrosses]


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
    layout: Layout = Layout(1)  # of the sum at hand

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
        warp = self.warp
        if self.layout.abreast > 1:
            warp = instruction(build, "mov.b32 $0, $1;", "r", warp, output="r")
        return self._at(build, number, warp)._replace(layout=self.layout)

    def warp_top(self, build: Builder) -> Value:
        """The first of the warp's rows."""
        above = build.op(opcodes.SHR, self.warp, self.layout.abreast.bit_length() - 1)
        return build.op(opcodes.MUL, above, self.layout.warp_rows)

    def warp_left(self, build: Builder) -> Value | int:
        """The first of the warp's columns."""
        if self.layout.abreast == 1:
            return 0
        return build.op(opcodes.MUL, build.op(opcodes.AND, self.warp, self.layout.abreast - 1), BAND)

    def group(self, build: Builder) -> Value:
        """Its warpgroup's number in the role."""
        return build.op(opcodes.SHR, self.warp, 2)

    def first_row(self, build: Builder) -> Value:
        return build.op(opcodes.ADD, self.warp_top(build), self.quad)

    def rows(self, build: Builder) -> dict[int, Value]:
        """Its rows, by their distances from the first."""
        first = self.first_row(build)
        return {down: build.op(opcodes.ADD, first, down) for down in self.layout.downs}

    def first_column(self, build: Builder) -> Value:
        return build.op(opcodes.ADD, build.op(opcodes.MUL, self.place, self.layout.run), self.warp_left(build))

    def in_quad(self, build: Builder, place: Value | int) -> Value:
        """The number of another lane of its quad."""
        return build.op(opcodes.OR, build.op(opcodes.AND, self.number, -QUAD), place)

    def bits(self, build: Builder, lowest: int, width: int, scale: int = 1) -> Value:
        """A field of its number, multiplied by `scale`."""
        field = build.op(opcodes.AND, build.op(opcodes.SHR, self.number, lowest), 2**width - 1)
        return build.op(opcodes.MUL, field, scale)


def _mask_for(count: int) -> int:
    return (1 << (count - 1).bit_length()) - 1
