"""Plans a launch of `attention-backward`: the order of its blocks, and how its sums are split or compensated."""

from collections.abc import Mapping, Sequence

from warpforth import dtypes
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.ops.flash_attention.backward_shapes import Launch, choose_splits, work_of
from warpforth.ops.flash_attention.call import Call
from warpforth.ops.gemm.split_k import SplitK
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder
from warpforth.target import Target

_CACHE_BYTES = 16 * 2**20  # of a GPU's L2 cache, for the tiles that the running blocks read
# By an element's bytes, the most terms in a sum that is not compensated, and the terms from one carry to the next.
_MOST_UNCOMPENSATED, _SPANS = {4: 8192, 2: 131_072}, {4: 512, 2: 8192}


def defines_of(call: Call) -> dict[str, int | str]:
    """The backward kernels take `CAUSAL` as an argument, since their loops do not depend on it."""
    return {name: each for name, each in call.defines.items() if name != "CAUSAL"}


def launch(
    plan: PlanBuilder,
    target: Target,
    call: Call,
    chosen: Launch,
    inputs: Mapping[str, Argument],
    results: Sequence[ArrayRef],
    *,
    rough_tanh: bool,
) -> None:
    """`results` are dq, dk and dv, of which the launch gives one or two."""
    (gradients, shape), (dq, dk, dv) = chosen, results
    given = {"FEATURE-SUMS": dk if gradients.by_key else dq} if gradients.features else {}
    given |= {"VALUE-SUMS": dv} if gradients.values else {}
    if not any(each.length for each in given.values()):
        return
    batch, heads, tokens, _ = (call.k if gradients.by_key else call.q).shape
    work = work_of(call, gradients, shape.rows)
    splits = choose_splits(target, call, work)
    is_long = work.terms > splits * _MOST_UNCOMPENSATED[call.q.itemsize]
    has_parts = splits > 1 or (is_long and call.q.dtype != dtypes.F32)
    parts = {
        name: plan.scratch((splits, *each.shape), dtypes.F32) if has_parts else each.reshaped(1, *each.shape)
        for name, each in given.items()
    }
    some = next(iter(parts.values()))
    sums = {
        name: _by_head(parts[name], call) if name in parts else some.reshaped(0, batch, heads, tokens, like.shape[-1])
        for name, like in (("FEATURE-SUMS", dk), ("VALUE-SUMS", dv))
    }
    defines: dict[str, int | str] = {
        **defines_of(call),
        "RESULT": str(some.dtype),
        "BY-KEY": gradients.by_key,
        "GIVES-FEATURES": gradients.features,
        "GIVES-VALUES": gradients.values,
        "ROUGH-TANH": rough_tanh,
        "LONG": is_long,
        "SPAN": _SPANS[call.q.itemsize] // shape.columns,
        "GROUPS": shape.groups,
        "COLUMNS": shape.columns,
        "STAGES": shape.stages,
    }
    head_bytes = work.columns * (call.k.shape[3] + call.v.shape[3]) * call.q.itemsize
    section = 1 if has_vector_warps(target) else min(max(_CACHE_BYTES // max(head_bytes, 1), 1), batch * heads)
    plan.launch("flash_attention/attention-backward", defines, {**inputs, **sums, "SECTION": section})
    for name, result in given.items():
        if has_parts and result.length:
            SplitK(splits, segment=0, parts=parts[name], result=result).add_parts(plan)


def _by_head(parts: ArrayRef, call: Call) -> ArrayRef:
    """Views the parts of a result as `[splits, B, H, tokens, features]`."""
    return parts.broadcast_to((1, *parts.shape)).transposed(1, 0, 3, 2, 4) if call.q_starts else parts
