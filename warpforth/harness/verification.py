"""Tests a kernel against its `expect` lines, under the sanitizer and on a device."""

import io
from contextlib import redirect_stdout
from dataclasses import replace

from warpforth.harness.results import RunResult
from warpforth.harness.workload import LaunchOptions, Workload


def verify(workload: Workload, options: LaunchOptions) -> RunResult:
    """Runs a workload under the sanitizer and, if that finds nothing, with `options`. Returns the last result.

    The sanitizer goes first, so that a fault that it can find never leaves a GPU unusable. What the kernel
    prints is shown once, from the last run.
    """
    if not options.sanitize:
        with redirect_stdout(io.StringIO()) as kernel_output:
            result = _run(workload.copy(), replace(options, sanitize=True))
        if not result.is_ok:
            print(kernel_output.getvalue(), end="", flush=True)
            return result
        del result  # frees its copies of the arrays
    return _run(workload, options)


def _run(workload: Workload, options: LaunchOptions) -> RunResult:
    result = workload.run(options)
    result.require_threads()
    return result
