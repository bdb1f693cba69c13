"""Multiplies by weights that must first be converted. That is done a slab of rows at a time, to bound the scratch."""

import functools
import itertools
from collections.abc import Callable

from warpforth.ops.common.sizing import ceil_div, has_vector_warps
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.product import add_product
from warpforth.ops.plan import ArrayRef, PlanBuilder
from warpforth.target import Target

# A GPU needs large slabs to fill its multiprocessors. On the CPU a slab should stay in the last cache.
_SLAB_BYTES, _SLAB_BYTES_FOR_VECTOR_WARPS = 2**27, 2**21
_ROW_STEP, _ROW_STEP_FOR_VECTOR_WARPS = 256, 192  # the widest tile
_FEW_ROWS = 32  # which join the slab before them, since alone they would need a kernel for thin products


def add_product_in_slabs(
    plan: PlanBuilder,
    target: Target,
    x: ArrayRef,
    y: ArrayRef,
    fill: Callable[[ArrayRef, int], None],
    bias: ArrayRef | None = None,
    *,
    is_irregular: bool = False,
) -> None:
    """Computes `y = x @ W.T + bias`, for `x` of `[..., M, K]` and `y` of `[..., M, N]`, with any strides.

    `fill(slab, first)` adds the launch that writes the rows of W from `first` on to a contiguous slab of `x`'s type.
    """
    if not y.length:
        return
    rows, terms = y.shape[-1], x.shape[-1]
    most_bytes = _SLAB_BYTES_FOR_VECTOR_WARPS if has_vector_warps(target) else _SLAB_BYTES
    slabs = max(ceil_div(rows * terms * x.itemsize, most_bytes), 1)
    row_step = _ROW_STEP_FOR_VECTOR_WARPS if has_vector_warps(target) else _ROW_STEP
    step = min(ceil_div(rows, slabs * row_step) * row_step, rows)
    bounds = list(itertools.pairwise([0, *range(step, rows - _FEW_ROWS, step), rows]))
    memory = plan.scratch((max(end - first for first, end in bounds), terms), x.dtype)
    allocate = functools.cache(plan.scratch)
    for first, end in bounds:
        slab = memory.reshaped(end - first, terms)
        if terms:
            fill(slab, first)
        columns, finishing = y.sliced(-1, first, end), Finishing(bias=bias and bias.sliced(0, first, end))
        add_product(
            plan,
            target,
            x,
            slab.transposed(),
            columns,
            finishing,
            keeps_row_bits=True,
            is_irregular=is_irregular,
            allocate=allocate,
        )
