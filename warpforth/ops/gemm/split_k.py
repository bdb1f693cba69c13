"""Splits the long sums of a matrix product among blocks, since one running sum would lose their digits."""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import ceil_div, power_of_two
from warpforth.ops.plan import (
    ArrayRef,
    PlanBuilder,
    UserHook,
)

# The most terms in a sum that is not split. A result of 16 bits hides the rounding of more.
_MOST_UNSPLIT, _MOST_UNSPLIT_FOR_HALVES = 8192, 32_768
_SHORTEST_SEGMENT = 256


class SplitK(NamedTuple):
    """How a product's sums are divided along K, and where its kernel writes."""

    splits: int
    segment: int  # the terms in each split, a power of two; or 0 if the sums are not split
    parts: ArrayRef  # the partial sums, or the result itself if the sums are not split
    result: ArrayRef

    def add_parts(self, plan: PlanBuilder, epilogue: str = "", user_hook: UserHook | None = None) -> None:
        """Adds the launch that sums the parts into the result, and applies the epilogue."""
        plan.launch(
            "gemm/sum-parts",
            {"T": str(self.result.dtype), "SUM": str(self.parts.dtype), "EPILOGUE": epilogue},
            {"PARTS": self.parts, "Y": self.result, "SPLITS": self.splits, "N": self.result.length},
            user_hook=user_hook,
        )


def sum_type(dtype: DType | str) -> DType:
    """The type in which products of `dtype` are summed."""
    return dtypes.F64 if dtype == dtypes.F64 else dtypes.F32


def split_k(plan: PlanBuilder, result: ArrayRef, rows: int, terms: int) -> SplitK:
    """Decides the split for a `result` with so many `rows`, each of whose elements is a sum of so many `terms`."""
    most = _MOST_UNSPLIT_FOR_HALVES if result.dtype in dtypes.HALVES else _MOST_UNSPLIT
    if terms <= most or not result.length:
        return SplitK(splits=1, segment=0, parts=result, result=result)
    # With segments of this length, the parts would have as many elements as the two operands.
    break_even = ceil_div(result.length, rows + result.length // rows)
    segment = power_of_two(max(min(8 * break_even, most // 2), break_even, _SHORTEST_SEGMENT))
    splits = ceil_div(terms, segment)
    parts = plan.scratch((splits, *result.shape), sum_type(result.dtype))
    return SplitK(splits=splits, segment=segment, parts=parts, result=result)
