"""The two jobs of `warpforth trace`. Each raises the `KernelFault` that ends it, after printing what came before."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import TypeVar

import click

from warpforth import cancellation
from warpforth.cli.reports import trace as report
from warpforth.debugger.deadlines import Deadline, cancelled_by
from warpforth.debugger.lines import Line, finished_lines, line_of
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.writers import stores_to
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError, KernelFault
from warpforth.garbage_collection import paused_collector
from warpforth.text import count, listed, one_of, printable, quoted

_Item = TypeVar("_Item")


def show_lines(kernel: TracedKernel, thread: int, line: str | None, *, timeout: float | None, as_json: bool) -> None:
    """Prints a thread's state after each line that it finishes, or after the one that `line` names."""
    own = kernel.workload.analysis.source
    with kernel.trace(thread) as trace:
        depths: dict[Line, int] = {}
        for point in kernel.points:
            if not point.is_end:
                depths[line_of(point)] = max(point.depth, depths.get(line_of(point), 0))
        only = None if line is None else _find_line(line, own, kernel.sources, depths)
        shown_depths = {each: depth for each, depth in depths.items() if only in (None, each)}
        line_format = report.LineFormat(own.name, kernel.sources, shown_depths)
        if not as_json:
            click.echo(f"{printable(kernel.workload.kernel.name)}: {report.describe_thread(kernel, thread)}")
        with _time_limit(timeout), paused_collector():  # the lines make no cycles
            lines = finished_lines(kernel.points, trace, only)
            shown = _show(lines, report.line_json if as_json else None, line_format.text)
            ending = trace.ending()
    if ending.fault:
        if ending.faulting_thread != thread:
            _note(f"thread {thread} did not finish, because thread {ending.faulting_thread} faulted")
        raise ending.fault
    if only and not shown:
        _note(f"thread {thread} never runs line {only.number} of {printable(only.file)}")


def show_stores(kernel: TracedKernel, name: str, thread: int | None, *, timeout: float | None, as_json: bool) -> None:
    """Prints each store to the element that `name` names, by any thread or by one."""
    element = kernel.watchable(name)
    block = None
    if thread is not None:
        kernel.launch.require_thread(thread)
        block = thread // math.prod(kernel.block)
    stores = (store for store in stores_to(kernel, element, block=block) if thread in (None, store.thread))
    with _time_limit(timeout):
        shown = _show(stores, report.store_json if as_json else None, lambda store: report.store_text(kernel, store))
    if not shown:
        who = "no thread stores" if thread is None else f"thread {thread} never stores"
        _note(f"{who} to {quoted(element.name)}")


def _show(items: Iterable[_Item], to_json: Callable[[_Item], object] | None, to_text: Callable[[_Item], str]) -> bool:
    """Prints items as they come, in JSON if `to_json` is given. Returns whether there were any."""
    return report.print_json_list(map(to_json, items)) if to_json else report.print_texts(map(to_text, items))


def _note(text: str) -> None:
    click.echo(f"note: {text}", err=True)


def _find_line(text: str, source: Source, sources: Mapping[str, Source], with_code: Collection[Line]) -> Line:
    """Reads `--line`, which is in `source` unless it names another by the end of its path."""
    if not (match := re.fullmatch(r"(?:(.+):)?([0-9]{1,20})", text.strip())):
        raise ArgumentError(f"--line takes a line's number, such as 12 or library.forth:12, not {quoted(text)}")
    number = int(match[2])
    if match[1]:
        wanted = PurePath(match[1]).parts
        found = [name for name in sources if PurePath(name).parts[-len(wanted) :] == wanted]
        if len(found) != 1:
            names = listed(found or [PurePath(name).name for name in sources], match[1])
            problem = "more than one" if found else "none"
            raise ArgumentError(f"{quoted(match[1])} names {problem} of the kernel's files: there are {names}")
        source = sources[found[0]]
    name, length = printable(source.name), len(source.line_starts) - source.text.endswith(("\n", "\r"))
    if not 1 <= number <= length:
        raise ArgumentError(f"there is no line {number} in {name}, which has {count(length, 'line')}")
    line, first_word = Line(source.name, number), next(iter(source.line(number).split()), "\\")
    if line in with_code or not (first_word.startswith("\\") or first_word == "("):
        return line
    others = [each.number for each in with_code if each.file == source.name]
    nearest = max((n for n in others if n < number), default=0), min((n for n in others if n > number), default=0)
    advice = f": try line {one_of([str(each) for each in nearest if each])}" if others else ""
    raise ArgumentError(f"line {number} of {name} has no code{advice}")


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """Cancels the work inside after a time, and raises a fault as a launch would."""
    try:
        with cancelled_by(Deadline(seconds or math.inf)):
            yield
    except cancellation.CancelledError:
        raise KernelFault("timeout", f"the kernel was still running after {seconds:g} s") from None
