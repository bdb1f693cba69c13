"""Rounds a sum to be a left operand: four registers for each step of the product, as the tensor cores take them."""

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles.sums.mma import permute
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane, Registers, holding, shuffle
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.types import Basic


def rounded(build: Builder, lane: Lane, sum: Registers, dtype: DType) -> Registers:
    if dtype == dtypes.F32:
        return sum
    if dtype == dtypes.TF32:
        return _singles(build, lane, sum)
    pairs = in_pairs(build, sum, dtype)
    return pairs if dtype in dtypes.HALVES else _bytes(build, lane, pairs)


def in_pairs(build: Builder, floats: Registers, dtype: DType) -> Registers:
    """Rounds each two floats to the low end of a register."""
    pairs = (floats[n : n + 2] for n in range(0, len(floats), 2))
    return [holding(build, build.op(opcodes.PACK, *pair, attribute=dtype)) for pair in pairs]


def _singles(build: Builder, lane: Lane, sum: Registers) -> Registers:
    """Of each 8 columns, lane n of a quad has 2n and 2n + 1, and needs n and n + 4."""
    is_odd = build.op(opcodes.NE, lane.bits(build, 0, 1), 0)
    sources = [lane.in_quad(build, build.op(opcodes.ADD, lane.bits(build, 1, 1), first)) for first in (0, 2)]
    registers = []
    for group in range(0, len(sum), 4):
        for source in sources:
            for row in (group, group + 2):
                even, odd = (shuffle(build, each, source) for each in sum[row : row + 2])
                registers.append(build.op(opcodes.SELECT, is_odd, odd, even, type=Basic.FLOAT))
    return registers


def _bytes(build: Builder, lane: Lane, pairs: Registers) -> Registers:
    """Of each 16 columns, lane n of a quad has a pair at 2n and one at 2n + 8, and needs the four from 4n."""
    sources = [lane.in_quad(build, build.op(opcodes.ADD, lane.bits(build, 0, 1, 2), second)) for second in (0, 1)]
    selector = build.op(opcodes.ADD, lane.bits(build, 1, 1, 0x2222), 0x5410)
    registers = []
    for row in (first + half for first in range(0, len(pairs), 4) for half in (0, 1)):
        both = permute(build, pairs[row], pairs[row + 2], 0x5410)
        registers.append(permute(build, *(shuffle(build, both, source) for source in sources), selector))
    return registers
