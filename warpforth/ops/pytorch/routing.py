"""Sends each call of an op the shortest way that serves: straight to its launches, by autograd, or by its operator."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import torch

from warpforth.ops import executor
from warpforth.ops.definition import Op
from warpforth.ops.plan import OUT, BadArgumentError
from warpforth.ops.pytorch import autocast, autograd, graph_caches, operators, schemas, shortcuts
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.untraced import untraced
from warpforth.runtime.views import tensors

_core = torch._C
_NOT_IN_GRAPH = (
    "cannot be part of a graph with these arguments. Its arrays must be tensors and its options valid, "
    "and a flag, an axis, a stride or a padding must be Python's own value, not NumPy's or a tensor"
)

# The compiler traces `execute` as part of its caller. After a graph break it must leave that frame, and all that it
# calls, alone: it would compile them anew for each op.
_frames = _core._dynamo.eval_frame
_SKIP_FRAMES = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.SKIP)
_frames.set_code_exec_strategy(executor.execute.__code__, _SKIP_FRAMES)


def call(op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device: DeviceName) -> Any:
    """Runs a call that `torch.compile` is not tracing."""
    if (
        _core._len_torch_dispatch_stack()
        or _core._are_functorch_transforms_active()
        or _core._is_tracing()
        or (_core._len_torch_function_stack() and tensors.is_tracing(torch))
    ) and (arguments := _operator_arguments(op, inputs, options, out, device)):
        return _call_operator(op, arguments, out)
    if _core._is_any_autocast_enabled() and out is None:
        for device_type in autocast.DISPATCH_KEYS:
            inputs = autocast.cast(op.name, inputs, options, device_type)
    return autograd.call(op, inputs, options, out, device, _run)


_call_between_graphs = untraced(call)


def call_in_compiler(
    op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device: DeviceName
) -> Any:
    """Puts the operator in the graph that `torch.compile` is tracing. A call that it cannot take ends the graph."""
    graph_caches.tag_keys()
    # A compiled graph would drop a tangent.
    if torch.autograd.forward_ad._current_level < 0:
        arguments = _operator_arguments(op, inputs, options, out, device)
        if arguments is not None:
            return _call_operator(op, arguments, out)
        torch._dynamo.graph_break(msg=f"warpforth.ops.{op.name} {_NOT_IN_GRAPH}")
    return _call_between_graphs(op, inputs, options, out, device)


def _run(op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device: DeviceName) -> Any:
    return shortcuts.run(op, inputs, options, out, device, _run_without_shortcut)


def _run_without_shortcut(
    op: Op,
    inputs: Mapping[str, Any],
    options: Mapping[str, Any],
    out: Any,
    device: DeviceName,
    keep: Callable[..., None] | None = None,
) -> Any:
    if any(map(_has_no_memory, inputs.values())) and (
        arguments := _operator_arguments(op, inputs, options, out, device)
    ):
        return _call_operator(op, arguments, out)
    return executor.run(op, inputs, options, out, device, keep)


def _has_no_memory(array: Any) -> bool:
    """Whether it is a meta tensor, or one of a subclass that sees operators and decides what they do."""
    return isinstance(array, torch.Tensor) and (array.is_meta or tensors.has_own_dispatch(array, torch))


def _operator_arguments(
    op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device: DeviceName
) -> dict[str, Any] | None:
    """The operator's arguments, or None if it cannot take this call, which the executor will then judge."""
    if not inputs or not (out is None or isinstance(out, torch.Tensor)):
        return None
    return schemas.arguments_for(op, inputs, options, device)


def _call_operator(op: Op, arguments: Mapping[str, Any], out: Any) -> Any:
    """The operators change nothing in place, so `out` gets a copy, which a compiler can often do without."""
    operator = getattr(torch.ops.warpforth, operators.register(op.name)).default
    if out is None:
        return operators.as_the_op_returns(op, operator(**arguments))
    autograd.refuse_out_if_gradient_needed(op, [*arguments.values()], out)
    kind = "cuda" if out.is_cuda else "cpu"  # autocast leaves a call with `out` alone
    with torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else contextlib.nullcontext():
        results = operators.as_the_op_returns(op, operator(**arguments))
    first = results[0] if isinstance(results, tuple) else results
    if out.dtype != first.dtype or out.shape != first.shape:
        complaint = f"is {out.dtype} {tuple(out.shape)}, but needs to be {first.dtype} {tuple(first.shape)}"
        raise executor.naming(op, BadArgumentError(OUT, complaint))
    out.copy_(first)
    return (out, *results[1:]) if isinstance(results, tuple) else out
