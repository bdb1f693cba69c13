"""Rotates pairs of each head's features by angles that follow from a token's position."""

import math
from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.array_refs import broadcast_shape
from warpforth.ops.common.sizing import (
    ceil_div,
    has_vector_warps,
    most_blocks_along_y,
    power_of_two,
    vector_width,
)
from warpforth.ops.common.thread_groups import BLOCK_THREADS
from warpforth.ops.definition import Op, Operands, Option, Options, choice, number
from warpforth.ops.executor import execute
from warpforth.ops.plan import INTEGERS, BadArgumentError, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

_ONE = 2**64  # in the kernel's fixed point
_HEADS_FOR_A_CORE = 128  # in a block, which hide the cost of its frequencies


def rope(
    x: Any, positions: Any, *, layout: str, theta: float = 10000.0, out: Any = None, device: DeviceName = None
) -> Any:
    """Turns pair `p` of each head of `x` by its token's position times `theta ** (-2 * p / D)`.

    `x` is `[M, heads, D]` with `positions` of `[M]`, or `[B, T, heads, D]` with `positions` that broadcast to `[B, T]`.
    With `layout="adjacent"` the pair is elements `2p` and `2p + 1`, and with `"half"` it is `p` and `p + D/2`.
    `positions` are integers of any type, `D` is even, and `theta` is at least 1. `out` may be `x`.
    Angles are worked out in 64-bit fixed point, so far positions are as accurate as near ones.
    """
    return execute(ROPE, {"x": x, "positions": positions}, {"layout": layout, "theta": theta}, out, device)


def rope_backward(gradient: Any, positions: Any, *, layout: str, theta: float, device: DeviceName = None) -> Any:
    """The gradient of `rope`'s `x`, which is that of its result, turned back."""
    arrays = {"gradient": gradient, "positions": positions}
    return execute(ROPE_BACKWARD, arrays, {"layout": layout, "theta": theta}, None, device)


def plan_rope(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_turn(target, operands, options, "x", direction=1)


def plan_rope_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    return _plan_turn(target, operands, options, "gradient", direction=-1)


def _plan_turn(target: Target, operands: Operands, options: Options, name: str, direction: int) -> OpPlan:
    plan = PlanBuilder(operands)
    x = plan.strided_input(name, ranks=[3, 4])
    tokens, (heads, features) = x.shape[:-2], x.shape[-2:]
    if features % 2 or max(x.shape) > limits.DIMENSION:
        raise BadArgumentError(name, f"has the shape {x.shape}, but needs an even D, and no dimension past 2^31-1")
    positions = plan.strided_input("positions", INTEGERS)
    if len(tokens) == 1:
        require_shape(positions, tokens, f"one for each row of `{name}`")
    elif broadcast_shape(positions.shape, tokens) != tokens:
        complaint = f"has the shape {positions.shape}, but must broadcast to {tokens}, the B and T of `{name}`"
        raise BadArgumentError("positions", complaint)
    y = plan.strided_output(x.shape, x.dtype, may_alias=[name])
    if not y.length:
        return plan.finish()
    tokens = (1, *tokens)[-2:]
    x, y = (each.reshaped(*tokens, heads, features) for each in (x, y))

    halves = options["layout"] == "half"
    if has_vector_warps(target):
        width, pairs, block = 1, 1, (_lanes_for_pairs(features // 2), 1, 1)
        share = ceil_div(_HEADS_FOR_A_CORE, heads)
    else:
        width = vector_width(features // 2 if halves else features, x, y)
        pairs = width if halves else ceil_div(width, 2)
        across = min(power_of_two(features // 2 // pairs), limits.WARP)
        down = ceil_div(heads, ceil_div(heads, BLOCK_THREADS // across))
        block = across, down, (share := min(BLOCK_THREADS // (across * down), target.limits.block[2]))
    share *= ceil_div(math.prod(tokens), share * most_blocks_along_y(target))
    ratio = dtypes.wrap(min(int(options["theta"] ** (-2 / features) * _ONE), _ONE - 1))
    arrays = {"X": x, "POSITIONS": positions.broadcast_to(tokens), "Y": y}
    plan.launch(
        "rotary/rope",
        {
            "T": str(y.dtype),
            "TP": str(positions.dtype),
            "HALVES": halves,
            "PAIRS": pairs,
            "WIDTH": width,
            "SHARES-ANGLES": not has_vector_warps(target),
        },
        {**arrays, "RATIO": ratio, "DIRECTION": direction, "SHARE": share},
        (ceil_div(features // 2, block[0] * pairs), ceil_div(math.prod(tokens), share)),
        block,
    )
    return plan.finish()


def _lanes_for_pairs(pairs: int) -> int:
    """The threads of a block on the CPU. Where it can, a head has whole vectors, which need no mask."""
    whole = math.gcd(pairs, limits.WARP)
    return whole if whole >= 8 else min(power_of_two(pairs), limits.WARP)


_OPTIONS = {"layout": Option(choice(("adjacent", "half"), '"adjacent" or "half"')), "theta": Option(number(least=1))}
ROPE = Op("rope", plan_rope, ("x", "positions"), _OPTIONS)
ROPE_BACKWARD = Op("rope_backward", plan_rope_backward, ("gradient", "positions"), _OPTIONS)
