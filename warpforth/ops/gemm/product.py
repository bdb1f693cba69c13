"""Adds a matrix product to a plan: chooses its kernel, its tiles and its splits."""

from warpforth import dtypes
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, vector_width
from warpforth.ops.gemm import columns, dots, methods, short_dots, strips, tiling
from warpforth.ops.gemm.finishing import PLAIN, Finishing
from warpforth.ops.gemm.matrices import Matrices, as_stored, batches, is_transposed, without_repeats
from warpforth.ops.gemm.methods import Method
from warpforth.ops.gemm.problem import FEW_ROWS, Problem
from warpforth.ops.gemm.split_k import Adding, Allocate, SplitK, split_into, sum_type
from warpforth.ops.plan import FLOATS, Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type
from warpforth.ops.pointwise.mapping import map_elements
from warpforth.target import Target

_LARGE_SQUARE = 128  # the side of the larger square of the result that a block of `matmul-scalar` may compute
_USES_WORTH_A_COPY = 256  # of each element of an operand
_TILES, _SCALAR = "gemm/matmul-tiles", "gemm/matmul-scalar"
_HOOKS_FOR_INTEGERS = {_TILES: {"FINISH": "2DROP", "ZERO": "0"}, _SCALAR: {"FINISH": "2DROP", "ACCUMULATE": "-ROT * +"}}
_SEGMENTS = {Method.DOTS: dots.choose_segment, Method.COLUMNS: columns.choose_segment}
_LAUNCHES = {
    Method.DOTS: dots.launch,
    Method.COLUMNS: columns.launch,
    Method.SHORT_DOTS: short_dots.launch,
    Method.STRIPS: strips.launch,
}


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
    is_irregular: bool = False,
    allocate: Allocate | None = None,
) -> None:
    """Computes `c = a @ b`. They may have any strides, and the operands' leading axes broadcast to those of `c`.

    With `keeps_row_bits`, each of up to `FEW_ROWS` rows gives the same bits as it does alone. `allocate` takes the
    place of `plan.scratch`, for the parts of split sums. With `is_irregular`, only its size earns it a tuned kernel.
    """
    if not c.length:
        return
    is_like_one_row = keeps_row_bits and c.length <= FEW_ROWS * c.shape[-1]
    a, b = _fit_to_fetch(plan, target, a, c.shape[-1]), _fit_to_fetch(plan, target, b, c.shape[-2])
    for matrices in batches(a, b, c):
        problem = matrices.problem(tf32=tf32)._replace(is_irregular=is_irregular)
        if is_like_one_row:
            problem = problem.as_one_row()
        method = methods.choose(target, problem)
        segment = _SEGMENTS.get(method, tiling.choose_segment)(target, problem)
        split = split_into(allocate or plan.scratch, matrices.c, problem.terms, segment)
        if method in _LAUNCHES:
            _LAUNCHES[method](plan, target, matrices, finishing, split)
        else:
            is_tuned = problem.is_worth_tuning(target)
            _launch_tiles(plan, target, matrices, finishing, split, method=method, is_tuned=is_tuned, tf32=tf32)
        if split.segment:
            split.add_parts(plan, finishing, _adding(target, problem))


def _adding(target: Target, problem: Problem) -> Adding | None:
    """How the parts of split sums are added, unless that is to depend on how many there are."""
    if has_vector_warps(target):
        return Adding.ALONE
    return None if problem.is_worth_tuning(target) else Adding.SHARED_ACROSS_ROWS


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


def _launch_tiles(
    plan: PlanBuilder,
    target: Target,
    matrices: Matrices,
    finishing: Finishing,
    split: SplitK,
    *,
    method: Method,
    is_tuned: bool,
    tf32: bool,
) -> None:
    """Launches `matmul-tiles` or `matmul-scalar`, which take the parts of split sums for a larger batch of results."""
    if segment := split.segment:
        matrices, finishing = matrices._replace(c=split.batch_of_parts), PLAIN  # only whole sums can be finished
    problem = matrices.problem(tf32=tf32)
    arguments: dict[str, Argument] = {"SEGMENT": segment}
    if method is Method.TILES:
        tiles = tiling.choose_tiling(target, problem._replace(terms=segment or problem.terms), is_split=segment > 0)
        kernel, exchanges = _TILES, tiles.tile.exchanges
        defines = {**tiles.defines, "SINGLE": problem.matrices == 1 and not has_vector_warps(target)}
        if problem.factor in (dtypes.TF32, dtypes.F32):  # whose panels widen any halves
            defines |= dict.fromkeys(("LEFT", "RIGHT"), str(problem.factor))
        arguments["BLOCKS"] = tiles.blocks
    else:
        kernel, exchanges = _SCALAR, problem.is_result_transposed
        defines = {**_scalar_defines(target, problem, matrices.transposed() if exchanges else matrices, is_tuned)}
    a, b, c = matrices.transposed() if exchanges else matrices
    defines |= {"T": str(a.dtype), "TB": str(b.dtype), "RESULT": str(c.dtype)}
    if not problem.factor.is_float:
        defines |= _HOOKS_FOR_INTEGERS[kernel]
    defines |= {"A-TRANSPOSED": is_transposed(a), "B-TRANSPOSED": is_transposed(b)}
    defines["BIAS-BY-ROW"] = exchanges and finishing.bias is not None
    finishing.launch(plan, kernel, defines, {"A": as_stored(a), "B": as_stored(b), "C": c, **arguments})


def _scalar_defines(target: Target, problem: Problem, matrices: Matrices, is_tuned: bool) -> Defines:
    """The types and the constants that only `matmul-scalar` has."""
    a, b, c = matrices
    width = min(vector_width(each.shape[-1], each) for each in (as_stored(a), as_stored(b), c))
    squares = problem.matrices * ceil_div(problem.rows, _LARGE_SQUARE) * ceil_div(problem.columns, _LARGE_SQUARE)
    if not is_tuned:  # one kernel serves all such shapes
        width, squares = 1, 0
    if a.dtype == dtypes.F64:
        side, run = 4, 2
    else:
        side, run = 8 if squares >= blocks_per_wave(target) else 4, 4
    types = {"SUM": str(sum_type(a.dtype)), "REAL": str(arithmetic_type(a.dtype))}
    return {**types, "SIDE": side, "RUN": run, "WIDTH": min(width, side // 2)}
