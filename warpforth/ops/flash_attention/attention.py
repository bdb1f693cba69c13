"""Scaled dot-product attention."""

import math
from typing import Any

from warpforth import dtypes
from warpforth.ops.arguments import is_read_by_kernel
from warpforth.ops.common.sizing import (
    ceil_div,
    vector_width,
)
from warpforth.ops.definition import (
    Op,
    Operands,
    Option,
    Options,
    any_integer,
    flag,
    integer,
    number,
)
from warpforth.ops.executor import execute
from warpforth.ops.flash_attention.combining import combine
from warpforth.ops.flash_attention.problem import Problem
from warpforth.ops.flash_attention.tiling import (
    LARGEST_TILE,
    MOST_FEATURES,
    TILE_STEP,
    choose_splits,
    choose_tiling,
    representative_length,
)
from warpforth.ops.plan import (
    INTEGERS,
    ArrayRef,
    BadArgumentError,
    OpPlan,
    PlanBuilder,
    ScalarRef,
    require_shape,
    size_of,
)
from warpforth.runtime.devices import DeviceName
from warpforth.target import Feature, Target


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    tensor_cores: bool | None = None,
    kv_len: Any = None,
    kv_splits: int | None = None,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """`softmax(scale * q @ k.T) @ v`, for `q` of `[B, Hq, Tq, D]`, and `k` and `v` of `[B, Hkv, Tk, D]`.

    Head `h` reads KV head `h // (Hq / Hkv)`. With `causal`, query `i` sees keys `j <= i + Tk - Tq`, and a
    row with none gives zeros. `kv_len` is the filled length of a longer cache, and then stands for `Tk`:
    an integer, or an array of `[B]` or of no dimensions that the kernel reads when it runs. One outside the cache is
    an `ArgumentError`, or, if it is on a GPU or a replay reads it, the fault `assertion`.
    """
    arrays = {"q": q, "k": k, "v": v}
    if kv_len is not None and is_read_by_kernel(kv_len):
        arrays["kv_len"], kv_len = kv_len, None
    options = {"causal": causal, "tensor_cores": tensor_cores, "kv_len": kv_len, "scale": scale}
    options |= {"tile_q": tile_q, "tile_kv": tile_kv, "kv_splits": kv_splits}
    return execute(ATTENTION, arrays, options, out, device)


def plan_attention(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    q, k, v = _inputs(plan)
    (batch, heads, queries, features), (_, kv_heads, capacity, _) = q.shape, k.shape
    lengths = _lengths(plan, batch) if "kv_len" in operands else None
    is_length_scalar = options["kv_len"] is not None
    if lengths or is_length_scalar:
        plan.require_below("kv_len", capacity + 1, f"`k` has room for {capacity:,} keys")
    result = plan.output(q.shape, q.dtype)
    can_use_tiles = q.dtype in dtypes.HALVES and Feature.TILES in target.features
    if options["tensor_cores"] and not can_use_tiles:
        raise BadArgumentError("tensor_cores", "needs float16 or bfloat16, and on a GPU sm_80 or later")
    if not result.length:
        return plan.finish()

    all_heads, rows = batch * kv_heads, heads // kv_heads * queries
    keys = min(options["kv_len"], capacity) if is_length_scalar else capacity
    width = vector_width(features, q, k, v, result)
    problem = Problem(
        heads=all_heads,
        rows=rows,
        keys=keys,
        capacity=capacity,
        features=features,
        element_bytes=size_of(q.dtype),
        width=width,
    )
    tiling = choose_tiling(target, problem, options, can_use_tiles=can_use_tiles)
    splits = choose_splits(target, problem, tiling, options["kv_splits"])
    parts, log_weights = result, plan.unused(dtypes.F32)
    if splits > 1:
        parts = plan.scratch((splits, all_heads * rows, features), dtypes.F32)
        log_weights = plan.scratch((splits, all_heads * rows), dtypes.F32)
    is_ragged = lengths is not None
    lengths = lengths or plan.unused(dtypes.I32)
    types = {"T": str(q.dtype), "RESULT": str(parts.dtype), "LENGTH": str(lengths.dtype)}
    is_long = keys > splits * tiling.most_uncarried
    flags = {"CAUSAL": options["causal"], "RAGGED": is_ragged, "LONG": is_long}
    carried = {}
    if tiling.carried_in_memory:
        size = splits * all_heads * ceil_div(rows, tiling.block_rows) * tiling.carried_in_memory
        carried["CARRIED"] = plan.scratch((size,), dtypes.F32) if is_long else plan.unused(dtypes.F32)
    plan.launch(
        tiling.kernel,
        {**types, **flags, **tiling.defines, "D": features},
        {
            "QUERIES": q.reshaped(all_heads, rows, features),
            "KEYS": k.reshaped(all_heads, capacity, features),
            "VALUES": v.reshaped(all_heads, capacity, features),
            "OUT": parts.reshaped(splits, all_heads, rows, features),
            "LOG-WEIGHTS": log_weights,
            **carried,
            "LENGTHS": lengths,
            "TQ": queries,
            "TK": ScalarRef("kv_len") if is_length_scalar else capacity,
            "SCALE": ScalarRef("scale") if options["scale"] else 1 / math.sqrt(features),
        },
    )
    if splits > 1:
        combine(plan, parts, log_weights, result)
    return plan.finish()


def _inputs(plan: PlanBuilder) -> tuple[ArrayRef, ArrayRef, ArrayRef]:
    q = plan.input("q", ranks=[4])
    k, v = plan.input("k", [q.dtype], [4]), plan.input("v", [q.dtype], [4])
    (batch, heads, _, features), (_, kv_heads, capacity, _) = q.shape, k.shape
    require_shape(k, (batch, kv_heads, capacity, features), "to match `q`")
    require_shape(v, k.shape, "to match `k`")
    if heads % kv_heads if kv_heads else heads:
        raise BadArgumentError("k", f"has {kv_heads} heads, which do not divide the {heads} of `q`")
    if features > MOST_FEATURES:
        raise BadArgumentError("q", f"has heads of {features:,} features, and the most is {MOST_FEATURES}")
    return q, k, v


def _lengths(plan: PlanBuilder, batch: int) -> ArrayRef:
    """Takes `kv_len` as an array, of one length or of one for each entry of the batch."""
    lengths = plan.input("kv_len", INTEGERS)
    if lengths.shape:
        require_shape(lengths, (batch,), "one length for each entry of the batch")
    return lengths.reshaped(lengths.length)


ATTENTION = Op(
    "attention",
    plan_attention,
    ("q", "k", "v", "kv_len"),
    {
        "causal": Option(flag),
        "tensor_cores": Option(flag, may_be_none=True),
        "kv_len": Option(any_integer, may_be_none=True, is_scalar=True, classify=representative_length),
        "scale": Option(number(), may_be_none=True, is_scalar=True),
        "tile_q": Option(integer(TILE_STEP, LARGEST_TILE), may_be_none=True),
        "tile_kv": Option(integer(TILE_STEP, LARGEST_TILE), may_be_none=True),
        "kv_splits": Option(integer(1), may_be_none=True),
    },
)
