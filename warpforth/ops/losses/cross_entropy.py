"""The cross-entropy of rows of logits with their targets, and its backward pass."""

from typing import Any

from warpforth import dtypes, limits
from warpforth.ops.common.row_chunks import MOST_LAG, chunk_layout, launch_rows, row_input
from warpforth.ops.common.sizing import ceil_div
from warpforth.ops.common.strided_rows import Rows, strided_rows
from warpforth.ops.common.thread_groups import BLOCK_THREADS, RowLayout
from warpforth.ops.definition import Op, Operands, Option, Options, integer
from warpforth.ops.executor import execute
from warpforth.ops.plan import INTEGERS, Argument, ArrayRef, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target

# The most logits for one thread group. It is a constant, so that a row has the same bits in any batch.
_SEGMENT = 8192


def cross_entropy(
    logits: Any, targets: Any, ignore_index: int = -100, *, out: Any = None, device: DeviceName = None
) -> Any:
    """`-log(softmax(logits)[target])` in f32, for each row along the last axis. `targets` has the leading axes.

    A row whose target is `ignore_index` gives 0, whatever its logits hold. Any other target outside the row is an
    `ArgumentError`, or, if it is on a GPU, the fault `assertion`.
    """
    inputs = {"logits": logits, "targets": targets}
    return execute(CROSS_ENTROPY, inputs, {"ignore_index": ignore_index}, out, device)[0]


def cross_entropy_backward(
    gradient: Any, logits: Any, targets: Any, lse: Any, ignore_index: int, *, device: DeviceName = None
) -> Any:
    """The gradient of `logits`. `lse` is the second result of `CROSS_ENTROPY`: each log-sum-exp, as two terms."""
    inputs = {"logits": logits, "targets": targets, "lse": lse, "gradient": gradient}
    return execute(CROSS_ENTROPY_BACKWARD, inputs, {"ignore_index": ignore_index}, None, device)


def plan_cross_entropy(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan, ignored = PlanBuilder(operands), options["ignore_index"]
    logits, targets = _inputs(plan, ignored)
    loss = plan.strided_output(logits.shape[:-1], dtypes.F32)
    lse = plan.output((*logits.shape[:-1], 2), dtypes.F32, name="lse")
    arrays = {"TARGETS": _as_column(targets), "LOGITS": logits, "LOSS": _as_column(loss), "LSE": lse}
    for rows in strided_rows(arrays) if loss.length else ():
        _launch_loss(plan, target, rows._replace(length=logits.shape[-1]), ignored)
    return plan.finish()


def _launch_loss(plan: PlanBuilder, target: Target, rows: Rows, ignored: int) -> None:
    """A long row is summed in segments first, and a warp then merges those."""
    read = {name: rows.arrays[name] for name in ("LOGITS", "TARGETS")}
    layout, types = _layout(target, rows, read["LOGITS"]), _types(*read.values())
    others: dict[str, Argument] = {"IGNORED": ignored}
    if (segments := ceil_div(rows.length, _SEGMENT)) != 1:
        others["PARTS"] = parts = plan.scratch((rows.rows, segments, 2), dtypes.F32)
        if segments:
            kernel = "losses/segment-exponentials"
            launch_rows(plan, kernel, rows._replace(arrays=read), layout, types, {**others, "SEGMENT": _SEGMENT})
        warp = limits.WARP
        layout = chunk_layout(target, rows._replace(length=warp), warp, parts, items=1, most_threads=warp)
    launch_rows(plan, "losses/cross-entropy", rows, layout, types, {**others, "SEGMENTS": segments})


def plan_cross_entropy_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan, ignored = PlanBuilder(operands), options["ignore_index"]
    logits, targets = _inputs(plan, ignored)
    lse, gradient = plan.strided_input("lse", [dtypes.F32]), plan.strided_input("gradient", [dtypes.F32])
    require_shape(lse, (*targets.shape, 2), "two for each row of `logits`")
    require_shape(gradient, targets.shape, "one for each row of `logits`")
    dlogits = plan.output(logits.shape, logits.dtype)
    arrays = {"LOGITS": logits, "TARGETS": _as_column(targets), "LSE": lse, "G": _as_column(gradient)}
    for rows in strided_rows({**arrays, "DLOGITS": dlogits}) if dlogits.length else ():
        layout = _layout(target, rows, rows.arrays["LOGITS"], rows.arrays["DLOGITS"])
        if not layout.defines["FITS"]:
            layout = layout._replace(grid=(ceil_div(rows.length + MOST_LAG, _SEGMENT), layout.grid[1]))
        others = {"IGNORED": ignored, "SEGMENT": _SEGMENT}
        launch_rows(plan, "losses/cross-entropy-backward", rows, layout, _types(logits, targets), others)
    return plan.finish()


def _inputs(plan: PlanBuilder, ignored: int) -> tuple[ArrayRef, ArrayRef]:
    logits, targets = row_input(plan, "logits"), plan.strided_input("targets", INTEGERS)
    require_shape(targets, logits.shape[:-1], "one for each row of `logits`")
    classes = logits.shape[-1]
    plan.require_below(
        "targets", classes, f"`logits` has {classes:,} classes, and `ignore_index` is {ignored}", ignored
    )
    return logits, targets


def _as_column(array: ArrayRef) -> ArrayRef:
    return array.reshaped(*array.shape, 1)


def _types(logits: ArrayRef, targets: ArrayRef) -> dict[str, str]:
    return {"T": str(logits.dtype), "TI": str(targets.dtype)}


def _layout(target: Target, rows: Rows, *arrays: ArrayRef) -> RowLayout:
    """The layout in which a thread group takes one segment of a row."""
    span, segments = min(rows.length, _SEGMENT), ceil_div(rows.length, _SEGMENT)
    items = 32 if span > 512 else 16
    return chunk_layout(target, rows, span, *arrays, items=items, most_threads=BLOCK_THREADS, segments=segments)


_OPTIONS = {"ignore_index": Option(integer(dtypes.CELL_MIN, dtypes.CELL_MAX), decides_no_shape=True)}

CROSS_ENTROPY = Op("cross_entropy", plan_cross_entropy, ("logits", "targets"), _OPTIONS, has_more_results=True)
CROSS_ENTROPY_BACKWARD = Op(
    "cross_entropy_backward", plan_cross_entropy_backward, ("logits", "targets", "lse", "gradient"), _OPTIONS
)
