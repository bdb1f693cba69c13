"""Tests a kernel against its `expect` lines, under the sanitizer and on a device."""

import io
from contextlib import redirect_stdout
from dataclasses import replace

from warpforth.errors import ArgumentError
from warpforth.harness.results import RunResult
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.runtime.findings import Finding
from warpforth.runtime.kernel import launch_size
from warpforth.text import quoted


def verify(workload: Workload, options: LaunchOptions) -> RunResult:
    """Runs a workload under the sanitizer and, if that finds nothing, with `options`. Returns the last result.

    The sanitizer goes first, so that a fault that it can find never leaves a GPU unusable. What the kernel
    prints is shown once, from the last run. The sanitizer also tries the kernel without its optional params.
    """
    in_the_other_case = _findings_without_optional_params(workload, options)
    result = _run_sanitized_first(workload, options)
    if not in_the_other_case or not result.is_ok:
        return result
    problems = [each.diagnostic for each in in_the_other_case]
    return replace(result, launch=replace(result.launch, findings=in_the_other_case), problems=problems)


def _run_sanitized_first(workload: Workload, options: LaunchOptions) -> RunResult:
    if not options.sanitize:
        with redirect_stdout(io.StringIO()) as kernel_output:
            result = _run(workload.copy(), replace(options, sanitize=True))
        if not result.is_ok:
            print(kernel_output.getvalue(), end="", flush=True)
            return result
        del result  # frees its copies of the arrays
    return _run(workload, options)


def _findings_without_optional_params(workload: Workload, options: LaunchOptions) -> list[Finding]:
    """Runs a workload under the sanitizer with every optional param left out, and returns what that finds.

    The `expect` lines are for the sample data's own case, so they are not compared.
    """
    absent = dict.fromkeys(param.name for param in workload.kernel.params if param.is_optional)
    if not absent:
        return []
    try:
        launch_size(workload.kernel, workload.args | absent)
    except ArgumentError:  # the header does not allow this case
        return []
    with redirect_stdout(io.StringIO()):
        launch = workload.kernel.launch(workload.copy().args | absent, **vars(replace(options, sanitize=True)))
    case = f"without {', '.join(map(quoted, absent))}"
    return [_reworded(each, f"{case}: {each.message}") for each in launch.findings]


def _reworded(finding: Finding, message: str) -> Finding:
    return replace(finding, message=message, diagnostic=replace(finding.diagnostic, message=message))


def _run(workload: Workload, options: LaunchOptions) -> RunResult:
    result = workload.run(options)
    result.require_threads()
    return result
