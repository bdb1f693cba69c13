"""Vectors times a matrix of weights that are stored as ggml's quantised blocks."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common import ggml
from warpforth.ops.common.sizing import blocks_to_saturate, has_vector_warps, power_of_two
from warpforth.ops.definition import Op, Operands, Option, Options
from warpforth.ops.executor import execute
from warpforth.ops.plan import FLOATS, ArrayRef, BadArgumentError, Defines, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_MOST_VECTORS = 8  # that share one reading of the weights
_WARPS = 4
_LONGEST_UNCARRIED = 1024 * limits.WARP


def quantized_matvec(weights: Any, x: Any, format: str, *, out: Any = None, device: DeviceName = None) -> Any:
    """`x @ W.T`, where `weights` holds W as raw ggml blocks: u8 `[N, row_bytes]`.

    `x` is `[K]` or `[M, K]`, and the result is `[N]` or `[M, N]`, of its type. `format` is "q4_k" or "q6_k", for
    which K is a multiple of 256, or "q5_0" or "q8_0", for which it is a multiple of 32. `x` is not quantised.
    On one device, each row of a batch gives the same bits as it does alone.

    `weights` is copied at every call unless it is 2-aligned, or for "q4_k" 16-aligned, as a GGUF file's tensors are.
    """
    return execute(QUANTIZED_MATVEC, {"x": x, "weights": weights}, {"format": format}, out, device)


def plan_quantized_matvec(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    format = options["format"]
    block = ggml.FORMATS[format]
    x = plan.input("x", FLOATS, (1, 2), limits.WIDEST_ACCESS)
    weights = plan.input("weights", [dtypes.U8], (2,), block.alignment)
    width = x.shape[-1]
    if width % block.weights:
        raise BadArgumentError("x", f"has rows of {width}, but {format} needs a multiple of {block.weights}")
    shape = weights.shape[0], width // block.weights * block.size
    require_shape(weights, shape, f"for rows of {width} weights in {format}")
    return _plan_product(plan, target, "gemv/quantized-matvec", {"DECODE": format}, weights, x, block.run)


def _plan_product(
    plan: PlanBuilder, target: Target, kernel: str, defines: Defines, matrix: ArrayRef, x: ArrayRef, run: int
) -> OpPlan:
    """Finishes the plan. `run` is how many consecutive weights a lane can load at once."""
    *batch, width = x.shape
    rows, vectors = matrix.shape[0], batch[0] if batch else 1
    y = plan.output((*batch, rows), x.dtype)
    if has_vector_warps(target):  # with one weight for each lane, every access is one vector
        run = rows_for_a_warp = 1
    else:
        rows_for_a_warp = 2 if rows >= 2 * _WARPS * blocks_to_saturate(target) else 1
    if y.length:
        tiling = {"BATCH": min(power_of_two(vectors), _MOST_VECTORS), "ROWS": rows_for_a_warp, "RUN": run}
        plan.launch(
            kernel,
            {"T": str(x.dtype), **defines, **tiling, "WARPS": _WARPS, "LONG": width > _LONGEST_UNCARRIED},
            {"W": matrix, "X": x.reshaped(vectors, width), "Y": y.reshaped(vectors, rows)},
        )
    return plan.finish()


QUANTIZED_MATVEC = Op("quantized_matvec", plan_quantized_matvec, ("x", "weights"), {"format": Option(ggml.format_name)})
