"""Sends each call of an op the shortest way that serves: straight to its launches, by autograd, or by its operator."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from warpforth.ops import executor
from warpforth.ops.definition import Op
from warpforth.ops.plan import OUT, BadArgumentError
from warpforth.ops.pytorch import autocast, autograd, operators, schemas, shortcuts
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.untraced import untraced
from warpforth.runtime.views import tensors
from warpforth.runtime.views.view import type_name

_core = torch._C
_TYPES = (torch.dtype, np.dtype, type)
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
# The Python types that a param of each type in a schema takes. Those of lists take the same, or lists of them.
_TAKES = {"bool": (int, torch.SymBool), "SymInt": (int, torch.SymInt), "float": _NUMBERS, "str": (str,)}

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
    ) and (arguments := _operator_arguments(op, inputs, _plain(options), out, device)):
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
    # The compiler has NumPy's scalars as arrays, whose values it does not know.
    traced = {name: torch.as_tensor(each) if isinstance(each, np.ndarray) else each for name, each in options.items()}
    # A compiled graph would drop a tangent.
    if torch.autograd.forward_ad._current_level < 0:
        arguments = _operator_arguments(op, inputs, traced, out, device)
        if arguments is not None:
            return _call_operator(op, arguments, out)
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
        arguments := _operator_arguments(op, inputs, _plain(options), out, device)
    ):
        return _call_operator(op, arguments, out)
    return executor.run(op, inputs, options, out, device, keep)


def _has_no_memory(array: Any) -> bool:
    """Whether it is a meta tensor, or one of a subclass that sees operators and decides what they do."""
    return isinstance(array, torch.Tensor) and (array.is_meta or tensors.has_own_dispatch(array, torch))


def _plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with Python's numbers in place of NumPy's."""
    return {
        name: each.tolist() if isinstance(each, (np.generic, np.ndarray)) else each for name, each in options.items()
    }


def _operator_arguments(
    op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device: Any
) -> list[Any] | None:
    """The operator's arguments, or None if its schema cannot hold this call's, which the executor will then judge."""
    params = operators.register(op.name)
    if not inputs or not (out is None or isinstance(out, torch.Tensor)):
        return None
    for name, value in inputs.items():
        if name not in op.inputs or not isinstance(value, torch.Tensor):
            return None
    options = {name: type_name(each) if isinstance(each, _TYPES) else each for name, each in options.items()}
    taken = [name for _, type, name, is_input, _ in params if not is_input and _takes(type, options.get(name))]
    for name, value in options.items():
        if value is not None and name not in taken:
            return None
    if isinstance(device, torch.device):
        device = device.type if device.type != "cuda" or device.index is None else f"cuda:{device.index}"
    if not (device is None or isinstance(device, str)):
        return None
    return schemas.arguments_for(params, inputs, options, None if device == "meta" else device)


def _takes(type: str, value: Any) -> bool:
    if type == "Tensor":
        return isinstance(value, torch.Tensor)
    if type.endswith("[]") and isinstance(value, (tuple, list)):
        return all(_takes(type[:-2], each) for each in value)
    return isinstance(value, _TAKES[type.removesuffix("[]")])


def _call_operator(op: Op, arguments: list[Any], out: Any) -> Any:
    """The operators change nothing in place, so `out` gets a copy, which a compiler can often do without."""
    operator = getattr(torch.ops.warpforth, op.name).default
    if out is None:
        return operators.as_the_op_returns(op, operator(*arguments))
    autograd.refuse_out_if_followed(op, arguments, out)
    if torch.is_autocast_enabled(out.device.type if out.is_cuda else "cpu"):  # which leaves a call with `out` alone
        with torch.autocast(out.device.type if out.is_cuda else "cpu", enabled=False):
            results = operators.as_the_op_returns(op, operator(*arguments))
    else:
        results = operators.as_the_op_returns(op, operator(*arguments))
    first = results[0] if isinstance(results, tuple) else results
    if out.dtype != first.dtype or out.shape != first.shape:
        complaint = f"is {out.dtype} {tuple(out.shape)}, but needs to be {first.dtype} {tuple(first.shape)}"
        raise executor.naming(op, BadArgumentError(OUT, complaint))
    out.copy_(first)
    return (out, *results[1:]) if isinstance(results, tuple) else out
