"""Rotary position embedding."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import MOST_BLOCKS_ALONG_Y, ceil_div, power_of_two, vector_width
from warpforth.ops.common.thread_groups import BLOCK
from warpforth.ops.operation import INTEGERS, Operation, kernel
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced

_ONE = 2**64  # in the kernel's fixed point


@untraced
def rope(
    x: Any, positions: Any, *, layout: str, theta: float = 10000.0, out: Any = None, device: DeviceName = None
) -> Any:
    """Turns pair `p` of each head of `x`, which is `[M, heads, D]`, by `positions[m] * theta ** (-2 * p / D)`.

    With `layout="adjacent"` the pair is elements `2p` and `2p + 1`, and with `"half"` it is `p` and `p + D/2`.
    `positions` are integers of any type, `D` is even, and `theta` is at least 1. `out` may be `x`.
    Angles are worked out in 64-bit fixed point, so far positions are as accurate as near ones.
    """
    operation = Operation("rope", device, out)
    source = operation.input("x", x, ranks=[3])
    tokens, heads, size = source.shape
    if size % 2 or max(source.shape) > limits.DIMENSION:
        raise operation.error("x", f"has the shape {source.shape}, but needs an even D, and no dimension past 2^31-1")
    places = operation.input("positions", positions, INTEGERS)
    operation.require_shape("positions", places, [tokens], "one for each row of `x`")
    if not isinstance(layout, str) or layout not in ("adjacent", "half"):
        raise operation.refusal("layout", '"adjacent" or "half"', layout)
    if (theta := operation.number("theta", theta)) < 1:
        raise operation.refusal("theta", "at least 1", theta)
    y = operation.output(source.shape, source.dtype, may_be=["x"])

    halves = layout == "half"
    width, pairs, block = 1, 1, (limits.WARP, 1)
    if operation.gpu and y.length:
        width = vector_width(size // 2 if halves else size, source, y)
        pairs = width if halves else ceil_div(width, 2)
        across = min(power_of_two(size // 2 // pairs), limits.WARP)
        block = across, ceil_div(heads, ceil_div(heads, BLOCK // across))
    if y.length:
        ratio = dtypes.wrap(min(int(theta ** (-2 / size) * _ONE), _ONE - 1))
        operation.launch(
            kernel("rope", T=str(y.dtype), TP=str(places.dtype), HALVES=halves, PAIRS=pairs, WIDTH=width),
            {"X": source, "POSITIONS": places, "Y": y, "RATIO": ratio},
            (ceil_div(size // 2, block[0] * pairs), min(tokens, MOST_BLOCKS_ALONG_Y)),
            block,
        )
    return operation.result
