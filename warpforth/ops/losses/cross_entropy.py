"""The cross-entropy of rows of logits with their targets, and its backward pass."""

from typing import Any

from warpforth import dtypes
from warpforth.ops.common.row_chunks import MOST_LAG, chunk_layout, launch_rows, row_input, rows_for_a_block
from warpforth.ops.common.sizing import ceil_div
from warpforth.ops.common.strided_rows import strided_rows
from warpforth.ops.definition import Op, Operands, Option, Options, integer
from warpforth.ops.executor import execute
from warpforth.ops.plan import INTEGERS, ArrayRef, OpPlan, PlanBuilder, require_shape
from warpforth.runtime.devices import DeviceName
from warpforth.target import Target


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
        layout = chunk_layout(target, rows.arrays["LOGITS"], holds_rows=False)
        types, others = _types(logits, targets), {"IGNORED": ignored}
        whole = rows._replace(length=logits.shape[-1])
        launch_rows(plan, target, "losses/cross-entropy", whole, layout, types, others, maps_segments=False)
    return plan.finish()


def plan_cross_entropy_backward(target: Target, operands: Operands, options: Options) -> OpPlan:
    plan, ignored = PlanBuilder(operands), options["ignore_index"]
    logits, targets = _inputs(plan, ignored)
    lse, gradient = plan.strided_input("lse", [dtypes.F32]), plan.strided_input("gradient", [dtypes.F32])
    require_shape(lse, (*targets.shape, 2), "two for each row of `logits`")
    require_shape(gradient, targets.shape, "one for each row of `logits`")
    dlogits = plan.output(logits.shape, logits.dtype)
    arrays = {"LOGITS": logits, "TARGETS": _as_column(targets), "LSE": lse, "G": _as_column(gradient)}
    for rows in strided_rows({**arrays, "DLOGITS": dlogits}) if dlogits.length else ():
        layout = chunk_layout(target, rows.arrays["LOGITS"], rows.arrays["DLOGITS"], holds_rows=False)
        share, lag = rows_for_a_block(target, rows, layout), MOST_LAG if layout.warps else 0
        plan.launch(
            "losses/cross-entropy-backward",
            {**_types(logits, targets), **layout.defines(rows)},
            {**rows.arrays, "ROWS": rows.rows, "SHARE": share, "IGNORED": ignored},
            (ceil_div(rows.length + lag, layout.segment), ceil_div(rows.rows, share)),
            layout.block,
        )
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


_OPTIONS = {"ignore_index": Option(integer(dtypes.CELL_MIN, dtypes.CELL_MAX), decides_no_shape=True)}

CROSS_ENTROPY = Op("cross_entropy", plan_cross_entropy, ("logits", "targets"), _OPTIONS, has_more_results=True)
CROSS_ENTROPY_BACKWARD = Op(
    "cross_entropy_backward", plan_cross_entropy_backward, ("logits", "targets", "lse", "gradient"), _OPTIONS
)
