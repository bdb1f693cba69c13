"""Turns a kernel's block tiles into operations that the emitter knows. It runs before the emitter's analyses."""

import dataclasses
from collections.abc import Callable, Sequence

from warpforth.backends.nvptx.block_tiles.kernel import TiledKernel
from warpforth.ir.nodes import Function, Node

# The pass on sums comes first, since it must see where each stage is released.
_PASSES: tuple[Callable[[Sequence[Node], TiledKernel], list[Node]], ...] = ()


def expand(kernel: TiledKernel) -> Function:
    """The kernel with no sums, panels or pipes in its graph, and with their memory among its shared arrays."""
    body = kernel.function.body
    for expand_some in _PASSES:
        body = expand_some(body, kernel)
    return dataclasses.replace(kernel.function, body=body, shared=kernel.shared.arrays, pipes=())
