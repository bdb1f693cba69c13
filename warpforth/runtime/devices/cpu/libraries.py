"""Loads the two libraries of generated code that all kernels share: the thread pool and the sanitizer.

Both go through the compile cache, and their emitters are imported only on a miss.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from warpforth.backends.cpu import jit
from warpforth.backends.cpu.abi import sanitizer as sanitizer_abi
from warpforth.backends.cpu.abi.thread_pool import C_FUNCTIONS, COPY_BYTES, PYTHON_FUNCTIONS, RUN_LAUNCHES, WORKER_LOOP
from warpforth.backends.cpu.processor import Processor, host
from warpforth.backends.llvm.host_threads import on_compiler_thread
from warpforth.runtime import cache

# A PYFUNCTYPE keeps the GIL, and raises the exception that the code has left set. A CFUNCTYPE releases it.
_RunLaunches = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_int64] * 3)
_WorkerLoop = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


class ThreadPoolLibrary(NamedTuple):
    """The entry points that `abi.thread_pool` describes."""

    run_launches: Callable[[int, bytes, int, int, int], int]
    worker_loop: Callable[[int, int], None]
    copy_bytes: int  # its address
    library: jit.Library  # which keeps them loaded


@functools.cache
@on_compiler_thread
def thread_pool() -> ThreadPoolLibrary:
    processor = host()

    def compile_library() -> bytes:
        from warpforth.backends.cpu.thread_pool import build

        return jit.compile_object(str(build(processor.triple)), processor, 1)

    system = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    functions = {name: ctypes.pythonapi[name] for name in PYTHON_FUNCTIONS}
    functions |= {name: system[name] for name in C_FUNCTIONS}
    imports = {name: address_of(function) for name, function in functions.items()}
    code = cache.through(f"thread pool {processor}", compile_library)
    library = jit.link(code, imports, [RUN_LAUNCHES, WORKER_LOOP, COPY_BYTES])
    run_launches, worker_loop = _RunLaunches(library[RUN_LAUNCHES]), _WorkerLoop(library[WORKER_LOOP])
    return ThreadPoolLibrary(run_launches, worker_loop, library[COPY_BYTES], library)


@on_compiler_thread
@functools.cache
def sanitizer(processor: Processor) -> jit.Library:
    """The sanitizer's library, which stays loaded for the life of the process."""

    def compile_library() -> bytes:
        from warpforth.backends.cpu.sanitizer.library import build

        return jit.compile_object(str(build()), processor, 2)

    return jit.link(cache.through(f"sanitizer {processor}", compile_library), {}, sanitizer_abi.ENTRIES)


def address_of(function: Any) -> int:
    """The address of a ctypes function."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0
