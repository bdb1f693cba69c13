"""Recorded launches and copies as one call to the thread pool."""

import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.errors import KernelFault
from warpforth.runtime.devices.cpu import libraries, scratch, thread_pool
from warpforth.runtime.devices.cpu.launcher import NativeLauncher
from warpforth.runtime.devices.scratch import ScratchLayout


class BatchedLaunch(NamedTuple):
    launcher: NativeLauncher  # whose `can_be_batched` is true
    arguments: bytes
    scratch: ScratchLayout | None = None


class BatchedCopy(NamedTuple):
    """The arguments of the pool's `copy_bytes`. A source of 0 stands for zeros."""

    target: int
    source: int
    size: int


class _Packed(NamedTuple):
    """A batch as the pool takes it, with its scratch memory at one address."""

    scratch_address: int
    launches: bytes
    by_offset: dict[int, BatchedLaunch | BatchedCopy]


class CpuBatch:
    """Launches and copies that run in order with no Python between them. The launches share one block of scratch."""

    def __init__(self, steps: Sequence[BatchedLaunch | BatchedCopy]) -> None:
        launches = [step for step in steps if isinstance(step, BatchedLaunch)]
        self._steps = steps
        self._pool_size = max((each.launcher.pool_size for each in launches), default=1)
        self._worker_bytes = max((each.launcher.scratch_size for each in launches), default=0)
        largest = max((each.scratch for each in launches if each.scratch), key=lambda each: each.size, default=None)
        self._scratch = largest and largest._replace(zeroed_size=0)  # each launch has a step that zeroes its own part
        self._latest = self._pack(0)

    def run(self, timeout: float | None, times: int = 1) -> None:
        """Runs them all, as many `times`, within one timeout. Raises the `KernelFault` of the first that faults."""
        packed, block = self._latest, self._scratch and scratch.take(self._scratch)
        if block and block.address != packed.scratch_address:
            packed = self._latest = self._pack(block.address)
        _, failure = thread_pool.run(packed.launches, self._pool_size, self._worker_bytes, timeout, None, times)
        if failure:
            step = packed.by_offset[failure.launch_offset]
            if isinstance(step, BatchedCopy):
                raise KernelFault("timeout", f"the replay still had launches to run after {timeout:g} s")
            raise step.launcher.fault(failure.faults, step.arguments, timeout)
        if block:
            scratch.give_back(block)

    def _pack(self, scratch_address: int) -> _Packed:
        steps: list[BatchedLaunch | BatchedCopy] = []
        for step in self._steps:
            if isinstance(step, BatchedLaunch) and step.scratch:
                if step.scratch.zeroed_size:
                    steps.append(BatchedCopy(scratch_address, 0, step.scratch.zeroed_size))
                step = step._replace(arguments=step.scratch.placed(step.arguments, scratch_address))
            steps.append(step)
        parts = list(map(_as_launch, steps))
        offsets = itertools.accumulate(map(len, parts), initial=0)
        return _Packed(scratch_address, b"".join(parts), dict(zip(offsets, steps, strict=False)))


def _as_launch(step: BatchedLaunch | BatchedCopy) -> bytes:
    if isinstance(step, BatchedLaunch):
        return step.launcher.header + step.arguments
    header, arguments = LaunchHeader.new(), struct.pack("=3Q", *step)
    header.size = LaunchHeader.SIZE + len(arguments)
    header.entry = libraries.thread_pool().copy_bytes
    header.workers = header.shares = header.caller_is_worker = 1
    header.grid = 1, 1, 1
    return bytes(header) + arguments
