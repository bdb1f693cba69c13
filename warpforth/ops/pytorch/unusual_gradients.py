"""Runs a backward pass on gradients that have no plain memory: those that are sparse, and those in a batch.

The batches are those of `is_grads_batched` and `vectorize=True`. Unlike `torch.vmap`'s, they ignore an operator's rule.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

_LEVELS = 64  # to which PyTorch can nest batches
_is_batch = torch._C._functorch.is_legacy_batchedtensor


def backward_of_any(backward: Callable[..., Sequence[Any]], gradients: Sequence[Any]) -> Sequence[Any]:
    """`backward(*gradients)`, where `backward` takes only dense tensors and None."""
    for gradient in gradients:
        if gradient is None:
            continue
        if _is_batch(gradient):
            return _for_each_entry(backward, gradients, *_level_and_size(gradient))
        if gradient.layout is not torch.strided:
            return backward_of_any(backward, [each.to_dense() if each is gradient else each for each in gradients])
    return backward(*gradients)


def _level_and_size(batch: Any) -> tuple[int, int]:
    """PyTorch tells neither. But at a level that a tensor lacks, it gives an axis of the size that it is asked for."""
    for level in range(_LEVELS):
        if size := len(torch._remove_batch_dim(batch, level, 0, 0)):
            return level, size
    raise RuntimeError("a batch of gradients must not be empty")


def _for_each_entry(
    backward: Callable[..., Sequence[Any]], gradients: Sequence[Any], level: int, size: int
) -> list[Any]:
    stacks = [[None] * size if each is None else torch._remove_batch_dim(each, level, size, 0) for each in gradients]
    entries = [backward_of_any(backward, [each[n] for each in stacks]) for n in range(size)]
    return [torch._add_batch_dim(torch.stack(each), 0, level) for each in zip(*entries, strict=True)]
