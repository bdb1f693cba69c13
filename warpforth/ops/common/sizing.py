"""The arithmetic by which operations size their grids, blocks and accesses."""

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.runtime.arrays import ArrayRecord
from warpforth.target import LARGEST_LAUNCH

MULTIPROCESSORS = 132  # of an H100
PLENTY_OF_BLOCKS = 2 * MULTIPROCESSORS
MOST_BLOCKS_ALONG_Y = LARGEST_LAUNCH.grid[1]
CARRY_INTERVAL = 32  # as in sums.forth


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def size_of(dtype: DType | str) -> int:
    return dtype.size if isinstance(dtype, DType) else {"complex64": 8, "complex128": 16}[dtype]


def vector_width(run: int, *operands: ArrayRecord) -> int:
    """The most elements that `[]MOVE` can take at once from each operand, at any multiple of `run` elements."""
    width = limits.WIDEST_ACCESS // min(size_of(each.dtype) for each in operands)
    while run % width or any(
        each.address % min(width * size_of(each.dtype), limits.WIDEST_ACCESS) for each in operands
    ):
        width //= 2
    return width
