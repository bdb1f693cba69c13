"""A launch's grid and block: from the caller or the header, and within the device's limits."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from warpforth.diagnostics.sites import describe_site
from warpforth.errors import ArgumentError
from warpforth.frontend.header.expressions import Expression
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.nodes import Function
from warpforth.limits import Dim3
from warpforth.target import LaunchLimits
from warpforth.text import quoted

Extents = int | Sequence[int]
_PLAINLY_SMALL = 2**32


def spelt(extents: Dim3) -> str:
    return "x".join(map(str, extents))


def resolve(
    declared: Mapping[str, Expression], scalars: Mapping[str, int | float], grid: Dim3 | None, block: Dim3 | None
) -> tuple[Dim3, Dim3]:
    if block is None:
        block = _declared("block", declared, scalars)
    elif "block" in declared and declared["block"].is_fixed:
        fixed = _declared("block", declared, scalars)
        if block != fixed:
            raise ArgumentError(f"the kernel's `block` is fixed at {spelt(fixed)}, and cannot be {spelt(block)}")
    if grid is None:
        # `check_limits` explains an empty block better than a division by zero would.
        grid = _declared("grid", declared, scalars, block) if min(block) > 0 else (1, 1, 1)
    return grid, block


def require_one_thread(function: Function) -> None:
    """For a launch that nothing gives a size. A kernel that is written for many threads would do one's share."""
    if site := function.first_position_read:
        raise ArgumentError(
            f"the kernel reads its place in the launch, by {describe_site(site)} on line {site.own.line}, but "
            "has neither a grid nor a block: add `\\! grid` and `\\! block` to the header, or give them with "
            "the launch. For one thread, give a grid of 1"
        )


def is_constant_block(declared: Mapping[str, Expression], block: Dim3) -> bool:
    """Whether it is the one that the header gives, whatever the arguments."""
    try:
        return "block" in declared and not declared["block"].scalars and block == _declared("block", declared, {})
    except ArgumentError:
        return False


def to_dim3(what: str, given: Any) -> Dim3:
    if type(given) is int and 0 <= given <= _PLAINLY_SMALL:
        return given, 1, 1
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


def _declared(
    what: str, declared: Mapping[str, Expression], scalars: Mapping[str, int | float], block: Dim3 | None = None
) -> Dim3:
    if (extent := declared.get(what)) is None:
        return 1, 1, 1
    try:
        return extent.as_dim3(scalars, block)
    except EvaluationError as error:
        raise ArgumentError(f"with these arguments, the header's {quoted(f'{what} {extent.text}')} {error}") from None


def check_limits(grid: Dim3, block: Dim3, shared_bytes: int, limits: LaunchLimits) -> None:
    for what, extents, least, most in (("grid", grid, 0, limits.grid), ("block", block, 1, limits.block)):
        for axis, extent, limit in zip("xyz", extents, most, strict=True):
            if not least <= extent <= limit:
                raise ArgumentError(f"the {what} is {spelt(extents)}, but its {axis} must be from {least} to {limit:,}")
    if (threads := math.prod(block)) > limits.threads:
        raise ArgumentError(
            f"the block is {spelt(block)}, which is {threads:,} threads: the most is {limits.threads:,}"
        )
    if shared_bytes > limits.shared_bytes:
        raise ArgumentError(
            f"the kernel needs {shared_bytes:,} bytes of shared memory, "
            f"and the device has {limits.shared_bytes:,} for a block"
        )
