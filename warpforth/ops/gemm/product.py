"""Adds a matrix product to a plan: chooses its kernel, its tiles and its splits."""

import functools
import math

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, vector_width
from warpforth.ops.gemm import dots, tiling
from warpforth.ops.gemm.finishing import PLAIN, Finishing
from warpforth.ops.gemm.matrices import Matrices, as_stored, batches, is_transposed, without_repeats
from warpforth.ops.gemm.problem import FEW_ROWS, Problem
from warpforth.ops.gemm.split_k import Allocate, split_into, sum_type
from warpforth.ops.plan import FLOATS, Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type
from warpforth.ops.pointwise.mapping import map_elements
from warpforth.target import Feature, Target

_LARGE_SQUARE = 128  # the side of the larger square of the result that a block of `matmul-scalar` may compute
_USES_WORTH_A_COPY = 256  # of each element of an operand
_TILES, _SCALAR = "gemm/matmul-tiles", "gemm/matmul-scalar"
_HOOKS_FOR_INTEGERS = {_TILES: {"FINISH": "2DROP", "ZERO": "0"}, _SCALAR: {"FINISH": "2DROP", "ACCUMULATE": "-ROT * +"}}


def add_product(
    plan: PlanBuilder,
    target: Target,
    a: ArrayRef,
    b: ArrayRef,
    c: ArrayRef,
    finishing: Finishing = PLAIN,
    *,
    tf32: bool = False,
    keeps_row_bits: bool = False,
    allocate: Allocate | None = None,
) -> None:
    """Computes `c = a @ b`. They may have any strides, and the operands' leading axes broadcast to those of `c`.

    With `keeps_row_bits`, each of up to `FEW_ROWS` rows gives the same bits as it does alone. `allocate` takes the
    place of `plan.scratch`, for the parts of split sums.
    """
    if not c.length:
        return
    is_like_one_row = keeps_row_bits and c.length <= FEW_ROWS * c.shape[-1]
    a, b = _fit_to_fetch(plan, target, a, c.shape[-1]), _fit_to_fetch(plan, target, b, c.shape[-2])
    for matrices in batches(a, b, c):
        problem = _problem(matrices, tf32=tf32)
        if not is_like_one_row and (lanes := dots.lanes_for(target, problem, matrices)):
            segment, launch = dots.SEGMENT, functools.partial(dots.launch, lanes=lanes)
        else:
            segment = tiling.choose_segment(target, _as_one_row(problem) if is_like_one_row else problem)
            launch = functools.partial(_launch, target=target, tf32=tf32)
        split = split_into(allocate or plan.scratch, matrices.c, problem.terms, segment)
        if split.segment:  # only whole sums can be finished
            parts = split.parts.reshaped(split.splits * matrices.c.shape[0], *matrices.c.shape[1:])
            launch(plan, matrices._replace(c=parts), PLAIN, split.segment)
            split.add_parts(plan, finishing)
        else:
            launch(plan, matrices, finishing, 0)


def _fit_to_fetch(plan: PlanBuilder, target: Target, operand: ArrayRef, uses: int) -> ArrayRef:
    """The operand, or a copy if a GPU would fetch it many times by single elements, as it would a broadcast one."""
    if has_vector_warps(target) or uses < _USES_WORTH_A_COPY or not operand.length:
        return operand
    stored = as_stored(operand)
    is_broadcast = stored.is_broadcast(first_axis=-2)
    if stored.has_unit_stride and not is_broadcast:
        return operand
    operand = without_repeats(operand)
    if not is_broadcast or operand.dtype not in FLOATS:
        return plan.copied(operand)
    map_elements(plan, target, "", [operand], copy := plan.scratch(operand.shape, operand.dtype))  # by wide stores
    return copy


def _problem(matrices: Matrices, *, tf32: bool) -> Problem:
    a, b, c = matrices
    assert isinstance(a.dtype, DType)
    return Problem(
        factor=dtypes.TF32 if tf32 and a.dtype == dtypes.F32 else a.dtype,
        result=c.dtype,
        matrices=math.prod(c.shape[:-2]),
        rows=c.shape[-2],
        columns=c.shape[-1],
        terms=a.shape[-1],
        is_left_transposed=is_transposed(a),
        is_right_transposed=is_transposed(b),
        is_result_transposed=is_transposed(c),
    )


def _as_one_row(problem: Problem) -> Problem:
    """The problem without all that depends on the left operand and the result."""
    return problem._replace(matrices=1, rows=1, is_left_transposed=False, is_result_transposed=False)


def _launch(
    plan: PlanBuilder, matrices: Matrices, finishing: Finishing, segment: int, *, target: Target, tf32: bool
) -> None:
    """Launches a kernel that works in tiles. With a `segment`, the first axis of `c` has all the splits' parts."""
    problem = _problem(matrices, tf32=tf32)
    arguments: dict[str, Argument] = {"SEGMENT": segment}
    if problem.factor != dtypes.F64 and Feature.TILES in target.features:
        tiles = tiling.choose_tiling(target, problem._replace(terms=segment or problem.terms))
        kernel, exchanges = _TILES, tiles.tile.exchanges
        defines = {**tiles.defines, "SINGLE": problem.matrices == 1}
        if problem.factor == dtypes.TF32:
            defines |= {"LEFT": "tf32", "RIGHT": "tf32"}
        arguments["BLOCKS"] = tiles.blocks
    else:
        kernel, exchanges = _SCALAR, problem.is_result_transposed
        defines = {**_scalar_defines(target, problem, matrices.transposed() if exchanges else matrices)}
    a, b, c = matrices.transposed() if exchanges else matrices
    defines |= {"T": str(a.dtype), "TB": str(b.dtype), "RESULT": str(c.dtype)}
    if not problem.factor.is_float:
        defines |= _HOOKS_FOR_INTEGERS[kernel]
    defines |= {"A-TRANSPOSED": is_transposed(a), "B-TRANSPOSED": is_transposed(b)}
    defines["BIAS-BY-ROW"] = exchanges and finishing.bias is not None
    finishing.launch(plan, kernel, defines, {"A": as_stored(a), "B": as_stored(b), "C": c, **arguments})


def _scalar_defines(target: Target, problem: Problem, matrices: Matrices) -> Defines:
    """The types and the constants that only `matmul-scalar` has."""
    a, b, c = matrices
    width = min(vector_width(each.shape[-1], each) for each in (as_stored(a), as_stored(b), c))
    squares = problem.matrices * ceil_div(problem.rows, _LARGE_SQUARE) * ceil_div(problem.columns, _LARGE_SQUARE)
    if has_vector_warps(target):  # a vector holds one element from each of the adjacent lanes
        side, run, width = 4, 1, 1
    elif a.dtype == dtypes.F64:
        side, run = 4, 2
    else:
        side, run = 8 if squares >= blocks_per_wave(target) else 4, 4
    types = {"SUM": str(sum_type(a.dtype)), "REAL": str(arithmetic_type(a.dtype))}
    return {**types, "SIDE": side, "RUN": run, "WIDTH": min(width, side // 2)}
