"""Keeps autograd from silently losing a gradient at an op, since no op has a backward."""

import functools
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

from warpforth.dtypes import DType
from warpforth.ops.plan import INTEGERS, OUT, BadArgumentError
from warpforth.runtime.views import tensors
from warpforth.runtime.views.libraries import is_torch


def followed_by_autograd(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that autograd wants a gradient for. A tensor with a forward-mode tangent is refused."""
    followed = {}
    for name, value in arguments.items():
        if is_torch(value):
            torch = sys.modules["torch"]
            if tensors.has_tangent(value, torch):
                raise BadArgumentError(name, "has a forward-mode tangent, but the operation has no derivative")
            if value.requires_grad and torch.is_grad_enabled():
                followed[name] = value
    return followed


def is_intermediate(tensor: Any) -> bool:
    """Whether autograd computed the tensor. PyTorch lets such a one be changed in place, unlike a leaf or its views."""
    return tensor.grad_fn is not None and (tensor._base is None or tensor._base.grad_fn is not None)


def forbid_backward(op_name: str, result: Any, dtype: DType | str, followed: Mapping[str, Any]) -> None:
    """Puts `result` into autograd's graph as computed from the `followed` tensors, by a step whose backward raises."""
    if dtype in INTEGERS:
        return
    if not is_torch(result):
        loss = f"requires grad, which a result of type {type(result).__name__} would lose"
        raise BadArgumentError(next(iter(followed)), f"{loss}: make the first array, and any `out`, tensors")
    sources = [tensor for tensor in followed.values() if tensor is not result]
    try:
        _step(sys.modules["torch"]).apply(result, op_name, *sources)
    except RuntimeError as error:
        raise BadArgumentError(OUT, f"cannot be written while autograd follows the arguments: {error}") from None


@functools.cache
def _step(torch: Any) -> Any:
    class NoBackward(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, result: Any, op_name: str, *sources: Any) -> Any:
            context.op_name = op_name
            context.mark_dirty(result)
            return result

        @staticmethod
        def backward(context: Any, gradient: Any) -> NoReturn:
            raise RuntimeError(
                f"warpforth.ops.{context.op_name} has no backward: "
                "give it one, by calling it inside a `torch.autograd.Function` or a custom operator"
            )

    return NoBackward
