"""Puts a call of an op into autograd's graph, and sees that no derivative is ever dropped in silence."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad

from warpforth.ops import executor
from warpforth.ops.definition import PLAIN_TYPES, Op
from warpforth.ops.plan import OUT, BadArgumentError
from warpforth.ops.pytorch import missing_gradients
from warpforth.ops.pytorch.derivatives import DERIVATIVES
from warpforth.ops.pytorch.saved_call import Derivative, Layout, SavedCall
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
        refuse_out_if_followed(op, [*inputs.values(), *options.values()], out)
        if isinstance(out, torch.Tensor) and out.requires_grad:  # under `no_grad`, where a leaf may be changed too
            results = run(op, inputs, options, out.detach(), device)
            return (out, *results[1:]) if isinstance(results, tuple) else out
    elif torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs.values(), *options.values()):
        wanted = {name: each for name, each in (*inputs.items(), *options.items()) if _requires_grad(each)}
        apply = _apply_in_transform if torch._C._are_functorch_transforms_active() else _apply
        return apply(op, _Call(run, inputs, options, device, wanted))
    return run(op, inputs, options, out, device)


def _apply(op: Op, call: _Call) -> Any:
    return _function_for(op)(call, *call.wanted.values())


def _apply_in_transform(op: Op, call: _Call) -> Any:
    """`torch.func` sends an operator through autograd once for each of its levels, and this step is for one of them."""

    def run_for_next_level(*arguments: Any) -> Any:
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return call.run(*arguments)

    with torch._functorch.utils.enable_single_level_autograd_function():
        return _apply(op, call._replace(run=run_for_next_level))


def _requires_grad(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad


def _refuse_tangents(op: Op, arguments: Iterable[tuple[str, Any]]) -> None:
    for name, value in arguments:
        if isinstance(value, torch.Tensor) and tensors.has_tangent(value, torch):
            complaint = "has a forward-mode tangent, but the operation has no forward-mode derivative"
            raise executor.naming(op, BadArgumentError(name, complaint))


def refuse_out_if_followed(op: Op, arguments: Sequence[Any], out: Any) -> None:
    """As PyTorch does. Integers, such as those of an argmax, have no gradient to lose."""
    if not torch.is_grad_enabled():
        return
    if isinstance(out, torch.Tensor) and not (out.dtype.is_floating_point or out.dtype.is_complex):
        return
    for value in (out, *arguments):
        if _requires_grad(value):
            subject = "it" if value is out else "an argument"
            complaint = f"cannot be used where a gradient is needed, and {subject} requires grad"
            raise executor.naming(op, BadArgumentError(OUT, f"{complaint}: leave `out` out, or use `torch.no_grad()`"))


@functools.cache
def _function_for(op: Op) -> Callable[..., Any]:
    """The `apply` of an op's `autograd.Function`, without the microseconds of its Python wrapper."""
    name = "".join(word.capitalize() for word in ("warpforth", *op.name.split("_")))
    methods = {"forward": staticmethod(functools.partial(_forward, op)), "backward": staticmethod(_backward)}
    function: Any = type(name, (torch.autograd.Function,), methods)
    return super(torch.autograd.Function, function).apply  # type: ignore[no-any-return]


def _forward(op: Op, context: Any, call: _Call, *_: Any) -> Any:
    run, inputs, options, device, wanted = call
    derivative = DERIVATIVES.get(op.name)
    context.set_materialize_grads(False)
    context.layouts = {
        name: Layout(each.shape, each.stride(), each.dtype, each.device) for name, each in wanted.items()
    }
    context.refusal = missing_gradients.refusal(op, derivative, inputs, options, wanted)
    if derivative is None or context.refusal:
        return _as_tensors(op, call, run(op, inputs, options, None, device))

    # The backward pass may need a result that the caller did not ask for.
    hidden = {name: True} if (name := derivative.saving_option) and not options[name] else {}
    results = _as_tensors(op, call, run(op, inputs, {**options, **hidden}, None, device))
    listed = results if isinstance(results, tuple) else (results,)
    _save(op, context, derivative, call, {**inputs, **dict(zip(derivative.results, listed, strict=True))})
    if hidden:
        return listed[0]
    if derivative.saving_option is None and len(listed) > 1:
        context.mark_non_differentiable(*listed[1:])
    return results


def _as_tensors(op: Op, call: _Call, results: Any) -> Any:
    if not isinstance(first := results[0] if isinstance(results, tuple) else results, torch.Tensor):
        loss = f"requires grad, which a result of type {type(first).__name__} would lose"
        raise executor.naming(op, BadArgumentError(next(iter(call.wanted)), f"{loss}: make the first array a tensor"))
    return results


def _save(op: Op, context: Any, derivative: Derivative, call: _Call, arrays: Mapping[str, Any]) -> None:
    """Saves the options, and the arrays that the wanted gradients need. Autograd must hold each tensor itself."""
    needed = {name: arrays[name] for wanted in call.wanted for name in derivative.needs[wanted] if name in arrays}
    constants, saved = {}, {}
    for name, value in (*call.options.items(), *needed.items()):
        if type(value) in PLAIN_TYPES:
            constants[name] = value
        elif isinstance(value, torch.Tensor):
            saved[name] = value
        else:  # nothing would notice a later change to NumPy's array
            constants[name] = value.copy() if isinstance(value, np.ndarray) else value
    context.save_for_backward(*saved.values())
    context.saved_call = derivative, constants, tuple(saved), call.device


def _backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
    layouts = context.layouts
    if gradients[0] is None and all(each is None for each in gradients):
        return (None,) * (1 + len(layouts))
    if context.refusal:
        return None, *missing_gradients.refuse(context.refusal, gradients, layouts.values())
    derivative, constants, names, device = context.saved_call
    values = {**constants, **dict(zip(names, context.saved_tensors, strict=True))}
    found = derivative.backward(SavedCall(values, layouts, device), *gradients)
    return None, *map(found.__getitem__, layouts)
