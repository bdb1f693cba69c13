"""The matrix product."""

from typing import Any

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ops.common.sizing import blocks_per_wave, ceil_div, has_vector_warps, vector_width
from warpforth.ops.definition import Op, Operands, Option, Options, forth_text
from warpforth.ops.executor import execute
from warpforth.ops.gemm.split_k import split_k, sum_type
from warpforth.ops.gemm.tiling import choose_tiling
from warpforth.ops.plan import FLOATS, Argument, Defines, OpPlan, PlanBuilder, UserHook, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Feature, Target

_LARGE_SQUARE = 128  # the side of the larger square of the result that a block may compute
_EPILOGUE = UserHook("epilogue", "take one float and leave one")


def matmul(a: Any, b: Any, epilogue: str | None = None, *, out: Any = None, device: DeviceName = None) -> Any:
    """`a @ b`, for `[M, K]` and `[K, N]`. `epilogue` is Forth that maps each sum, such as "0.5 F* GELU"."""
    return execute(MATMUL, {"a": a, "b": b}, {"epilogue": epilogue}, out, device)


def plan_matmul(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    a = plan.input("a", (*FLOATS, dtypes.F64), [2])
    b = plan.input("b", [a.dtype], [2])
    (rows, inner), columns = a.shape, b.shape[1]
    require_shape(b, (inner, columns), "to match the columns of `a`")
    split = split_k(plan, plan.output((rows, columns), a.dtype), rows, inner)

    defines: dict[str, int | str] = {"T": str(a.dtype), "RESULT": str(split.parts.dtype), "SEGMENT": split.segment}
    arguments: dict[str, Argument] = {"A": a, "B": b, "C": split.parts.reshaped(split.splits, rows, columns)}
    if isinstance(a.dtype, DType) and a.dtype != dtypes.F64 and Feature.TILES in target.features:
        kernel, tiling = "gemm/matmul-tiles", choose_tiling(target, a.dtype, rows, columns, inner, split.splits)
        defines |= tiling.defines
        arguments["BLOCKS"] = tiling.blocks
    else:
        width = min(vector_width(inner, a), vector_width(columns, b, split.parts))
        is_large = ceil_div(rows, _LARGE_SQUARE) * ceil_div(columns, _LARGE_SQUARE) >= blocks_per_wave(target)
        kernel = "gemm/matmul-scalar"
        defines |= _scalar_tiling(target, a.dtype, width, is_large)
    epilogue = options["epilogue"] or ""
    if split.segment:  # the epilogue must see whole sums
        plan.launch(kernel, defines, arguments)
        split.add_parts(plan, epilogue, _EPILOGUE)
    else:
        plan.launch(kernel, {**defines, "EPILOGUE": epilogue}, arguments, user_hook=_EPILOGUE)
    return plan.finish()


def _scalar_tiling(target: Target, dtype: DType | str, width: int, is_large: bool) -> Defines:
    """The constants of `matmul-scalar`. `width` is the most elements that one access may take from each matrix."""
    if has_vector_warps(target):  # a vector holds one element from each of the adjacent lanes
        side, run, width = 4, 1, 1
    elif dtype == dtypes.F64:
        side, run = 4, 2
    else:
        side, run = 8 if is_large else 4, 4
    return {"SUM": str(sum_type(dtype)), "SIDE": side, "RUN": run, "WIDTH": min(width, side // 2)}


MATMUL = Op("matmul", plan_matmul, ("a", "b"), {"epilogue": Option(forth_text, may_be_none=True)})
