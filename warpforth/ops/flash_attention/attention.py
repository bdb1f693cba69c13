"""Scaled dot-product attention, of a batch or of sequences that are packed end to end."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.arguments import is_read_by_kernel
from warpforth.ops.definition import Op, Operands, Option, Options, flag
from warpforth.ops.executor import execute
from warpforth.ops.flash_attention import decoding, prefill, vectors
from warpforth.ops.flash_attention.call import (
    LENGTH_OPTION,
    SCORE_OPTIONS,
    Call,
    as_batch_of_one,
    checked_call,
    checked_packed_call,
)
from warpforth.ops.flash_attention.tables import check_tables, check_tables_on_host
from warpforth.ops.flash_attention.tiling import TUNING_OPTIONS, can_use_tensor_cores
from warpforth.ops.plan import ArrayRef, BadArgumentError, OpPlan, PlanBuilder
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    window: int | None = None,
    mask: Any = None,
    softcap: float | None = None,
    scale: float | None = None,
    return_lse: bool = False,
    kv_len: Any = None,
    block_table: Any = None,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    tensor_cores: bool | None = None,
    kv_splits: int | None = None,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """`softmax(scale * q @ k.T) @ v`, for `q` of `[B, Hq, Tq, D]`, `k` of `[B, Hkv, Tk, D]` and `v` of any width.

    Head `h` reads KV head `h // (Hq / Hkv)`. With `causal`, query `i` sees keys `j <= i + Tk - Tq`, and with a `window`
    only the last so many of those. `mask` holds bools, of which true is seen, or floats to add, and is broadcast to
    `[B, Hq, Tq, Tk]`. Before that, a `softcap` of `c` turns each score into `c * tanh(score / c)`. A row that sees no
    key gives zeros. `return_lse` gives `(out, lse)`, with each row's log-sum-exp in f32 `[B, Hq, Tq]`.

    `kv_len` is the filled length of a longer cache, and then stands for `Tk`: an integer, or an array of `[B]` or of no
    dimensions that the kernel reads when it runs. With a `block_table` of `[B, pages]` too, `k` and `v` are
    `[all pages, Hkv, page size, D]`. A length or a page that is out of range is an `ArgumentError`, or, if it is on a
    GPU or a replay reads it, the fault `assertion`.
    """
    arrays = {"q": q, "k": k, "v": v}
    if kv_len is not None and is_read_by_kernel(kv_len):
        arrays["kv_len"], kv_len = kv_len, None
    if mask is not None:
        arrays["mask"] = mask
    if block_table is not None:
        arrays["block_table"] = block_table
    options = {
        "causal": causal,
        "window": window,
        "softcap": softcap,
        "scale": scale,
        "kv_len": kv_len,
        "return_lse": return_lse,
        "tensor_cores": tensor_cores,
        "tile_q": tile_q,
        "tile_kv": tile_kv,
        "kv_splits": kv_splits,
    }
    return execute(ATTENTION, arrays, options, out, device)


def attention_packed(
    q: Any,
    k: Any,
    v: Any,
    q_starts: Any,
    k_starts: Any,
    *,
    causal: bool = False,
    window: int | None = None,
    softcap: float | None = None,
    scale: float | None = None,
    return_lse: bool = False,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    tensor_cores: bool | None = None,
    kv_splits: int | None = None,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """`attention` of sequences that lie end to end, in `q`, `k` and `v` of `[tokens, heads, features]`.

    Sequence `b` has the queries from `q_starts[b]` to `q_starts[b + 1]`, and likewise its keys. A token outside every
    sequence gives zeros. `lse` is `[Hq, tokens]`. The kernel reads the starts when it runs. One that is out of range or
    out of order is an `ArgumentError`, or, if it is on a GPU or a replay reads it, the fault `assertion`.
    """
    arrays = {"q": q, "k": k, "v": v, "q_starts": q_starts, "k_starts": k_starts}
    options = {
        "causal": causal,
        "window": window,
        "softcap": softcap,
        "scale": scale,
        "return_lse": return_lse,
        "tensor_cores": tensor_cores,
        "tile_q": tile_q,
        "tile_kv": tile_kv,
        "kv_splits": kv_splits,
    }
    return execute(ATTENTION_PACKED, arrays, options, out, device)


def plan_attention(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    call = checked_call(plan, operands, options)
    out = plan.strided_output(call.result_shape, call.q.dtype)
    lse = plan.output(call.q.shape[:3], dtypes.F32, name="lse") if options["return_lse"] else None
    _launch(plan, target, call, out, lse, options)
    return plan.finish()


def plan_attention_packed(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    call = checked_packed_call(plan, options)
    _, heads, tokens, features = call.result_shape
    out = plan.strided_output((tokens, heads, features), call.q.dtype)
    lse = plan.output((heads, tokens), dtypes.F32, name="lse") if options["return_lse"] else None
    _launch(plan, target, call, as_batch_of_one(out), lse and lse.reshaped(1, heads, tokens), options)
    return plan.finish()


def _launch(
    plan: PlanBuilder, target: Target, call: Call, out: ArrayRef, lse: ArrayRef | None, options: Options
) -> None:
    if options["tensor_cores"] and not can_use_tensor_cores(target, call.q.itemsize):
        raise BadArgumentError("tensor_cores", "needs float16 or bfloat16, and on a GPU sm_80 or later")
    if not (lse or out).length:
        check_tables_on_host(plan, call)
    elif vectors.suits(target, call, options):
        (check_tables if call.q_starts else check_tables_on_host)(plan, call)
        vectors.launch(plan, target, call, out, lse)
    elif not call.q_starts and (decoding.suits(target, call, options) or not prefill.suits(target, call, options)):
        check_tables_on_host(plan, call)
        decoding.launch(plan, target, call, out, lse, options)
    else:
        check_tables(plan, call)
        prefill.launch(plan, target, call, out, lse, options)


_FORWARD_OPTIONS = {"return_lse": Option(flag), **TUNING_OPTIONS}
ATTENTION = Op(
    "attention",
    plan_attention,
    ("q", "k", "v", "kv_len", "mask", "block_table"),
    SCORE_OPTIONS | LENGTH_OPTION | _FORWARD_OPTIONS,
    has_more_results=True,
)
ATTENTION_PACKED = Op(
    "attention_packed",
    plan_attention_packed,
    ("q", "k", "v", "q_starts", "k_starts"),
    SCORE_OPTIONS | _FORWARD_OPTIONS,
    has_more_results=True,
)
