"""Computes a thin product on the CPU as dot products that are too short to be added up one by one."""

from typing import NamedTuple

from warpforth.ops.common.sizing import vector_lanes
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.flat_arrays import flat_arguments, memory_of, readable_length
from warpforth.ops.gemm.matrices import Matrices
from warpforth.ops.gemm.split_k import SplitK, sum_type
from warpforth.ops.plan import Argument, PlanBuilder
from warpforth.target import Target

_MOST_LANES = 8  # wider vectors would be mostly idle, and take longer to add up
_TERMS_IN_A_ROW = 2**12  # of a tile, which its next row then finds in the nearest cache
_TERMS_FOR_A_BLOCK = 2**16


class _Axis(NamedTuple):
    """One of the result's, with each array's stride along it."""

    length: int
    a: int
    b: int
    c: int
    bias: int


def launch(plan: PlanBuilder, target: Target, matrices: Matrices, finishing: Finishing, split: SplitK) -> None:
    a, b, c = matrices
    a = plan.with_unit_stride(a)  # the few rows of `linear` come here with any strides, so that their bits agree
    terms, lanes = a.shape[-1], min(vector_lanes(target, sum_type(a.dtype).size), _MOST_LANES)
    bias = finishing.bias and finishing.bias.broadcast_to(c.shape)
    all_steps = (*a.steps[:-1], 0), (*b.steps[:-2], 0, b.steps[-1]), c.steps, bias.steps if bias else [0] * len(c.shape)
    axes = sorted(map(_Axis, c.shape, *all_steps), key=lambda axis: axis.length)
    # Results are stored as vectors along the last, so a shorter one will do if they are adjacent on it.
    if axes[-2].length >= lanes and axes[-2].c == 1:
        axes[-2:] = axes[-1], axes[-2]
    lengths, a_steps, b_steps, c_steps, bias_steps = zip(*axes, strict=True)
    if not b_steps[-1]:  # the kernel reads a row of its A only once for a vector of results
        a, a_steps, b, b_steps = b, b_steps, a, a_steps

    cost = max(terms, lanes)
    width = max(_TERMS_IN_A_ROW // cost // lanes, 2) * lanes
    width = lengths[-1] if lengths[-1] < 2 * width else width
    arguments: dict[str, Argument] = {
        **flat_arguments("A", a, a_steps),
        **flat_arguments("B", b, b_steps),
        **flat_arguments("C", c, c_steps),
        **flat_arguments("BIAS", bias or c, bias_steps),
        **dict(zip(("B0", "B1", "B2", "M", "N"), lengths, strict=True)),
        "A-READABLE": readable_length(a),
        "B-READABLE": readable_length(b),
        "TERMS": terms,
        "HEIGHT": max(_TERMS_FOR_A_BLOCK // (width * cost), 1),
        "WIDTH": width,
    }
    del arguments["BIAS"]  # whose strides the kernel needs even if there is none
    defines = {**matrices.types, "T": str(a.dtype), "TB": str(b.dtype), "LANES": lanes}
    finishing._replace(bias=bias and memory_of(bias)).launch(plan, "gemm/matmul-short-dots", defines, arguments)
