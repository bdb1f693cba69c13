"""PoCL, in a process for each of its work-group methods, because it reads that setting only once."""

import functools
import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from benchmarks.harness import Unavailable, seconds_of
from benchmarks.workloads import Problem, Workload

METHODS = ("loopvec", "loops", "cbs")


class Pocl:
    def __init__(self, method: str, process: ProcessPoolExecutor) -> None:
        self.method, self._process = method, process
        self.version = self._call(_start, method)

    def load(self, workload: Workload, problem: Problem) -> dict[str, Callable[[], float]]:
        """Checks each kernel in the workload's file. Gives what runs it, and returns its time by PoCL's own clock."""
        names = self._call(_load, workload.opencl.read_text(encoding="utf-8"), problem, f"PoCL's {workload.name}")
        label = "{method}" if len(names) == 1 else "{method}, {name}"
        return {label.format(method=self.method, name=n): functools.partial(self._call, _run, n) for n in names}

    def time_empty_launch(self, repeats: int) -> float:
        return float(self._call(_time_empty_launch, repeats))

    def _call(self, function: Callable[..., Any], *args: object) -> Any:
        return self._process.submit(function, *args).result()


@contextmanager
def every_method() -> Iterator[list[Pocl]]:
    with ExitStack() as stack:
        processes = (stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))) for _ in METHODS)
        yield list(map(Pocl, METHODS, processes))


# The rest runs in those processes.

_launches: dict[str, Callable[[], Any]] = {}


@functools.cache
def _context() -> Any:
    try:
        import pyopencl as cl
    except ImportError:
        raise Unavailable("it needs pyopencl: run `pip install '.[bench]'`") from None
    try:
        platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
        return cl.Context(platform.get_devices(cl.device_type.CPU))
    except (cl.Error, StopIteration):
        raise Unavailable("PoCL was not found: docs/performance.md says how to install it") from None


def _start(method: str) -> str:
    os.environ.update(POCL_WORK_GROUP_METHOD=method, POCL_KERNEL_CACHE="0", PYOPENCL_NO_CACHE="1")
    return " ".join(_context().devices[0].platform.version.split()[2:4])


def _load(source: str, problem: Problem, side: str) -> list[str]:
    import pyopencl as cl

    queue = cl.CommandQueue(_context(), properties=cl.command_queue_properties.PROFILING_ENABLE)
    threads = tuple(blocks * each for blocks, each in zip(problem.grid, problem.block, strict=True))
    _launches.clear()
    for kernel in cl.Program(_context(), source).build().all_kernels():
        arguments = {
            name: cl.Buffer(_context(), cl.mem_flags.COPY_HOST_PTR, hostbuf=value) if value.ndim else value
            for name, value in problem.arguments.items()
        }
        launch = functools.partial(kernel, queue, threads, problem.block, *arguments.values())
        _launches[kernel.function_name] = launch
        launch()
        output = np.empty_like(problem.arguments[problem.output])
        cl.enqueue_copy(queue, output, arguments[problem.output])
        problem.verify(side, output)
    return list(_launches)


def _run(name: str) -> float:
    event = _launches[name]()
    event.wait()
    return float(event.profile.end - event.profile.start) / 1e9


@functools.cache
def _empty_launch() -> Callable[[], object]:
    import pyopencl as cl

    queue = cl.CommandQueue(_context())
    (kernel,) = cl.Program(_context(), "kernel void empty() {}").build().all_kernels()
    return lambda: cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,)).wait()


def _time_empty_launch(repeats: int) -> float:
    return seconds_of(_empty_launch(), repeats)
