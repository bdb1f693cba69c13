"""The checks of an op's arguments that depend on addresses or values, and so are made at every call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.ops.definition import require_integer
from warpforth.ops.plan import OUT, BadArgumentError, Bound, KernelCheck, OpPlan
from warpforth.runtime.views.ndarrays import byte_size, bytes_at, numpy_type
from warpforth.runtime.views.view import HOST, ArrayView

NO_ERROR = limits.DIMENSION  # the first value of each element of a plan's `ERRORS`, which is past any position


class Overlap(NamedTuple):
    """An input that `out` must not overlap."""

    name: str
    place: int  # among the call's views
    offsets: range  # of its address from that of `out`, at which the two would overlap
    may_be_out: bool  # whether an offset of 0 is allowed


def possible_overlaps(plan: OpPlan, names: Sequence[str], views: Sequence[ArrayView]) -> list[Overlap]:
    """All that `check_out` can know before it sees addresses. The last of `views` is that of `out`."""
    *inputs, out = views
    return [
        Overlap(
            name=name,
            place=place,
            offsets=range(1 - byte_size(view), byte_size(out)),
            may_be_out=name in plan.may_alias and (view.length, view.dtype) == (out.length, out.dtype),
        )
        for place, (name, view) in enumerate(zip(names, inputs, strict=False))
        if view.length and out.length
    ]


def check_out(views: Sequence[ArrayView], overlaps: Sequence[Overlap]) -> None:
    """Refuses an `out`, the last of `views`, that is read-only or that overlaps an input."""
    out = views[-1]
    if out.why_unwritable:
        raise BadArgumentError(OUT, f"cannot be written: {out.why_unwritable}")
    for name, place, offsets, may_be_out in overlaps:
        offset = views[place].address - out.address
        if offset in offsets and (offset or not may_be_out):
            raise BadArgumentError(OUT, f"overlaps `{name}`, which is still needed as the result is written")


def check_bounds(bounds: Sequence[Bound], views: Mapping[str, ArrayView], scalars: Mapping[str, object]) -> None:
    """Checks the integers that the host can read. The kernels assert the same, but that ends a GPU's context."""
    for name, end, reason in bounds:
        if name in scalars:
            require_integer(name, scalars[name], 0, end - 1)
        elif (view := views[name]).device == HOST and view.length:
            numbers = bytes_at(view.address, byte_size(view)).view(numpy_type(view.dtype))
            for position in ((numbers < 0) | (numbers >= end)).nonzero()[0][:1]:
                raise BadArgumentError(name, f"has {numbers[position]:,} at position {position:,}, but {reason}")


def raise_reported(checks: Sequence[KernelCheck], positions: Sequence[int]) -> None:
    """Raises for the first check of which a kernel has reported a wrong position."""
    for (name, rule), position in zip(checks, positions, strict=True):
        if position != NO_ERROR:
            raise BadArgumentError(name, f"is wrong at position {position:,}: {rule}")
