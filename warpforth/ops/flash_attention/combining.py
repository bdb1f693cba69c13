"""Merges the results of attention over several splits of the keys."""

from warpforth.ops.common.sizing import ceil_div, power_of_two, vector_width
from warpforth.ops.plan import ArrayRef, Defines, PlanBuilder

_SPLITS_OF_A_WARP, _MOST_WARPS = 4, 16


def combine(
    plan: PlanBuilder, parts: ArrayRef, log_weights: ArrayRef, out: ArrayRef, lse: ArrayRef | None = None
) -> None:
    """`parts` is `[splits, rows, D]`, with a row for each of `out`, which is `[B, Hq, Tq, D]` with any strides."""
    splits, _, features = parts.shape
    warps = min(power_of_two(ceil_div(splits, _SPLITS_OF_A_WARP)), _MOST_WARPS)
    defines: Defines = {"T": str(out.dtype), "WIDTH": vector_width(features, parts), "WARPS": warps}
    arrays = {"PARTS": parts, "LOG-WEIGHTS": log_weights, "OUT": out} | ({"LSE": lse} if lse else {})
    plan.launch("flash_attention/attention-combine", defines, arrays)
