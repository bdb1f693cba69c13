"""Turns a kernel's block tiles into operations that the emitter knows. It runs before the emitter's analyses."""

import dataclasses
from collections.abc import Callable, Sequence

from warpforth.backends.nvptx import hidden_params
from warpforth.backends.nvptx.block_tiles.kernel import TiledKernel
from warpforth.backends.nvptx.block_tiles.pipes import expand_pipes
from warpforth.backends.nvptx.block_tiles.sums.expansion import expand_sums
from warpforth.ir.nodes import Function, Node

# The pass on sums comes first, since it must see where each stage is released.
_PASSES: tuple[Callable[[Sequence[Node], TiledKernel], list[Node]], ...] = (expand_sums, expand_pipes)


def expand(kernel: TiledKernel) -> Function:
    """The kernel with no sums, panels or pipes in its graph, and with their memory among its shared arrays."""
    body = kernel.function.body
    for expand_some in _PASSES:
        body = expand_some(body, kernel)
    params = (*kernel.function.params, *hidden_params.SCALARS)
    return dataclasses.replace(
        kernel.function, body=body, params=params, shared=kernel.shared.arrays, private=tuple(kernel.private), pipes=()
    )
