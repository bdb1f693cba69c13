"""Splits the sums of a matrix product among blocks, and adds up their parts."""

from collections.abc import Callable, Sequence
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import ceil_div, power_of_two
from warpforth.ops.gemm.finishing import PLAIN, Finishing
from warpforth.ops.gemm.problem import FEW_ROWS
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type

SHORTEST_SEGMENT = 256  # every segment is a multiple of it
# The most terms in a sum that is not split. A result of 16 bits or fewer hides the rounding of more.
_MOST_UNSPLIT, _MOST_UNSPLIT_FOR_HALVES = 8192, 32_768
# Several threads share the parts of each sum, if there are many parts and too few sums to fill a GPU.
_MANY_PARTS, _FEW_SUMS, _SHARERS = 16, 2**15, 8
_RANK = 5  # of the result, as `sum-parts` sees it

Allocate = Callable[[Sequence[int], DType], ArrayRef]


class Adding(Enum):
    """How the threads of `sum-parts` divide the sums, as its defines."""

    ALONE = MappingProxyType({"SHARERS": 1})
    SHARED = MappingProxyType({"SHARERS": _SHARERS})
    SHARED_ACROSS_ROWS = MappingProxyType({"SHARERS": _SHARERS, "SPANS-ROWS": True})


class SplitK(NamedTuple):
    """How a product's sums are divided along K, and where its kernel writes."""

    splits: int
    segment: int  # the terms in each split, or 0 if the sums are not split
    parts: ArrayRef  # the partial sums, or the result itself if the sums are not split
    result: ArrayRef

    @property
    def batch_of_parts(self) -> ArrayRef:
        """The parts in the result's shape, but with one batch for each split along the first axis."""
        first, *others = self.result.shape
        return self.parts.reshaped(self.splits * first, *others)

    def arguments(self, plan: PlanBuilder) -> dict[str, Argument]:
        """For a kernel that writes either the result or the parts, and so is compiled once for both."""
        parts = self.parts.reshaped(self.parts.length) if self.segment else plan.unused(sum_type(self.result.dtype))
        return {"C": self.result, "PARTS": parts, "SEGMENT": self.segment, "SPLITS": self.splits}

    def add_parts(self, plan: PlanBuilder, finishing: Finishing = PLAIN, adding: Adding | None = None) -> None:
        """Adds the launch that sums the parts into the result, and finishes each sum."""
        shape = (*[1] * _RANK, *self.result.shape)[-_RANK:]
        rows, columns = self.result.length // shape[-1], shape[-1]
        has_few_sums = self.splits > _MANY_PARTS and max(rows, FEW_ROWS) * columns <= _FEW_SUMS
        adding = adding or (Adding.SHARED if has_few_sums else Adding.ALONE)
        parts = self.parts.reshaped(self.splits, rows, columns)
        defines: Defines = {"T": str(self.result.dtype), "SUM": str(self.parts.dtype), **adding.value}
        finishing.launch(plan, "gemm/sum-parts", defines, {"PARTS": parts, "Y": self.result.reshaped(*shape)})


def sum_type(dtype: DType | str) -> DType:
    """The type in which products of `dtype` are summed."""
    return dtypes.I32 if dtype == dtypes.I8 else arithmetic_type(dtype)


def accurate_segment(dtype: DType | str, rows: int, columns: int, terms: int) -> int:
    """The longest segment that keeps the digits of a result of this type, a power of two; or 0 if whole sums do."""
    is_coarse = dtype not in (dtypes.F32, dtypes.F64)
    if terms <= (_MOST_UNSPLIT_FOR_HALVES if is_coarse else _MOST_UNSPLIT):
        return 0
    # With segments of this length, the parts would have as many elements as the two operands.
    break_even = ceil_div(rows * columns, rows + columns)
    wanted = _MOST_UNSPLIT_FOR_HALVES if is_coarse else min(8 * break_even, _MOST_UNSPLIT // 2)
    return power_of_two(max(wanted, break_even, SHORTEST_SEGMENT))


def split_into(allocate: Allocate, result: ArrayRef, terms: int, segment: int) -> SplitK:
    """Splits the sums of a `result`, which have so many `terms`, into segments of this length, unless that is 0."""
    if not 0 < segment < terms:
        return SplitK(splits=1, segment=0, parts=result, result=result)
    splits = ceil_div(terms, segment)
    parts = allocate((splits, *result.shape), sum_type(result.dtype))
    return SplitK(splits=splits, segment=segment, parts=parts, result=result)


def split_k(plan: PlanBuilder, result: ArrayRef, rows: int, terms: int) -> SplitK:
    """The split that accuracy needs, for a `result` with so many `rows`, which is not empty."""
    return split_into(plan.scratch, result, terms, accurate_segment(result.dtype, rows, result.length // rows, terms))
