"""Launches a loaded kernel."""

import math
from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import MOST_SHARES
from warpforth.backends.cpu.abi.thread_pool import MAX_CALLER_STACK_BYTES
from warpforth.errors import KernelFault
from warpforth.limits import Dim3
from warpforth.runtime.devices.cpu import thread_pool, workers
from warpforth.runtime.devices.cpu.callback_launch import CallbackLaunch
from warpforth.runtime.devices.cpu.faults import first_fault
from warpforth.runtime.devices.cpu.launch import Launch, launch_header
from warpforth.runtime.devices.cpu.program import Program
from warpforth.runtime.devices.cpu.thread_pool import WorkerFault

# Over all of a launch's threads. Fewer are done before a second worker could start on them.
_MAX_OPERATIONS_FOR_ONE_WORKER = 200_000


class NativeLauncher:
    """Launches one program on one grid, which is not empty. All that does not depend on the arguments is done once."""

    def __init__(self, program: Program, grid: Dim3, block: Dim3, seed: int = 0) -> None:
        self._program, self._grid, self._block = program, grid, block
        self._seed = seed
        self._workers = _useful_workers(program, grid, block)
        caller_is_worker = program.code.stack_size <= MAX_CALLER_STACK_BYTES
        header = launch_header(program, grid, block, self._workers, seed)
        header.caller_is_worker = caller_is_worker
        header.shares = min(self._workers, MOST_SHARES)
        self.header = bytes(header)
        self.pool_size = self._workers if caller_is_worker else self._workers + 1
        self.scratch_size = program.code.scratch_size * header.most_residents
        self.can_be_batched = not program.code.prints  # printing needs Python around the launch

    def run(self, arguments: bytes, timeout: float | None) -> float:
        """Runs the kernel to its end and returns the seconds that it took, or raises `KernelFault`."""
        if self.can_be_batched:
            seconds, failure = thread_pool.run(self.header + arguments, self.pool_size, self.scratch_size, timeout)
        else:
            seconds, failure = CallbackLaunch(self._launch(arguments)).run(self._workers, timeout)
        if failure:
            raise self.fault(failure.faults, arguments, timeout)
        return seconds

    def _launch(self, arguments: bytes) -> Launch:
        return Launch(self._program, self._grid, self._block, arguments, self._seed)

    def fault(self, faults: Sequence[WorkerFault], arguments: bytes, timeout: float | None) -> KernelFault:
        return first_fault(faults, self._launch(arguments), timeout)


def _useful_workers(program: Program, grid: Dim3, block: Dim3) -> int:
    if program.code.is_seeded:  # so that the seed alone decides the order
        return 1
    blocks, operations = math.prod(grid), program.code.max_operations
    if operations is not None and operations * blocks * math.prod(block) <= _MAX_OPERATIONS_FOR_ONE_WORKER:
        return 1
    return min(workers.count(), blocks)
