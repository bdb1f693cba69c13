"""The backward pass of attention, which recomputes the weights from each query's log-sum-exp."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.arguments import is_read_by_kernel
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, power_of_two, vector_width
from warpforth.ops.definition import Op, Operands, Options
from warpforth.ops.executor import execute
from warpforth.ops.flash_attention import backward_shapes, backward_tiles, decoding
from warpforth.ops.flash_attention.call import (
    LENGTH_OPTION,
    SCORE_OPTIONS,
    Call,
    as_batch_of_one,
    checked_call,
    checked_packed_call,
)
from warpforth.ops.flash_attention.tables import check_tables_on_host
from warpforth.ops.flash_attention.tiling import TUNING_OPTIONS
from warpforth.ops.plan import Argument, ArrayRef, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Feature, Target

_SUMMARY_STEP = 4  # places, which make 16 bytes


def attention_backward(
    gradient: Any,
    q: Any,
    k: Any,
    v: Any,
    result: Any,
    lse: Any,
    lse_gradient: Any = None,
    *,
    causal: bool = False,
    window: int | None = None,
    mask: Any = None,
    softcap: float | None = None,
    scale: float | None = None,
    kv_len: Any = None,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    tensor_cores: bool | None = None,
    kv_splits: int | None = None,
    device: DeviceName = None,
) -> Any:
    """The gradients of `q`, `k` and `v`, from those of the `result` and the `lse` that `attention` gave for them.

    The options are those of that call, since the scores must be worked out as its kernel did.
    """
    arrays = {"gradient": gradient, "q": q, "k": k, "v": v, "result": result, "lse": lse}
    if lse_gradient is not None:
        arrays["lse_gradient"] = lse_gradient
    if kv_len is not None and is_read_by_kernel(kv_len):
        arrays["kv_len"], kv_len = kv_len, None
    if mask is not None:
        arrays["mask"] = mask
    options = {"causal": causal, "window": window, "softcap": softcap, "scale": scale, "kv_len": kv_len}
    options |= {"tensor_cores": tensor_cores, "tile_q": tile_q, "tile_kv": tile_kv, "kv_splits": kv_splits}
    return execute(ATTENTION_BACKWARD, arrays, options, None, device)


def attention_packed_backward(
    gradient: Any,
    q: Any,
    k: Any,
    v: Any,
    q_starts: Any,
    k_starts: Any,
    result: Any,
    lse: Any,
    lse_gradient: Any = None,
    *,
    causal: bool = False,
    window: int | None = None,
    softcap: float | None = None,
    scale: float | None = None,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    tensor_cores: bool | None = None,
    kv_splits: int | None = None,
    device: DeviceName = None,
) -> Any:
    """The same for `attention_packed`."""
    arrays = {"gradient": gradient, "q": q, "k": k, "v": v, "q_starts": q_starts, "k_starts": k_starts}
    arrays |= {"result": result, "lse": lse}
    if lse_gradient is not None:
        arrays["lse_gradient"] = lse_gradient
    options = {"causal": causal, "window": window, "softcap": softcap, "scale": scale}
    options |= {"tensor_cores": tensor_cores, "tile_q": tile_q, "tile_kv": tile_kv, "kv_splits": kv_splits}
    return execute(ATTENTION_PACKED_BACKWARD, arrays, options, None, device)


class _Forward(NamedTuple):
    """The results of the forward pass and their gradients. Those of a packed call are a batch of one."""

    result: ArrayRef  # [B, Hq, Tq, Dv]
    gradient: ArrayRef
    lse: ArrayRef  # [B, Hq, Tq]
    lse_gradient: ArrayRef | None


def plan_attention_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    return _plan(plan, target, operands, checked_call(plan, operands, options), options)


def plan_attention_packed_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan = PlanBuilder(operands)
    return _plan(plan, target, operands, checked_packed_call(plan, options), options)


def _plan(plan: PlanBuilder, target: Target, operands: Operands, call: Call, options: Options) -> OpPlan:
    dq, dk, dv = (plan.output(operands[name].shape, call.q.dtype, name=f"d{name}") for name in "qkv")
    forward = _forward(plan, operands, call)
    check_tables_on_host(plan, call)
    if not (dq.length or dk.length or dv.length):
        return plan.finish()
    inputs = call.arguments | {"QUERIES": call.q, "KEYS": call.k, "VALUES": call.v, "GRADIENT": forward.gradient}
    inputs |= {"SUMMARIES": _summarise(plan, target, call, forward), "CAUSAL": call.causal, "WINDOW": call.window or 0}
    may_use_tiles = options["tensor_cores"] is not False or call.q.dtype == dtypes.F32
    if may_use_tiles and (launches := backward_shapes.choose(target, call, forward.gradient)):
        rough_tanh = _had_rough_tanh(target, call, options)
        for launch in launches:
            backward_tiles.launch(plan, target, call, launch, inputs, (dq, dk, dv), rough_tanh=rough_tanh)
    else:
        _launch_scalar(plan, call, inputs, (dq, dk, dv))
    return plan.finish()


def _had_rough_tanh(target: Target, call: Call, options: Options) -> bool:
    """Whether the forward pass capped its scores by the approximate `tanh`. Only the same scores fit its `lse`."""
    if not call.softcap or Feature.TENSOR_CORES not in target.features or call.q.dtype == dtypes.F32:
        return False
    return bool(call.q_starts) or not decoding.suits(target, call, options)


def _forward(plan: PlanBuilder, operands: Operands, call: Call) -> _Forward:
    def take(name: str, dtype: dtypes.DType | str, shape: tuple[int, ...]) -> ArrayRef:
        require_shape(array := plan.strided_input(name, [dtype]), shape, "to match the forward pass")
        return array

    def rows(name: str) -> ArrayRef:
        array = take(name, call.q.dtype, (*operands["q"].shape[:-1], call.v.shape[3]))
        return as_batch_of_one(array) if call.q_starts else array

    def numbers(name: str) -> ArrayRef:
        shape = call.q.shape[:3]
        return take(name, dtypes.F32, shape[1:] if call.q_starts else shape).broadcast_to(shape)

    gradient = plan.with_unit_stride(rows("gradient"))
    lse_gradient = numbers("lse_gradient") if "lse_gradient" in operands else None
    return _Forward(rows("result"), gradient, numbers("lse"), lse_gradient)


def _summarise(plan: PlanBuilder, target: Target, call: Call, forward: _Forward) -> ArrayRef:
    batch, heads, queries, features = forward.result.shape
    places = (ceil_div(queries - 1, _SUMMARY_STEP) + 1) * _SUMMARY_STEP
    summaries = plan.scratch((batch, heads, 2, places), dtypes.F32)
    width, lanes = 1, limits.WARP
    if not has_vector_warps(target):
        width = vector_width(features, forward.gradient, forward.result) if forward.result.has_unit_stride else 1
        lanes = min(power_of_two(features // (2 * width)), limits.WARP)
    defines = {name: each for name, each in call.defines.items() if name in ("T", "START", "DV")}
    arguments = {"GRADIENT": forward.gradient, "RESULT": forward.result, "LSE": forward.lse, "SUMMARIES": summaries}
    optional = {"LSE-GRADIENT": forward.lse_gradient, "Q-STARTS": call.q_starts}
    arguments |= {name: each for name, each in optional.items() if each}
    if summaries.length:
        plan.launch("flash_attention/attention-summaries", defines | {"WIDTH": width, "LANES": lanes}, arguments)
    return summaries


def _launch_scalar(plan: PlanBuilder, call: Call, inputs: Mapping[str, Argument], results: Sequence[ArrayRef]) -> None:
    dq, dk, dv = (as_batch_of_one(each) if call.q_starts else each for each in results)
    for by_key, sums in (False, {"FEATURE-SUMS": dq}), (True, {"FEATURE-SUMS": dk, "VALUE-SUMS": dv}):
        if any(each.length for each in sums.values()):
            defines = {**backward_tiles.defines_of(call), "BY-KEY": by_key}
            plan.launch("flash_attention/attention-backward-scalar", defines, {**inputs, **sums})


ATTENTION_BACKWARD = Op(
    "attention_backward",
    plan_attention_backward,
    ("gradient", "q", "k", "v", "result", "lse", "lse_gradient", "kv_len", "mask"),
    SCORE_OPTIONS | LENGTH_OPTION | TUNING_OPTIONS,
    has_more_results=True,
)
ATTENTION_PACKED_BACKWARD = Op(
    "attention_packed_backward",
    plan_attention_packed_backward,
    ("gradient", "q", "k", "v", "q_starts", "k_starts", "result", "lse", "lse_gradient"),
    SCORE_OPTIONS | TUNING_OPTIONS,
    has_more_results=True,
)
