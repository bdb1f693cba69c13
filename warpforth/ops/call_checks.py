"""The checks of an op's arguments that depend on addresses or values, and so are made at every call."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth import limits
from warpforth.ops.definition import require_integer
from warpforth.ops.plan import OUT, BadArgumentError, KernelCheck, OpPlan, size_of
from warpforth.runtime.views import layouts
from warpforth.runtime.views.ndarrays import bytes_at, elements_at, numpy_type, strides_of
from warpforth.runtime.views.overlap import StridedView
from warpforth.runtime.views.view import HOST, ArrayView

NO_ERROR = limits.DIMENSION  # the first value of each element of a plan's `ERRORS`, which is past any position
_FEW_VALUES = 64  # which a loop checks in less time than NumPy takes to start


class Overlap(NamedTuple):
    """An input that `out` must not overlap."""

    name: str
    place: int  # among the call's views
    offsets: range  # of its address from that of `out`, at which the spans of the two would meet
    may_be_out: bool  # whether an offset of 0 is allowed
    layouts: tuple[StridedView, StridedView]  # its own, and that of `out`


def possible_overlaps(plan: OpPlan, names: Sequence[str], views: Sequence[ArrayView]) -> list[Overlap]:
    """All that `check_out` can know before it sees addresses. The last of `views` is that of `out`."""
    *inputs, out = views
    written = _layout(out)
    found = []
    for place, (name, view) in enumerate(zip(names, inputs, strict=False)):
        if view.length and out.length:
            read = _layout(view)
            one, other = (layouts.reach(each.shape, each.strides, each.dtype.itemsize) for each in (read, written))
            is_alike = layouts.merged(read.shape, read.strides) == layouts.merged(written.shape, written.strides)
            may_be_out = name in plan.may_alias and is_alike and view.dtype == out.dtype
            offsets = range(other.start - one.stop + 1, other.stop - one.start)
            found.append(Overlap(name, place, offsets, may_be_out, (read, written)))
    return found


def _layout(view: ArrayView) -> StridedView:
    return StridedView.in_bytes(0, view.shape, strides_of(view), size_of(view.dtype))


@functools.lru_cache(256)
def _share_memory(read: StridedView, written: StridedView, offset: int) -> bool:
    """Arrays whose spans meet may still interleave, as two slices of the same rows do."""
    origin = 2**60  # so that negative offsets and strides stay at positive addresses
    return read._replace(start=origin + offset).overlaps(written._replace(start=origin))


def check_out(views: Sequence[ArrayView], overlaps: Sequence[Overlap]) -> None:
    """Refuses an `out`, the last of `views`, that is read-only or that overlaps an input."""
    out = views[-1]
    if out.why_unwritable:
        raise BadArgumentError(OUT, f"cannot be written: {out.why_unwritable}")
    for name, place, offsets, may_be_out, pair in overlaps:
        offset = views[place].address - out.address
        if offset in offsets and (offset or not may_be_out) and _share_memory(*pair, offset):
            raise BadArgumentError(OUT, f"overlaps `{name}`, which is still needed as the result is written")


def check_values(plan: OpPlan, views: Mapping[str, ArrayView], scalars: Mapping[str, object]) -> None:
    """Checks the integers that the host can read. The kernels assert the same, but that ends a GPU's context."""
    for name, end, reason, ignored in plan.bounds:
        if name in scalars:
            require_integer(name, scalars[name], 0, end - 1)
        elif views[name].device == HOST:
            numbers = np.atleast_1d(_values(views[name]))
            if not _are_all_below(numbers, end):
                for position in np.argwhere(((numbers < 0) | (numbers >= end)) & (numbers != ignored))[:1]:
                    place = f"{position[0]:,}" if len(position) == 1 else position.tolist()
                    raise BadArgumentError(name, f"has {numbers[*position]:,} at position {place}, but {reason}")
    for check, names in plan.host_checks:
        if all(name in scalars or views[name].device == HOST for name in names):
            check(*(scalars[name] if name in scalars else _values(views[name]) for name in names))


def _are_all_below(numbers: NDArray[Any], end: int) -> bool:
    """Whether all are from 0 up to `end`, in one pass: read without its sign, a negative number is too large."""
    unsigned, first_negative = _unsigned(numbers.dtype)
    return not numbers.size or int(np.maximum.reduce(numbers.view(unsigned), None)) < min(end, first_negative)


@functools.cache
def _unsigned(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], int]:
    return np.dtype(f"u{dtype.itemsize}"), np.iinfo(dtype).max + 1


def repeated_check(
    plan: OpPlan, names: Sequence[str], views: Sequence[ArrayView], scalars: Mapping[str, object]
) -> Callable[[Sequence[int]], bool]:
    """Whether `check_values` would pass for arrays like these, which are on the host, at other addresses."""
    # These have no owners, so that they keep no array alive.
    bare = [ArrayView(0, each.shape, each.strides, each.dtype, device=HOST, owner=None) for each in views]

    def by_numpy(addresses: Sequence[int]) -> bool:
        moved = {name: view.replace(address=at) for name, view, at in zip(names, bare, addresses, strict=False)}
        try:
            check_values(plan, moved, scalars)
        except BadArgumentError:
            return False
        return True

    bounded = [(names.index(each.name), each) for each in plan.bounds if each.name not in scalars]
    if plan.host_checks or any(bare[place].strides for place, _ in bounded):
        return by_numpy
    readers = []
    for place, bound in bounded:
        dtype, length = numpy_type(bare[place].dtype), bare[place].length
        readers.append((place, np.ctypeslib.as_ctypes_type(dtype) * length, dtype, bound))

    def directly(addresses: Sequence[int]) -> bool:
        for place, reader, dtype, (_, end, _, ignored) in readers:
            numbers = reader.from_address(addresses[place])
            if len(numbers) <= _FEW_VALUES:
                for number in numbers[:]:
                    if not 0 <= number < end and number != ignored:
                        return False
            elif not _are_all_below(np.frombuffer(numbers, dtype), end):
                return by_numpy(addresses)
        return True

    return directly


def _values(view: ArrayView) -> NDArray[Any]:
    dtype = numpy_type(view.dtype)
    if not view.length:
        return np.empty(view.shape, dtype)
    if view.strides is None:
        return bytes_at(view.address, view.length * dtype.itemsize).view(dtype).reshape(view.shape)
    return elements_at(view.address, view.shape, view.strides, dtype.itemsize).view(dtype)


def raise_reported(checks: Sequence[KernelCheck], positions: Sequence[int]) -> None:
    """Raises for the first check of which a kernel has reported a wrong position."""
    for (name, rule), position in zip(checks, positions, strict=True):
        if position != NO_ERROR:
            raise BadArgumentError(name, f"is wrong at position {position:,}: {rule}")
