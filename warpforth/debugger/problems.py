"""Places a run's fault, or a sanitizer's finding, at a step of a thread."""

import dataclasses
import itertools
from typing import NamedTuple

from warpforth.debugger.elements import Element, find_element
from warpforth.debugger.replays import Replay
from warpforth.debugger.steps import Outcome
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import KernelFault
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.ir.types import Array
from warpforth.runtime.describing import describe_all
from warpforth.runtime.devices.cpu import program
from warpforth.runtime.devices.cpu.sanitizer.replay import ordinals_of
from warpforth.runtime.findings import Finding, element_name

_OF_ACCESSES = ("data-race", "uninitialized-read")
_OF_ENDLESS_LOOPS = ("timeout", "nonresident-block")  # which only the sanitizer ends


class Moment(NamedTuple):
    thread: int
    step: int | None  # None if no trace gets there, because another fault ends the run first


class Problem(NamedTuple):
    """What went wrong, and where. Its moments are those of the traces of its own `kernel`."""

    kernel: TracedKernel
    code: str
    message: str
    diagnostic: Diagnostic
    at: Moment
    other: Moment | None = None  # the other access of a race


def first_fault(kernel: TracedKernel) -> Problem | None:
    """Runs the whole launch, and places the fault that ends it, if one does."""
    fault = kernel.finish().fault
    return place_fault(kernel, fault) if fault else None


def sanitizer_findings(workload: Workload, options: LaunchOptions) -> list[Finding]:
    """Runs the sanitizer on copies of the arguments, under as many schedules as it would try."""
    return list(workload.copy().launch(dataclasses.replace(options, sanitize=True)).findings)


def locate(workload: Workload, options: LaunchOptions, finding: Finding) -> Problem:
    """Places one of the `sanitizer_findings`, in a launch that borrows the arrays and has the finding's schedule."""
    options = dataclasses.replace(options, sanitize=True, schedule_seed=finding.schedule_seed)
    kernel = TracedKernel(workload, options, borrows=True)
    if finding.code not in _OF_ACCESSES:
        return place_fault(kernel, finding)
    assert finding.array and finding.index is not None
    shape = kernel.arrays[finding.array].shape
    element = find_element(kernel.arrays, element_name(finding.array, shape, finding.index, finding.field))
    threads = [kernel.thread_at(each.block, each.thread) for each in (finding, finding.other) if each]
    moments = [Moment(thread, None) for thread in threads]
    for position, ordinal in enumerate(_ordinals(kernel, finding, element) or ()):
        with kernel.trace(threads[position]) as trace:
            accesses = trace.accesses(element, loads=True)
            if access := next(itertools.islice(accesses, ordinal, None), None):
                moments[position] = Moment(trace.thread, access.step)
    return Problem(kernel, finding.code, finding.message, finding.diagnostic, *moments)


def _ordinals(kernel: TracedKernel, finding: Finding, element: Element) -> list[int] | None:
    traced = kernel.launch
    specialization, memory = traced.call.specialization, Replay(traced)
    sanitized = specialization.code(traced.generator._replace(is_traced=False))
    launch = memory.launch._replace(program=program.load(sanitized, specialization.source.main))
    arrays = (param for param in sanitized.params if isinstance(param, Array) and not param.is_scratch)
    views, _ = describe_all([memory.args[array.name] for array in arrays])
    return ordinals_of(finding, element.bytes, launch, views)


def place_fault(kernel: TracedKernel, fault: KernelFault | Finding) -> Problem:
    """Places a fault that a run of this kernel has had."""
    assert fault.diagnostic and fault.block and fault.thread
    with kernel.trace(kernel.thread_at(fault.block, fault.thread)) as trace:
        if fault.code in _OF_ENDLESS_LOOPS:
            step = trace.find([each.number for each in kernel.points if each.place == fault.trace[0]], 0)
        else:
            # A thread may finish before its fault shows, as one that skips a barrier does.
            ending = trace.ending()
            step = ending.steps - 1 if ending.steps and ending.outcome is not Outcome.STOPPED else None
    return Problem(kernel, fault.code, fault.message, fault.diagnostic, Moment(trace.thread, step))
