"""Raises when a backward pass reaches a call that has none, and not before."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from warpforth.ops.definition import Op
from warpforth.ops.pytorch.library import LIBRARY
from warpforth.ops.pytorch.saved_call import Derivative, Layout
from warpforth.runtime.views import tensors

_BACKWARD = "_backward"
_ADVICE = "detach it, or supply one by making the call inside a `torch.autograd.Function`"


def refusal(
    op: Op,
    derivative: Derivative | None,
    inputs: Mapping[str, Any],
    options: Mapping[str, Any],
    wanted: Mapping[str, Any],
) -> str | None:
    """Why a call has no backward for the arguments that want a gradient, or None if it has one."""
    if derivative is None:
        if op.name.endswith(_BACKWARD):
            return f"warpforth.ops.{op.name.removesuffix(_BACKWARD)} has no double backward"
        return f"warpforth.ops.{op.name} has no backward, but `{next(iter(wanted))}` requires grad: {_ADVICE}"
    for name in derivative.refuses:
        if name in inputs or options.get(name) not in (None, ""):
            return f"warpforth.ops.{op.name} has no backward with `{name}`"
    for name, tensor in wanted.items():
        if name not in derivative.needs:
            return f"warpforth.ops.{op.name} has no backward for `{name}`, which requires grad: {_ADVICE}"
        if tensor.itemsize == 1:
            return f"warpforth.ops.{op.name} has no backward for {tensor.dtype}, but `{name}` requires grad: {_ADVICE}"
    return None


def refuse(message: str, gradients: Sequence[Any], wanted: Iterable[Layout]) -> list[Any]:
    """Raises, or has a trace do so when it runs: a compiler traces the backward pass along with the forward one."""
    if not tensors.is_tracing(torch):
        raise RuntimeError(message)
    given = [each for each in gradients if each is not None]
    return [
        torch.ops.warpforth.missing_gradient(given, each.shape, each.dtype, each.device, message) for each in wanted
    ]


def _zeros(gradients: Sequence[Any], shape: Sequence[int], dtype: Any, device: Any, message: str) -> Any:
    return torch.zeros(shape, dtype=dtype, device=device)


def _raise_if_reached(gradients: Sequence[Any], shape: Sequence[int], dtype: Any, device: Any, message: str) -> Any:
    """A compiled backward pass runs whole, with zeros for the results that the caller's did not start from."""
    if any(each.any() for each in gradients):
        raise RuntimeError(message)
    return _zeros(gradients, shape, dtype, device, message)


LIBRARY.define(
    "missing_gradient(Tensor[] gradients, SymInt[] shape, ScalarType dtype, Device device, str message) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe],
)
LIBRARY.impl("missing_gradient", _raise_if_reached, "CompositeExplicitAutograd")
torch.library.register_fake("warpforth::missing_gradient", _zeros, lib=LIBRARY)
