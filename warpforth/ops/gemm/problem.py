"""All that decides how a matrix product is divided, and how a target would multiply it."""

import math
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.target import Feature, Target

FEW_ROWS = 8  # so many rows of `linear` must each give the same bits as alone, so their sums are divided alike
_LARGE = 2**30  # multiplications
_LONG_SIDE = 256  # from which tensor cores gain the most
_ROUND, _LAYER = 16, 64  # the weights of a layer have sides that are multiples of the first, and at least the second
_FIRST_WITH_8_BIT_FLOATS = 89  # earlier tensor cores are given them as f16


class Problem(NamedTuple):
    factor: DType  # what the operands are multiplied as
    result: DType | str
    matrices: int
    rows: int
    columns: int
    terms: int
    is_left_transposed: bool = False
    is_right_transposed: bool = False
    is_result_transposed: bool = False
    is_left_along: bool = True  # whether the terms of a sum are adjacent in it
    is_right_along: bool = False
    is_irregular: bool = False  # whether the caller knows that it is no model's, however round its sides

    def is_worth_tuning(self, target: Target) -> bool:
        """Whether a GPU should compile the kernel that best suits this shape: one that is large, or is a model's."""
        sides = self.rows, self.columns, self.terms
        large = _LARGE // 2 if self.uses_tensor_cores(target) and min(sides) >= _LONG_SIDE else _LARGE
        is_round = all(side % (_ROUND // 2) == 0 and side >= _ROUND for side in sides)
        is_a_layer = sum(side % _ROUND == 0 and side >= _LAYER for side in sides) >= 2
        return ((is_round or is_a_layer) and not self.is_irregular) or self.matrices * math.prod(sides) > large

    def as_one_row(self) -> "Problem":
        """The problem without all that depends on the left operand and the result."""
        return self._replace(
            matrices=1, rows=1, is_left_transposed=False, is_result_transposed=False, is_left_along=True
        )

    @property
    def is_along(self) -> bool:
        """Whether the terms of a sum are adjacent in both operands."""
        return self.is_right_transposed and not self.is_left_transposed

    def uses_tensor_cores(self, target: Target) -> bool:
        return Feature.TENSOR_CORES in target.features and self.factor not in (dtypes.F32, dtypes.F64)

    def uses_wgmma(self, target: Target) -> bool:
        takes_operands = self.is_along or self.factor in dtypes.HALVES
        return Feature.WARPGROUPS in target.features and self.uses_tensor_cores(target) and takes_operands

    def has_short_accumulators(self, target: Target) -> bool:
        """Whether the tensor cores would keep only about 14 bits of each sum."""
        if Feature.WARPGROUPS in target.features:  # there, `mma.sync` too multiplies 8-bit floats as f16
            return self.factor in dtypes.F8_TYPES and self.uses_wgmma(target)
        return self.factor in dtypes.F8_TYPES and (target.ptx_architecture or 0) >= _FIRST_WITH_8_BIT_FLOATS
