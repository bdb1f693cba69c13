"""Plans the forward pass for many rows, in block tiles or in scalars."""

import math

from warpforth import dtypes
from warpforth.ir.block_tiles import BAND_ROWS
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, vector_width
from warpforth.ops.definition import Options
from warpforth.ops.flash_attention.call import Call
from warpforth.ops.flash_attention.combining import combine
from warpforth.ops.flash_attention.problem import Problem, padded
from warpforth.ops.flash_attention.tiling import IN_BLOCK_TILES, LARGEST_TILE, choose_splits, choose_tiling
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder
from warpforth.target import Feature, Target

_OPTIONAL = ("LOG-WEIGHTS", "LENGTHS", "TABLE", "Q-STARTS", "K-STARTS", "MASK", "WINDOW", "SOFTCAP")
_OPTIONAL_IN_TILES = ("CARRIED", "STAGED-MASK")
# Panels hold neither of these. A mask of f64 is never staged, but the kernel's panel needs a type of its kind.
_STAGED_TYPES: dict[object, dtypes.DType] = {dtypes.BOOL: dtypes.U8, dtypes.F64: dtypes.F32}


def suits(target: Target, call: Call, options: Options) -> bool:
    """Small pages would leave a GPU's tensor cores waiting for the loader. The decoding kernels gather them faster."""
    is_tuned = options["tensor_cores"] is not None or options["tile_q"] or options["tile_kv"]
    has_small_pages = call.table and call.k.shape[2] % BAND_ROWS and call.k.length and call.v.length
    return bool(is_tuned) or not (has_small_pages and call.q.itemsize == 2 and Feature.TENSOR_CORES in target.features)


def launch(
    plan: PlanBuilder, target: Target, call: Call, out: ArrayRef, lse: ArrayRef | None, options: Options
) -> None:
    """`out` has the call's `result_shape`, and any strides. `lse` is contiguous."""
    shape, features = _rows_shape(call, out), out.shape[3]
    mask = call.mask and call.mask.reshaped(*shape, call.capacity)
    problem = _problem(target, call, shape, mask)
    tiling = choose_tiling(target, problem, options)
    splits = choose_splits(target, problem, tiling, options["kv_splits"]) if out.length else 1
    parts = out.reshaped(*shape, features).broadcast_to((1, *shape, features))
    log_weights = lse and lse.reshaped(1, *shape)
    if splits > 1:
        parts = plan.scratch((splits, *shape, features), dtypes.F32)
        log_weights = plan.scratch((splits, *shape), dtypes.F32)
    elif not lse and out.dtype == dtypes.F32 and tiling.kernel != IN_BLOCK_TILES:
        log_weights = plan.unused(dtypes.F32)  # so the kernel is the one that runs a split
    defines = {**call.defines, **tiling.defines, "RESULT": str(parts.dtype)}
    arguments: dict[str, Argument | None] = {
        **call.arguments,
        "QUERIES": call.q.reshaped(*shape, call.q.shape[3]),
        "KEYS": call.k,
        "VALUES": call.v,
        "MASK": mask,
        "OUT": parts,
        "LOG-WEIGHTS": log_weights,
    }
    is_long = min(call.keys, call.window or call.keys) > splits * tiling.most_uncompensated
    if tiling.kernel != IN_BLOCK_TILES:
        defines["LONG"] = defines["PADS"] or is_long
        arguments["WEIGHS"] = splits > 1 or lse is not None
    elif is_long:
        blocks = splits * problem.heads * ceil_div(problem.rows, tiling.block_rows)
        arguments["CARRIED"] = plan.scratch((blocks * tiling.block_rows * padded(features),), dtypes.F32)
    if mask and tiling.kernel == IN_BLOCK_TILES:
        staged = mask._replace(dtype=_STAGED_TYPES.get(mask.dtype, mask.dtype))
        defines |= {"ADDS-MASK": call.adds_mask, "SAME-MASK": _has_one_row(mask), "STAGED-M": str(staged.dtype)}
        if tiling.stages_mask:
            arguments |= {"MASK": None, "STAGED-MASK": staged}
    # Otherwise the kernel would first be checked with every option, for which these tiles may be too large.
    optional = _OPTIONAL + _OPTIONAL_IN_TILES * (tiling.kernel == IN_BLOCK_TILES)
    defines |= {f"{name}?": False for name in optional if arguments.get(name) is None}
    plan.launch(tiling.kernel, defines, {name: each for name, each in arguments.items() if each is not None})
    if splits > 1 and log_weights:
        rows = math.prod(shape)
        combine(plan, parts.reshaped(splits, rows, features), log_weights.reshaped(splits, rows), out, lse)


def _rows_shape(call: Call, out: ArrayRef) -> tuple[int, int, int]:
    """The batch, the heads and the rows that the kernel sees.

    If the strides allow, the heads that read one KV head become one, so that few queries still fill a block. But a
    block that spans heads walks the keys of all the queries, which would undo a window.
    """
    batch, heads, queries, _ = call.q.shape
    merged = batch, call.k.shape[1], call.group * queries
    can_merge = all(each.can_be_reshaped(*merged, each.shape[3]) for each in (call.q, out, call.mask) if each)
    is_useful = not call.q_starts and (not call.window or queries <= LARGEST_TILE)
    return merged if can_merge and is_useful else (batch, heads, queries)


def _problem(target: Target, call: Call, shape: tuple[int, int, int], mask: ArrayRef | None) -> Problem:
    batch, heads, rows = shape
    features, value_features = call.q.shape[3], call.v.shape[3]
    return Problem(
        heads=batch * heads,
        rows=rows,
        keys=_keys_of_a_block(call, call.keys),
        capacity=_keys_of_a_block(call, call.capacity),
        features=features,
        value_features=value_features,
        element_bytes=call.q.itemsize,
        width=vector_width(math.gcd(features, value_features), call.q, call.k, call.v),
        sees_prefix=not (call.window or mask or call.q_starts),
        is_costly=bool(mask or call.softcap),
        page_size=(call.k.shape[2] if call.k.shape[0] * call.k.shape[2] else 1) if call.table else None,
        staged_mask_bytes=mask.itemsize if mask and _is_worth_staging(target, mask) else 0,
    )


def _has_one_row(mask: ArrayRef) -> bool:
    return mask.shape[2] == 1 or mask.steps[2] == 0


def _is_worth_staging(target: Target, mask: ArrayRef) -> bool:
    """A GPU's warp would touch eight lines for each element that it loaded by itself."""
    return not (has_vector_warps(target) or _has_one_row(mask)) and mask.has_unit_stride and mask.dtype != dtypes.F64


def _keys_of_a_block(call: Call, keys: int) -> int:
    """About how many of them a block walks. Packed sequences are taken to be of one length."""
    queries = call.q.shape[2]
    if call.q_starts:
        sequences = max(call.q_starts.length - 1, 1)
        if (spanned := LARGEST_TILE * sequences // queries) > 1:
            return min(keys * spanned // sequences, keys)
        keys //= sequences
    return min(keys, call.window + min(queries, LARGEST_TILE)) if call.window else keys
