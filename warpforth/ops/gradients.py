"""Keeps autograd from losing a gradient at an operation, none of which has a backward."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn


def is_intermediate(tensor: Any) -> bool:
    """Whether autograd computed it. PyTorch lets such a tensor be changed in place, unlike a leaf or a view of one."""
    return tensor.grad_fn is not None and (tensor._base is None or tensor._base.grad_fn is not None)


def forbid_backward(torch: Any, operation: str, result: Any, sources: Sequence[Any]) -> None:
    """Puts `result` into autograd's graph as computed from `sources`, by a step whose backward raises."""
    _step(torch).apply(result, operation, *sources)


@functools.cache
def _step(torch: Any) -> Any:
    class NoBackward(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, result: Any, operation: str, *sources: Any) -> Any:
            context.operation = operation
            context.mark_dirty(result)
            return result

        @staticmethod
        def backward(context: Any, gradient: Any) -> NoReturn:
            raise RuntimeError(
                f"warpforth.ops.{context.operation} has no backward: "
                "give it one, by calling it inside a `torch.autograd.Function` or a custom operator"
            )

    return NoBackward
