"""Plans the forward pass on a processor's vectors, where three kernels serve every shape."""

from warpforth import dtypes
from warpforth.ops.common.sizing import ceil_div, has_vector_warps, vector_lanes
from warpforth.ops.definition import Options
from warpforth.ops.flash_attention.call import Call
from warpforth.ops.flash_attention.tiling import TUNING_OPTIONS
from warpforth.ops.plan import ArrayRef, PlanBuilder
from warpforth.target import Target

_MOST_FEW_ROWS = 8
_VECTORS_OF_ROWS = 3  # in a block that has a row in each lane
_RUN_TIME_SIZES = ("D", "DV", "PAGE-SIZE")


def suits(target: Target, call: Call, options: Options) -> bool:
    """A call that tunes its tiles gets the kernels that have them."""
    is_tuned = any(options[name] is not None for name in TUNING_OPTIONS)
    return has_vector_warps(target) and not is_tuned and 0 not in (call.k.shape[3], call.v.shape[3])


def launch(plan: PlanBuilder, target: Target, call: Call, out: ArrayRef, lse: ArrayRef | None) -> None:
    """`out` has the call's `result_shape`, and any strides. `lse` is contiguous."""
    lanes = vector_lanes(target, dtypes.F32.size)
    # Packed sequences are taken to be of one length.
    sequences = max(call.q_starts.length - 1, 1) if call.q_starts else 1
    rows = call.group * ceil_div(call.q.shape[2], sequences)
    at_once = _rows_at_once(call, rows, lanes)
    defines = {name: each for name, each in call.defines.items() if name not in _RUN_TIME_SIZES}
    arguments = {"QUERIES": call.q, "KEYS": call.k, "VALUES": call.v, "OUT": out, **call.arguments}
    arguments["HEIGHT"] = rows if at_once else min(ceil_div(rows, lanes), _VECTORS_OF_ROWS) * lanes
    if lse:
        arguments["LSE"] = lse
    plan.launch("flash_attention/attention-vectors", defines | {"WIDTH": lanes, "ROWS-AT-ONCE": at_once}, arguments)


def _rows_at_once(call: Call, rows: int, lanes: int) -> int:
    """Those in a pass with the lanes across the rows, or 0 if a row in each lane takes fewer instructions."""
    at_once = 1 if rows == 1 else 4 if lanes > 8 else 3  # as the registers allow
    widths = call.k.shape[3], call.v.shape[3]
    passes = sum(each // (4 * lanes) + ceil_div(each % (4 * lanes), lanes) for each in widths)
    across = ceil_div(rows, at_once) * passes * (16 + 7 * at_once) + 6 * rows
    in_lanes = sum(55 + 2 * each + 8 * each // lanes for each in widths)
    return at_once if rows <= _MOST_FEW_ROWS and across < in_lanes else 0
