"""Splits the long sums of a matrix product among blocks, since one running sum would lose their digits."""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import ceil_div, power_of_two
from warpforth.ops.operation import Operation
from warpforth.runtime.arrays import ArrayRecord

# The most terms in a sum that is left whole. A result of 16 bits hides the rounding of more.
_LONGEST_WHOLE, _LONGEST_WHOLE_OF_HALVES = 8192, 32_768
_SHORTEST_SEGMENT = 256


class Split(NamedTuple):
    splits: int
    segment: int  # the terms in each, a power of two; or 0 if the sums are whole
    parts: ArrayRecord  # for the product's kernel to write: the result itself if the sums are whole
    result: ArrayRecord

    @property
    def merge_defines(self) -> dict[str, str]:
        """The defines of sum-parts.forth, which adds the parts up."""
        return {"T": str(self.result.dtype), "SUM": str(self.parts.dtype)}

    @property
    def merge_args(self) -> dict[str, object]:
        return {"PARTS": self.parts, "Y": self.result, "SPLITS": self.splits, "N": self.result.length}


def sum_type(dtype: DType | str) -> DType:
    return dtypes.F64 if dtype == dtypes.F64 else dtypes.F32


def split(operation: Operation, result: ArrayRecord, rows: int, terms: int) -> Split:
    """For a `result` with so many `rows`, each of whose elements is a sum of so many `terms`."""
    longest = _LONGEST_WHOLE_OF_HALVES if result.dtype in dtypes.HALVES else _LONGEST_WHOLE
    if terms <= longest or not result.length:
        return Split(1, 0, result, result)
    # With segments of this length, the parts would have as many elements as the two operands.
    even = ceil_div(result.length, rows + result.length // rows)
    segment = power_of_two(max(min(8 * even, longest // 2), even, _SHORTEST_SEGMENT))
    count = ceil_div(terms, segment)
    return Split(count, segment, operation.scratch((count, *result.shape), sum_type(result.dtype)), result)
