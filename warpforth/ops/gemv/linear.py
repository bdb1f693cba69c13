"""A linear layer. A few vectors get a kernel that reads the weights once, and more get the matrix product."""

import math
from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.compensated_sums import LONGEST_UNCOMPENSATED_ROW
from warpforth.ops.common.sizing import blocks_per_wave, has_vector_warps, power_of_two
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.gemm.finishing import Finishing
from warpforth.ops.gemm.problem import FEW_ROWS, Problem
from warpforth.ops.gemm.product import add_product
from warpforth.ops.gemm.slabs import add_product_in_slabs
from warpforth.ops.plan import AT_LEAST_1D, FLOATS, Argument, ArrayRef, OpPlan, PlanBuilder, require_shape
from warpforth.ops.pointwise.mapping import map_elements
from warpforth.runtime.devices import DeviceName
from warpforth.target import Feature, Target

_MOST_VECTORS = 8  # that share one reading of the weights
_MOST_VECTORS_OF_ANOTHER_TYPE = 32  # for which reading the weights again costs less than converting them
# From so many bytes, tiles of halves read the weights as fast for one vector, and faster for several.
_LARGE_WEIGHTS = 48 * 2**20
_WARPS = 4


def linear(x: Any, weight: Any, bias: Any = None, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x @ weight.T + bias`, where `x` is `[..., K]`, `weight` is `[N, K]` and `bias` is `[N]`.

    The result is `[..., N]`, and has the type of `x`. The others may be of any float type. On one device, each row of
    a batch of up to eight gives the same bits as it does alone.
    """
    arrays = {"x": x, "weight": weight} if bias is None else {"x": x, "weight": weight, "bias": bias}
    return execute(LINEAR, arrays, {}, out, device)


def plan_linear(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    x, weight, bias = plan.strided_input("x", FLOATS, AT_LEAST_1D), plan.strided_input("weight", FLOATS, (2,)), None
    (*leading, width), features = x.shape, weight.shape[0]
    require_shape(weight, (features, width), "to match the last axis of `x`")
    if "bias" in operands:
        bias = plan.strided_input("bias", FLOATS, (1,))
        require_shape(bias, (features,), "for the rows of `weight`")
    y = plan.strided_output((*leading, features), x.dtype)
    if not y.length:
        return plan.finish()
    if not leading:
        x, y = x.reshaped(1, width), y.reshaped(1, features)

    rows = math.prod(leading)
    if rows <= _most_vectors(target, x, weight):
        _add_vector_products(plan, target, x, weight, bias, y)
    elif weight.dtype == x.dtype or not _is_worth_tuning(target, rows if rows > FEW_ROWS else 1, weight):
        add_product(plan, target, x, weight.transposed(), y, Finishing(bias=bias), keeps_row_bits=True)
    else:
        _add_widened_product(plan, target, x, weight, bias, y)
    return plan.finish()


def _is_worth_tuning(target: Target, rows: int, weight: ArrayRef) -> bool:
    """Whether this is a GPU, and the layer gains from a kernel of its own. Any other gets `matmul`'s."""
    problem = Problem(dtypes.F32, dtypes.F32, matrices=1, rows=rows, columns=weight.shape[0], terms=weight.shape[1])
    return not has_vector_warps(target) and problem.is_worth_tuning(target)


def _most_vectors(target: Target, x: ArrayRef, weight: ArrayRef) -> int:
    """The most that the kernel for vectors takes. It is never between 0 and `FEW_ROWS`, whose bits must agree."""
    if not weight.has_unit_stride or not _is_worth_tuning(target, 1, weight):
        return 0
    if weight.dtype != x.dtype:
        return _MOST_VECTORS_OF_ANOTHER_TYPE
    has_fast_tiles = Feature.WARPGROUPS in target.features and weight.dtype in dtypes.HALVES and _run(weight) > 1
    return 0 if has_fast_tiles and weight.length * weight.itemsize >= _LARGE_WEIGHTS else FEW_ROWS


def _run(weight: ArrayRef) -> int:
    """The consecutive weights that a lane can load at once."""
    run = limits.WIDEST_ACCESS // weight.itemsize
    return 1 if weight.shape[1] % run or weight.stride_alignment < limits.WIDEST_ACCESS else run


def _add_vector_products(
    plan: PlanBuilder, target: Target, x: ArrayRef, weight: ArrayRef, bias: ArrayRef | None, y: ArrayRef
) -> None:
    features, width = weight.shape
    run = _run(weight)
    for rows in strided_rows({"X": x, "Y": y}):
        vectors = min(power_of_two(rows.rows), _MOST_VECTORS)
        defines: dict[str, int | str] = {"T": str(x.dtype), "TW": str(weight.dtype), "AXES": rows.axes, "RUN": run}
        defines |= {"BATCH": vectors, "ROWS": _rows_for_a_warp(target, features, vectors), "WARPS": _WARPS}
        defines |= {"LONG": width > LONGEST_UNCOMPENSATED_ROW, "BIAS?": bias is not None}
        arguments: dict[str, Argument] = {"W": weight, **rows.arrays, "M": rows.rows}
        if bias:
            arguments["BIAS"], defines["TBIAS"] = bias, str(bias.dtype)
        plan.launch("gemv/linear", defines, arguments)


def _rows_for_a_warp(target: Target, features: int, vectors: int) -> int:
    """More rows share the loads of the vectors, but make fewer blocks."""
    rows = {1: 1, 2: 2, 4: 2, 8: 4}[vectors]
    while rows > 1 and features < rows * _WARPS * blocks_per_wave(target):
        rows //= 2
    return rows


def _add_widened_product(
    plan: PlanBuilder, target: Target, x: ArrayRef, weight: ArrayRef, bias: ArrayRef | None, y: ArrayRef
) -> None:
    """Operands of two types are multiplied as f32, which rounds neither."""

    def widen(slab: ArrayRef, first: int) -> None:
        map_elements(plan, target, "", [weight.sliced(0, first, first + slab.shape[0])], slab)

    if x.dtype != dtypes.F32:
        halves, x = x, plan.scratch(x.shape, dtypes.F32)
        map_elements(plan, target, "", [halves], x)
    if weight.dtype == dtypes.F32:
        add_product(plan, target, x, weight.transposed(), y, Finishing(bias=bias), keeps_row_bits=True)
    else:
        add_product_in_slabs(plan, target, x, y, widen, bias)


LINEAR = Op("linear", plan_linear, ("x", "weight", "bias"))
