"""Plans the forward pass for a few rows against a long cache."""

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import blocks_to_saturate, ceil_div, has_vector_warps, power_of_two, vector_width
from warpforth.ops.definition import Options
from warpforth.ops.flash_attention.call import LENGTH_STEP, Call
from warpforth.ops.flash_attention.combining import combine
from warpforth.ops.flash_attention.tiling import MOST_SPLITS
from warpforth.ops.plan import ArrayRef, PlanBuilder
from warpforth.target import Target

_MOST_ROWS = 8
_MOST_UNCARRIED = 8192  # the keys in a split whose sums are not compensated


def suits(target: Target, call: Call, options: Options) -> bool:
    is_plain = not (call.window or call.softcap or call.mask or call.table or options["return_lse"])
    is_tuned = options["tensor_cores"] or options["tile_q"] or options["tile_kv"]
    is_contiguous = not (call.q.strides or call.k.strides or call.v.strides) and call.k.shape == call.v.shape
    return call.group * call.q.shape[2] <= _MOST_ROWS and is_plain and is_contiguous and not is_tuned


def launch(
    plan: PlanBuilder, target: Target, call: Call, out: ArrayRef, lse: ArrayRef | None, options: Options
) -> None:
    """`out` has the call's `result_shape`, and any strides. `lse` is contiguous."""
    (batch, kv_heads, capacity, features), queries = call.k.shape, call.q.shape[2]
    heads, rows, out = batch * kv_heads, call.group * queries, plan.staged(out)
    width = 1 if has_vector_warps(target) else vector_width(features, call.q, call.k, call.v, out)
    height = ceil_div(rows, ceil_div(rows, 4))  # even shares of at most four rows
    most = min(blocks_to_saturate(target) // (heads * ceil_div(rows, height)), call.keys // LENGTH_STEP)
    splits = min(options["kv_splits"] or (1 if has_vector_warps(target) else max(most, 1)), MOST_SPLITS)
    parts, log_weights = out, plan.unused(dtypes.F32)
    if splits > 1:
        parts = plan.scratch((splits, heads * rows, features), dtypes.F32)
        log_weights = plan.scratch((splits, heads * rows), dtypes.F32)
    lengths = plan.unused(dtypes.I32)
    if call.lengths:
        lengths = plan.contiguous(call.lengths if call.lengths.steps[0] else call.lengths.sliced(0, 0, 1))
    plan.launch(
        "flash_attention/attention-decode",
        {
            "T": str(call.q.dtype),
            "RESULT": str(parts.dtype),
            "LENGTH": str(lengths.dtype),
            "D": features,
            "CAUSAL": call.causal,
            "RAGGED": call.lengths is not None,
            "LONG": call.keys > splits * _MOST_UNCARRIED,
            "HEIGHT": height,
            "GROUP-SIZE": min(max(power_of_two(features // width), 4), limits.WARP),
            "WIDTH": width,
        },
        {
            "QUERIES": call.q.reshaped(heads, rows, features),
            "KEYS": call.k.reshaped(heads, capacity, features),
            "VALUES": call.v.reshaped(heads, capacity, features),
            "OUT": parts.reshaped(splits, heads, rows, features),
            "LOG-WEIGHTS": log_weights,
            "LENGTHS": lengths,
            "TQ": queries,
            "TK": call.length,
            "SCALE": call.scale,
        },
    )
    if splits > 1:
        combine(plan, parts, log_weights, out, lse)
