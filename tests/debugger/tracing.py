"""Helpers for the tests of traces."""

from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.frontend.program.checker import analyse
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.runtime.kernel import kernel_of


def workload_of(header, code, args=None, *, name="test.forth", defines=None):
    """`header` has its directives on one line, between bars. Without `args`, the kernel has its sample data."""
    directives = "".join(f"\\! {each.strip()}\n" for each in f"kernel test | {header}".split("|") if each.strip())
    analysis = analyse(directives + code, name, defines)
    return Workload(analysis=analysis, kernel=kernel_of(analysis), args=args) if args else Workload.prepare(analysis)


def traced(header, code, args=None, **options):
    return TracedKernel(workload_of(header, code, args), LaunchOptions(**options))


def points_at(kernel, word):
    return {point.number for point in kernel.points if point.place.word == word and not point.is_end}


def steps_at(kernel, thread, word):
    """Each step that a thread takes at a word."""
    with kernel.trace(thread) as trace:
        found, number = [], -1
        while (number := trace.find(points_at(kernel, word), number + 1)) is not None:
            found.append(trace.step(number))
        return found


def texts(values):
    return [value.text for value in values]


def stacks_at(kernel, thread, word):
    return [" ".join(texts(step.stack)) for step in steps_at(kernel, thread, word)]
