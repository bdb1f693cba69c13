"""PoCL's matmuls, in a process of their own, because PoCL reads its work-group method only once."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from benchmarks.harness import MATMULS, PEERS, TILE, Matmul

METHODS = ("loopvec", "cbs")


class Pocl:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.version: str = connection.recv()

    def time(self, name: str) -> float:
        self._connection.send(name)
        return float(self._connection.recv())


@contextmanager
def pocl(method: str, size: int) -> Iterator[Pocl]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, method, size), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Pocl(ours)
    except EOFError:
        raise SystemExit("PoCL did not run: see docs/performance.md for how to install it") from None
    finally:
        process.terminate()


def _serve(connection: Connection, method: str, size: int) -> None:
    os.environ.update(POCL_WORK_GROUP_METHOD=method, POCL_KERNEL_CACHE="0")
    import pyopencl as cl

    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    context = cl.Context(platform.get_devices(cl.device_type.CPU))
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    program = cl.Program(context, (PEERS / "matmul.cl").read_text()).build()
    problem, kernels = Matmul.of_size(size), {name: cl.Kernel(program, name) for name in MATMULS}

    def buffer(array: Any) -> Any:
        return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def run(name: str, product: Any) -> float:
        event = kernels[name](queue, (size, size), (TILE, TILE), a, b, product, np.int32(size))
        event.wait()
        return float(event.profile.end - event.profile.start) / 1e9

    a, b = map(buffer, problem)
    for name in kernels:
        result = problem.poisoned_output()
        run(name, c := buffer(result))
        cl.enqueue_copy(queue, result, c)
        problem.verify(result)
    connection.send(" ".join(platform.version.split()[2:4]))
    while True:
        connection.send(run(connection.recv(), c))
