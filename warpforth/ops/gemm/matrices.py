"""Presents the operands of a product, of any rank and strides, as the batches of matrices that its kernels take."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.gemm.problem import Problem
from warpforth.ops.gemm.split_k import sum_type
from warpforth.ops.plan import ArrayRef, Defines
from warpforth.runtime.views import layouts

_BATCH_AXES = 3  # with the matrices' own two, as many as a tensor map can have


class Matrices(NamedTuple):
    """`c = a @ b`, where the three have the same leading axes."""

    a: ArrayRef
    b: ArrayRef
    c: ArrayRef

    def transposed(self) -> "Matrices":
        """The same product, as `c.T = b.T @ a.T`."""
        return Matrices(self.b.transposed(), self.a.transposed(), self.c.transposed())

    @property
    def types(self) -> Defines:
        """The defines by which every kernel knows them."""
        a, b, c = self
        return {"T": str(a.dtype), "TB": str(b.dtype), "RESULT": str(c.dtype), "SUM": str(sum_type(a.dtype))}

    def problem(self, *, tf32: bool = False) -> Problem:
        a, b, c = self
        factor = a.dtype if a.dtype == b.dtype or a.dtype in dtypes.F8_TYPES else dtypes.F32
        assert isinstance(factor, DType)
        return Problem(
            factor=dtypes.TF32 if tf32 and factor == dtypes.F32 else factor,
            result=c.dtype,
            matrices=math.prod(c.shape[:-2]),
            rows=c.shape[-2],
            columns=c.shape[-1],
            terms=a.shape[-1],
            is_left_transposed=is_transposed(a),
            is_right_transposed=is_transposed(b),
            is_result_transposed=is_transposed(c),
            is_left_along=a.has_unit_stride,
            is_right_along=b.transposed().has_unit_stride,
        )


def with_axis_of_one(array: ArrayRef) -> ArrayRef:
    """The view for a param that has such an axis last, so that no other stride is compiled in."""
    return array.restrided((*array.shape, 1), (*array.byte_strides, array.itemsize))


def is_transposed(matrix: ArrayRef) -> bool:
    """Whether the elements of a column lie closer together than those of a row."""
    axes = zip(matrix.shape[-2:], matrix.steps[-2:], strict=True)
    down, along = (abs(step) if step and extent > 1 else math.inf for extent, step in axes)
    return down < along


def as_stored(matrix: ArrayRef) -> ArrayRef:
    """The matrix or its transpose, whichever has rows that run along memory."""
    return matrix.transposed() if is_transposed(matrix) else matrix


def without_repeats(array: ArrayRef) -> ArrayRef:
    """The view in which each leading axis that is broadcast has one element."""
    leading = (extent if step else 1 for extent, step in zip(array.shape[:-2], array.steps, strict=False))
    return array.restrided((*leading, *array.shape[-2:]), array.byte_strides)


def batches(a: ArrayRef, b: ArrayRef, c: ArrayRef) -> Iterator[Matrices]:
    """Broadcasts the operands to the leading axes of `c`, which is not empty, and merges what axes it can.

    There is one batch, unless more than three leading axes are left, or one is too long for a param.
    """
    *leading, rows, columns = c.shape
    terms = a.shape[-1]
    a, b = a.broadcast_to((*leading, rows, terms)), b.broadcast_to((*leading, terms, columns))
    *b_leading, b_down, b_along = b.byte_strides
    # The rows count as one more axis along which `b` is broadcast, so leading axes of that kind merge with them.
    axes = layouts.merged(c.shape[:-1], a.byte_strides[:-1], (*b_leading, 0), c.byte_strides[:-1])
    shared = [axis for axis in axes if not axis[2]]
    if rows > 1 and (is_transposed(a) or is_transposed(c)):  # no other axis has that unit stride
        row_axis = axes[-1]
    else:
        row_axis = max(reversed(shared), key=lambda axis: axis[0], default=(1, 0, 0, 0))
    others = [axis for axis in axes if axis is not row_axis]
    for shape, strides, offsets in layouts.pieces([*others, row_axis], _BATCH_AXES + 1):
        yield Matrices(
            a.restrided((*shape, terms), (*strides[0], a.byte_strides[-1]), offsets[0]),
            b.restrided((*shape[:-1], terms, columns), (*strides[1][:-1], b_down, b_along), offsets[1]),
            c.restrided((*shape, columns), (*strides[2], c.byte_strides[-1]), offsets[2]),
        )
