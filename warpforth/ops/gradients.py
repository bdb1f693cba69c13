"""Keeps autograd from silently losing a gradient at an op, since no op has a backward."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from warpforth.dtypes import DType
from warpforth.ops.plan import INTEGERS, OUT, BadArgumentError
from warpforth.runtime.views import tensors


def needing_gradient(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """The arguments that autograd wants a gradient for. A tensor with a forward-mode tangent is refused."""
    torch: Any = sys.modules.get("torch")
    differentiated = {}
    for name, value in zip(names, values, strict=True):
        if torch and isinstance(value, torch.Tensor):
            if tensors.has_tangent(value, torch):
                raise BadArgumentError(name, "has a forward-mode tangent, but the operation has no derivative")
            if value.requires_grad and torch.is_grad_enabled():
                differentiated[name] = value
    return differentiated


def is_intermediate(array: Any) -> bool:
    """Whether an array is a tensor that autograd computed. Unlike a leaf, that may be changed in place."""
    if not tensors.is_tensor(array) or array.grad_fn is None:
        return False
    return array._base is None or array._base.grad_fn is not None


def forbid_backward(op_name: str, result: Any, dtype: DType | str, differentiated: Mapping[str, Any]) -> None:
    """Puts `result` into autograd's graph as computed from the `differentiated`, by a step whose backward raises."""
    if dtype in INTEGERS:
        return
    if not tensors.is_tensor(result):
        loss = f"requires grad, which a result of type {type(result).__name__} would lose"
        raise BadArgumentError(next(iter(differentiated)), f"{loss}: make the first array, and any `out`, tensors")
    sources = [tensor for tensor in differentiated.values() if tensor is not result]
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
