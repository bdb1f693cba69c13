"""Prepared launches as one call to the thread pool, at new addresses each time."""

from collections.abc import Sequence

from warpforth.runtime.devices.base import PreparedLaunch, with_addresses
from warpforth.runtime.devices.cpu import thread_pool
from warpforth.runtime.devices.cpu.launcher import NativeLauncher


class CpuSequence:
    """Each of `natives` is that of a launch, can be batched, and needs no scratch arrays."""

    def __init__(self, launches: Sequence[PreparedLaunch], natives: Sequence[NativeLauncher]) -> None:
        self._packed = b""
        self._addresses: list[tuple[int, int, int]] = []
        self._by_offset: dict[int, tuple[NativeLauncher, slice]] = {}  # with the place of its arguments
        for (_, arguments, addresses), native in zip(launches, natives, strict=True):
            start = len(self._packed) + len(native.header)
            self._by_offset[len(self._packed)] = native, slice(start, start + len(arguments))
            self._addresses += [(start + at, place, offset) for at, place, offset in addresses]
            self._packed += native.header + arguments
        self._pool_size = max(each.pool_size for each in natives)
        self._worker_bytes = max(each.scratch_size for each in natives)

    def run(self, addresses: Sequence[int]) -> None:
        packed = with_addresses(self._packed, self._addresses, addresses)
        _, failure = thread_pool.run(packed, self._pool_size, self._worker_bytes, None)
        if failure:
            native, arguments = self._by_offset[failure.launch_offset]
            raise native.fault(failure.faults, packed[arguments], None)
