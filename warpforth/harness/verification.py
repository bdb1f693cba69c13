"""Tests a kernel against its `expect` lines, under the sanitizer and on a device."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness.workload import LaunchOptions, Workload, require_threads
from warpforth.runtime.kernel import Kernel


def verify(analysis: Analysis, kernel: Kernel, device: str | None, timeout: float | None) -> Sequence[Diagnostic]:
    """Returns the problems of a run under the sanitizer or, if that has none, of a run on `device`, if one is named.

    The sanitizer goes first, so that a fault that it can find never leaves a GPU unusable. What the kernel
    prints is shown once, from the last run.
    """
    sanitized = LaunchOptions(sanitize=True, timeout=timeout)
    if device is None:
        return _problems(analysis, kernel, sanitized)
    with redirect_stdout(io.StringIO()) as kernel_output:
        problems = _problems(analysis, kernel, sanitized)
    if problems:
        print(kernel_output.getvalue(), end="", flush=True)
        return problems
    return _problems(analysis, kernel, LaunchOptions(device=device, timeout=timeout))


def _problems(analysis: Analysis, kernel: Kernel, options: LaunchOptions) -> Sequence[Diagnostic]:
    outcome = Workload.from_samples(analysis, kernel).run(options)
    require_threads(outcome.launch)
    return outcome.problems
