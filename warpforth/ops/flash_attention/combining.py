"""Merges the results of attention over several splits of the keys."""

from warpforth.ops.common.sizing import vector_width
from warpforth.ops.plan import ArrayRef, Defines, PlanBuilder

_WARPS = 8
_WIDE_HEAD = 64  # narrower or odd heads share the kernel that takes one feature at a time


def combine(
    plan: PlanBuilder, parts: ArrayRef, log_weights: ArrayRef, out: ArrayRef, lse: ArrayRef | None = None
) -> None:
    """`parts` is `[splits, rows, D]`, with a row for each of `out`, which is `[B, Hq, Tq, D]` with any strides."""
    features = parts.shape[2]
    width = 1 if features % _WIDE_HEAD else vector_width(features, parts)
    defines: Defines = {"T": str(out.dtype), "WIDTH": width, "WARPS": _WARPS}
    arrays = {"PARTS": parts, "LOG-WEIGHTS": log_weights, "OUT": out} | ({"LSE": lse} if lse else {})
    plan.launch("flash_attention/attention-combine", defines, arrays)
