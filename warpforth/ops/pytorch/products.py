"""The backward passes of `matmul` and `linear`, which are products themselves."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from warpforth.ops.gemm.matmul import matmul
from warpforth.ops.pytorch.saved_call import Layout, SavedCall
from warpforth.ops.reductions.reduce import reduce

_Multiply = Callable[[Any, Any], Any]


def matmul_gradients(call: SavedCall, gradient: Any) -> dict[str, Any]:
    a, b = (None if each is None else torch.as_tensor(each, device=gradient.device) for each in call.get("a", "b"))
    a_rank, b_rank = (
        len(call.wanted[name].shape) if each is None else each.ndim for name, each in (("a", a), ("b", b))
    )
    dtype = next(iter(call.wanted.values())).dtype
    multiply = functools.partial(_multiply_mixed, dtype=dtype, **call.named("scale", "tf32"))
    if dtype == torch.bfloat16:  # which keeps the products on tensor cores. In f16 a wider gradient could overflow
        gradient = gradient.to(dtype)
    # A vector is a matrix of one row or one column, whose axis the result lacks.
    gradient = gradient.unsqueeze(-1) if b_rank == 1 else gradient
    gradient = gradient.unsqueeze(-2) if a_rank == 1 else gradient
    found = {}
    if layout := call.wanted.get("a"):
        assert b is not None
        found["a"] = _product_for(layout, gradient, b.unsqueeze(0) if b_rank == 1 else b.mT, multiply)
    if layout := call.wanted.get("b"):
        assert a is not None
        found["b"] = _product_for(layout, a.unsqueeze(1) if a_rank == 1 else a.mT, gradient, multiply)
    return found


def linear_gradients(call: SavedCall, gradient: Any) -> dict[str, Any]:
    multiply = functools.partial(_multiply_mixed, device=call.device)
    rows = _rows_of(gradient)
    found = {}
    if layout := call.wanted.get("x"):
        weight = torch.as_tensor(call.values["weight"], device=gradient.device)
        found["x"] = multiply(rows, weight, layout.dtype).view(layout.shape)
    if layout := call.wanted.get("weight"):
        x = _rows_of(torch.as_tensor(call.values["x"], device=gradient.device))
        found["weight"] = multiply(rows.T, x, layout.dtype)
    if "bias" in call.wanted:
        found["bias"] = bias_gradient(call, gradient)
    return found


def bias_gradient(call: SavedCall, gradient: Any) -> Any:
    """The sum of the gradient's rows, which is rounded only to the bias's own type."""
    dtype = call.wanted["bias"].dtype
    rows = _rows_of(gradient).to(torch.promote_types(gradient.dtype, dtype))
    if torch.is_grad_enabled() and rows.requires_grad:  # for a double backward, which `reduce` would refuse
        return matmul(rows.new_ones(rows.shape[0]), rows, device=call.device).to(dtype)
    return reduce(rows, "sum", 0, device=call.device).to(dtype)


def _rows_of(array: Any) -> Any:
    return array.unsqueeze(0) if array.ndim == 1 else array.flatten(0, -2)


def _multiply_mixed(left: Any, right: Any, dtype: Any, **options: Any) -> Any:
    """A product of any two types of floats, which rounds only its result."""
    if left.dtype != right.dtype:
        left, right = left.float(), right.float()
    return matmul(left, right, out_dtype=dtype, **options)


def _product_for(operand: Layout, left: Any, right: Any, multiply: _Multiply) -> Any:
    """`left @ right`, summed over the leading axes along which the operand was broadcast, and in its shape.

    Those axes join the axis that the product sums over, so the sum is rounded once, and its terms are never stored.
    """
    rank = max(left.ndim, right.ndim) - 2
    left, right = (each[(None,) * (rank + 2 - each.ndim)] if each.ndim < rank + 2 else each for each in (left, right))
    own = [1] * (rank - len(operand.shape[:-2])) + [*operand.shape[:-2]]
    if summed := [axis for axis in range(rank) if own[axis] == 1 and left.shape[axis] != 1]:
        left, right = _join_terms(left.mT, summed).mT, _join_terms(right, summed)
    if len(operand.shape) > 1 and operand.strides[-2] == 1 and operand.strides[-1] != 1:
        return multiply(right.mT, left.mT).mT.reshape(operand.shape)  # laid out as it is, so autograd need not copy it
    return multiply(left, right).view(operand.shape)


def _join_terms(matrices: Any, axes: Sequence[int]) -> Any:
    """Merges some leading axes into that of the rows, with no copy if the strides allow."""
    kept = [axis for axis in range(matrices.ndim - 2) if axis not in axes]
    return matrices.permute(*kept, *axes, -2, -1).flatten(len(kept), -2)
