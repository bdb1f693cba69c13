"""Runs a sanitized launch under several schedules, if its kernel can tell them apart."""

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from warpforth.ir.types import Array
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.sanitizer.counts import counts_of
from warpforth.runtime.devices.cpu.sanitizer.session import Session
from warpforth.runtime.findings import Counts, Finding
from warpforth.runtime.views.ndarrays import elements_at
from warpforth.runtime.views.view import ArrayView

_EXTRA_SEEDS = (1, 2, 3)
# Threads that contend for a lock take far longer interleaved than in order, so an extra try has only so much time.
_TIMES_THE_FIRST_RUN = 20
_FEWEST_SECONDS = 1.0


def run(
    launch: Launch, views: Sequence[ArrayView], timeout: float | None, seed: int | None
) -> tuple[float, list[Finding], Counts]:
    """Returns the findings of the first schedule that has any. All else that is left is that of the first run."""
    first = Session(launch._replace(seed=seed or 0), views)
    if 0 in launch.grid:
        return 0.0, [], counts_of(first.tables, launch)
    tries_more = seed is None and launch.program.code.is_seeded
    memory = [*_written_arrays(launch), *first.tables.write_maps] if tries_more else []
    inputs = _Snapshot(memory)
    seconds, findings = first.run(timeout)
    counts = counts_of(first.tables, launch)
    del first  # with its shadow memory
    if tries_more and not findings:
        results, limit = _Snapshot(memory), max(seconds * _TIMES_THE_FIRST_RUN, _FEWEST_SECONDS)
        try:
            for extra in _EXTRA_SEEDS:
                inputs.restore()
                session = Session(launch._replace(seed=extra), views, is_extra=True)
                if findings := session.run(min(limit, timeout or limit))[1]:
                    break
        finally:
            results.restore()
    return seconds, findings, counts


class _Snapshot:
    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._copies = [(array, array.copy()) for array in arrays]

    def restore(self) -> None:
        for array, copy in self._copies:
            array[...] = copy


def _written_arrays(launch: Launch) -> Iterator[NDArray[Any]]:
    """The bits of each param and scratch array that the kernel may write, without a strided one's gaps."""
    for array in launch.program.code.params:
        if isinstance(array, Array) and array in launch.program.code.written and (length := launch.length_of(array)):
            size = array.dtype.size
            shape, strides = (
                (launch.shape_of(array), launch.strides_of(array)) if array.is_strided else ((length,), (1,))
            )
            first = launch.address_of(array) + launch.origin_of(array) * size
            yield elements_at(first, shape, tuple(each * size for each in strides), size)
