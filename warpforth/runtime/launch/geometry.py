"""A launch's grid and block, from the caller or from the header."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.ir.evaluate import EvaluationError
from warpforth.limits import Dim3
from warpforth.runtime.interface import KernelInterface
from warpforth.text import dimensions, quoted

Extents = int | Sequence[int]
_PLAINLY_SMALL = 2**32


def to_dim3(what: str, given: Any) -> Dim3:
    """A caller's grid or block, which is `what`, as three integers."""
    if type(given) is int and 0 <= given <= _PLAINLY_SMALL:
        return given, 1, 1
    if type(given) is tuple and 0 < len(given) <= 3 and {*map(type, given)} == {int}:
        x, y, z, *_ = *given, 1, 1
        if 0 <= x | y | z <= _PLAINLY_SMALL:
            return x, y, z
    try:
        extents = list(given) if isinstance(given, Sequence) or getattr(given, "ndim", None) else [given]
        if not 1 <= len(extents) <= 3 or any(isinstance(each, bool) for each in extents):
            raise TypeError
        x, y, z, *_ = *map(operator.index, extents), 1, 1
    except TypeError:
        raise ArgumentError(f"the {what} is one to three integers, not {quoted(repr(given))}") from None
    if max(map(abs, (x, y, z))).bit_length() > 256:  # too long even to print
        raise ArgumentError(f"the {what} is far too large")
    return x, y, z


def resolve(
    interface: KernelInterface, scalars: Mapping[str, int | float], grid: Dim3 | None, block: Dim3 | None
) -> tuple[Dim3, Dim3]:
    """Fills in from the header the grid or block that the caller has left out."""
    if block is None:
        block = _declared(interface, "block", scalars)
    elif interface.has_fixed_block and block != (fixed := _declared(interface, "block", scalars)):
        raise ArgumentError(f"the kernel's `block` is fixed at {dimensions(fixed)}, and cannot be {dimensions(block)}")
    if grid is None:
        # The check of the limits explains an empty block better than a division by zero would.
        grid = _declared(interface, "grid", scalars, block) if min(block) > 0 else (1, 1, 1)
    return grid, block


def require_size(interface: KernelInterface) -> None:
    """For a launch with no grid or block of the caller's. A kernel for many threads would do only one's share."""
    if interface.first_position_read and not (interface.grid or interface.block or interface.has_fixed_block):
        raise ArgumentError(
            f"the kernel reads its place in the launch, by {interface.first_position_read}, but "
            "has neither a grid nor a block: add `\\! grid` and `\\! block` to the header, or give them with "
            "the launch. For one thread, give a grid of 1"
        )


def _declared(
    interface: KernelInterface, what: str, scalars: Mapping[str, int | float], block: Dim3 | None = None
) -> Dim3:
    if what == "block" and interface.constant_block:
        return interface.constant_block
    if (expression := interface.grid if what == "grid" else interface.block) is None:
        return 1, 1, 1
    try:
        extents = expression.evaluate(interface.signature.precision, scalars, block)
    except EvaluationError as error:
        line = quoted(f"{what} {expression.text}")
        raise ArgumentError(f"with these arguments, the header's {line} {error}") from None
    x, y, z, *_ = *map(int, extents), 1, 1
    return x, y, z
