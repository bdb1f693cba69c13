"""The threads that run blocks: the caller's own, and pool threads that wait in generated code between launches."""

import ctypes
import os
import threading
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.table import CACHE_LINE, align
from warpforth.backends.cpu.abi.thread_pool import NO_TIMEOUT, POOL_STACK_BYTES, Pool, Worker
from warpforth.backends.llvm import host_threads
from warpforth.errors import ArgumentError, WarpForthError
from warpforth.runtime.devices.cpu import host_memory, libraries
from warpforth.runtime.devices.cpu.workers import MAX_WORKERS
from warpforth.runtime.python_api import c_function

_MAX_IDLE_SCRATCH = 16 << 20  # bytes for each worker. More is freed after the launch.


class WorkerFault(NamedTuple):
    """What one worker reported when it stopped."""

    report: Report
    scratch: int  # the address of its scratch memory, in which its block's own arrays lay


class Failure(NamedTuple):
    launch_offset: int  # in bytes, among the launches that were given
    faults: list[WorkerFault]


class ThreadPool:
    """Threads and their scratch memory, for one caller at a time.

    Its tables are never freed, because its threads outlast the interpreter.
    """

    def __init__(self) -> None:
        self.library = libraries.thread_pool()
        calloc = c_function("PyMem_RawCalloc", ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
        self.address = align(calloc(Pool.SIZE + (MAX_WORKERS + 1) * Worker.SIZE + CACHE_LINE, 1), CACHE_LINE)
        self.workers = [Worker(self.address + Pool.SIZE)]  # the caller is the first
        self.scratch: list[object] = []  # a buffer for each of the first workers
        self.scratch_size = 0

    def reserve(self, workers: int, scratch_size: int) -> None:
        """Starts threads and allocates memory, until `workers` workers have `scratch_size` bytes each."""
        while len(self.workers) < workers:
            self._start_thread()
        workers, scratch_size = max(workers, len(self.scratch)), max(scratch_size, self.scratch_size)
        self.free_scratch()
        try:
            buffers = [host_memory.allocate(scratch_size, is_sparse=True) for _ in range(workers)]
        except WarpForthError:
            message = f"there is not enough memory for {workers} workers' {scratch_size:,} bytes each"
            raise ArgumentError(message) from None
        for worker, (_, address) in zip(self.workers, buffers, strict=False):
            worker.scratch = address
        self.scratch, self.scratch_size = [*buffers], scratch_size

    def free_scratch(self) -> None:
        self.scratch, self.scratch_size = [], 0

    def stop(self) -> None:
        """Tells every block of the running launch to stop."""
        Pool(self.address).stop_from = 0

    def take_faults(self) -> list[WorkerFault]:
        """Returns the reports of the workers that trapped, and clears them for the next launch."""
        trapped = [worker for worker in self.workers if worker.trap]
        faults = [WorkerFault(Report(worker.address).copy(), worker.scratch) for worker in trapped]
        for worker in trapped:
            worker.trap = 0
        return faults

    def _start_thread(self) -> None:
        worker = Worker(self.workers[-1].address + Worker.SIZE)
        worker.wake_lock, worker.done_lock = _held_lock(), _held_lock()
        args = self.address, worker.address
        thread = threading.Thread(target=self.library.worker_loop, args=args, name="warpforth-worker", daemon=True)
        host_threads.start(thread, POOL_STACK_BYTES)
        self.workers.append(worker)


_idle_pools: list[ThreadPool] = []


def run(
    launches: bytes,
    workers: int,
    scratch_size: int,
    timeout: float | None,
    prepare: Callable[[ThreadPool], None] | None = None,
    times: int = 1,
    release: Callable[[], None] | None = None,
) -> tuple[float, Failure | None]:
    """Runs launches in order, as many `times` or until one traps, and returns their seconds and the failure, if any.

    `workers` counts the caller, even if that runs no block. `prepare` is given the pool just before the first launch,
    and `release` is called before another caller can have it. A caller that finds no pool idle gets a new one, so no
    launch ever queues behind another thread's.
    """
    # Every launch passes through here, so the usual case calls no Python function.
    try:
        pool = _idle_pools.pop()
    except IndexError:
        pool = ThreadPool()
    try:
        if workers > len(pool.scratch) or scratch_size > pool.scratch_size:
            pool.reserve(workers, scratch_size)
        if prepare:
            prepare(pool)
        nanoseconds = NO_TIMEOUT if timeout is None else int(min(float(timeout) * 1e9, NO_TIMEOUT))
        start = perf_counter()
        offset = pool.library.run_launches(pool.address, launches, len(launches), nanoseconds, times)
        return perf_counter() - start, None if offset < 0 else Failure(offset, pool.take_faults())
    except BaseException:
        pool.take_faults()  # Ctrl-C leaves each worker's report of being stopped
        raise
    finally:
        if release:
            release()
        if pool.scratch_size > _MAX_IDLE_SCRATCH:
            pool.free_scratch()
        _idle_pools.append(pool)


def _held_lock() -> int:
    lock: int = c_function("PyThread_allocate_lock", ctypes.c_void_p)()
    c_function("PyThread_acquire_lock", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)(lock, 1)
    return lock


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)  # a child has none of the threads
