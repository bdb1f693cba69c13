"""Puts a call of an op into autograd's graph, and sees that no derivative is ever dropped in silence."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad

from warpforth.ops import executor
from warpforth.ops.arguments import is_array
from warpforth.ops.definition import PLAIN_TYPES, Op
from warpforth.ops.plan import OUT, BadArgumentError
from warpforth.ops.pytorch import missing_gradients
from warpforth.ops.pytorch.derivatives import DERIVATIVES
from warpforth.ops.pytorch.saved_call import Layout, SavedCall
from warpforth.ops.pytorch.unusual_gradients import backward_of_any
from warpforth.runtime.arrays.device_array import to_device
from warpforth.runtime.describing import describe
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.views import tensors

Run = Callable[[Op, Mapping[str, Any], Mapping[str, Any], Any, Any], Any]  # as `executor.run`


class _Call(NamedTuple):
    run: Run
    inputs: Mapping[str, Any]
    options: Mapping[str, Any]
    device: DeviceName
    wanted: Mapping[str, Any]  # the inputs and options that require grad


def call(op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device: DeviceName, run: Run) -> Any:
    """Has `run` compute the call, as a step of autograd's graph if an argument requires grad."""
    if forward_ad._current_level >= 0:
        _refuse_tangents(op, [*inputs.items(), *options.items(), (OUT, out)])
    if out is not None:
        refuse_out_if_gradient_needed(op, [*inputs.values(), *options.values()], out)
        if isinstance(out, torch.Tensor) and out.requires_grad:  # under `no_grad`, where a leaf may be changed too
            results = run(op, inputs, options, out.detach(), device)
            return (out, *results[1:]) if isinstance(results, tuple) else out
    elif torch.is_grad_enabled():
        wanted = {}
        for name, value in (*inputs.items(), *options.items()):
            if type(value) not in PLAIN_TYPES and isinstance(value, torch.Tensor) and value.requires_grad:
                wanted[name] = value
        if wanted and torch._C._are_functorch_transforms_active():
            # `torch.func` sends an operator here once for each of its levels, and this step is for one of them.
            with torch._functorch.utils.enable_single_level_autograd_function():
                return _apply_for(op)(_Call(_for_next_level(run), inputs, options, device, wanted), *wanted.values())
        if wanted:
            return _apply_for(op)(_Call(run, inputs, options, device, wanted), *wanted.values())
    return run(op, inputs, options, out, device)


def _for_next_level(run: Run) -> Run:
    def with_derivatives(*arguments: Any) -> Any:
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return run(*arguments)

    return with_derivatives


def _refuse_tangents(op: Op, arguments: Iterable[tuple[str, Any]]) -> None:
    for name, value in arguments:
        if isinstance(value, torch.Tensor) and tensors.has_tangent(value, torch):
            complaint = "has a forward-mode tangent, but the operation has no forward-mode derivative"
            raise executor.naming(op, BadArgumentError(name, complaint))


def refuse_out_if_gradient_needed(op: Op, arguments: Sequence[Any], out: Any) -> None:
    """As PyTorch does. Integers, such as those of an argmax, have no gradient to lose."""
    if not torch.is_grad_enabled():
        return
    if isinstance(out, torch.Tensor) and not (out.dtype.is_floating_point or out.dtype.is_complex):
        return
    for value in (out, *arguments):
        if isinstance(value, torch.Tensor) and value.requires_grad:
            subject = "it" if value is out else "an argument"
            complaint = f"cannot be used where a gradient is needed, and {subject} requires grad"
            raise executor.naming(op, BadArgumentError(OUT, f"{complaint}: leave `out` out, or use `torch.no_grad()`"))


@functools.cache
def _apply_for(op: Op) -> Callable[..., Any]:
    """The `apply` of an op's `autograd.Function`, without the microseconds of its Python wrapper."""
    name = "".join(word.capitalize() for word in ("warpforth", *op.name.split("_")))
    methods = {"forward": staticmethod(functools.partial(_forward, op)), "backward": staticmethod(_backward)}
    function: Any = type(name, (torch.autograd.Function,), methods)
    return super(torch.autograd.Function, function).apply  # type: ignore[no-any-return]


def _forward(op: Op, context: Any, call: _Call, *_: Any) -> Any:
    run, inputs, options, device, wanted = call
    derivative = DERIVATIVES.get(op.name)
    refusal = missing_gradients.refusal(op, derivative, inputs, options, wanted)
    # The backward pass may need a result that the caller did not ask for.
    hidden = derivative.saving_option if derivative and not refusal else None
    hidden = hidden if hidden and not options[hidden] else None
    results = run(op, inputs, {**options, hidden: True} if hidden else options, None, device)
    listed = results if type(results) is tuple else (results,)
    if not isinstance(listed[0], torch.Tensor):
        loss = f"requires grad, which a result of type {type(listed[0]).__name__} would lose"
        raise executor.naming(op, BadArgumentError(next(iter(wanted)), f"{loss}: make the first array a tensor"))

    values, kept, layouts = {}, {}, {}
    if derivative and not refusal:
        arrays, values = dict(zip(derivative.results, listed, strict=True), **inputs), {**options}
        for name, value in options.items():
            if type(value) not in PLAIN_TYPES and is_array(value) and not isinstance(value, torch.Tensor):
                values[name] = op.options[name].check(name, value)
        for name in wanted:
            for needed in derivative.needs[name]:
                if needed in arrays:
                    kept[needed] = arrays[needed]
        for name, array in kept.items():
            values[name] = array if isinstance(array, torch.Tensor) else _copy_of(array)
        if len(listed) > 1 and not derivative.saving_option:
            context.mark_non_differentiable(*listed[1:])
    for name, tensor in wanted.items():
        layouts[name] = tensor.shape, tensor.stride(), tensor.dtype, tensor.device
    context.set_materialize_grads(False)
    context.derivative, context.refusal, context.layouts, context.device = derivative, refusal, layouts, device
    _save(context, values)
    return listed[0] if hidden else results


def _copy_of(array: Any) -> Any:
    """Nothing would notice a later change to another library's array."""
    return array.copy() if isinstance(array, np.ndarray) else to_device(array, describe(array).device)


def _save(context: Any, values: Mapping[str, Any]) -> None:
    """Gives the tensors to autograd, which must hold them itself, and keeps their names and the other values."""
    others, saved = {}, {}
    for name, value in values.items():
        if type(value) not in PLAIN_TYPES and isinstance(value, torch.Tensor):
            saved[name] = value
        else:
            others[name] = value
    context.save_for_backward(*saved.values())
    context.saved_names, context.other_values = [*saved], others


def _backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
    derivative, refusal, layouts = context.derivative, context.refusal, context.layouts
    if gradients[0] is None and all(each is None for each in gradients):
        return (None,) * (1 + len(layouts))
    wanted = dict(zip(layouts, map(Layout._make, layouts.values()), strict=True))
    if refusal:
        return None, *missing_gradients.refuse(refusal, gradients, wanted.values())
    values = dict(zip(context.saved_names, context.saved_tensors, strict=True), **context.other_values)
    saved = SavedCall(values, wanted, context.device)

    def backward(*dense: Any) -> list[Any]:
        return [*map(derivative.backward(saved, *dense).__getitem__, wanted)]

    return None, *backward_of_any(backward, gradients)
