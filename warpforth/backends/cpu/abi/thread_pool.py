"""The thread pool's tables and entry points.

A worker is any thread that runs blocks. Worker 0 is the thread that launches, and the others are the pool's own.
"""

import sys

from warpforth.backends.cpu.abi.kernel import Control, Report
from warpforth.backends.cpu.abi.table import CACHE_LINE, Integer, Pointer

# i64 (pool, launches, their size in bytes, timeout in nanoseconds, how many times to run them all). It is called with
# the GIL, and returns the offset of the launch in which a worker reported a trap, or -1. An exception from a signal
# handler is left set.
RUN_LAUNCHES = "run_launches"
WORKER_LOOP = "worker_loop"  # void (pool, worker), which never returns
# An entry like a kernel's, so that a batch can hold copies. Its arguments are a target, a source or 0 for zeros, and
# a size in bytes. It reports a trap only if it was interrupted.
COPY_BYTES = "copy_bytes"
NO_TIMEOUT = 2**62

# What the pool's code calls. Locks and signals are the interpreter's own, so they are the same on every system.
PYTHON_FUNCTIONS = (
    "PyErr_CheckSignals",
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyThread_acquire_lock",
    "PyThread_acquire_lock_timed",
    "PyThread_release_lock",
)
CLOCK_FUNCTION = "_timespec64_get" if sys.platform == "win32" else "clock_gettime"
C_FUNCTIONS = (CLOCK_FUNCTION, "memmove", "memset")

POOL_STACK_BYTES = 32 * 2**20  # for each of the pool's own threads
# A kernel may not take it all, since the functions that it calls, Python's among them, need some.
MAX_STACK_BYTES = POOL_STACK_BYTES - 2**20
# A kernel that needs more runs only on the pool's threads, since a caller's may have as little as 256 KiB.
MAX_CALLER_STACK_BYTES = 96 * 1024


class Pool(Control):
    """The state of the launching thread. An array of `Worker` follows it."""

    deadline = Integer()  # times are in nanoseconds
    next_signal_check = Integer()
    is_interrupted = Integer()  # by the timeout or by a signal
    python_thread_state = Pointer()
    caller_float_mode = Integer()


class Worker(Report):
    """One thread's state. Both locks start held, so that taking one means sleeping until it is released."""

    state = Integer(alignment=CACHE_LINE)
    launch = Pointer()  # the one that it has been offered
    scratch = Pointer()
    wake_lock = Pointer()  # the worker sleeps on it until there is a launch
    done_lock = Pointer()  # the caller sleeps on it until the worker has finished
