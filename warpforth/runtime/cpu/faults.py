"""Turns a worker's report into a fault that names the cause, the place and the thread."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.backends import shared_memory
from warpforth.backends.cpu.abi import ALIGNMENT, Cause, Report, Trap, Traps
from warpforth.dtypes import unsigned
from warpforth.errors import KernelFault
from warpforth.frontend.diagnostics import Diagnostic, Related
from warpforth.frontend.problems import Severity, count
from warpforth.frontend.source import Source, quoted
from warpforth.ir.nodes import Function, Site
from warpforth.limits import Dim3
from warpforth.runtime.arguments import Argument, HostArray

_MOST_CALLERS = 8


class Launch(NamedTuple):
    function: Function
    source: Source
    values: Sequence[Argument]
    grid: Dim3
    block: Dim3


class Outcome(NamedTuple):
    report: list[int]
    shared: int  # the address of this worker's shared memory


class _Finding(NamedTuple):
    code: str
    message: str
    help: str = ""
    array: str | None = None
    element: int | None = None


def first_fault(outcomes: Sequence[Outcome], traps: Traps, launch: Launch, timeout: float | None) -> KernelFault:
    """A real fault stops the blocks above it, so their reports of being stopped come last."""

    def rank(outcome: Outcome) -> tuple[bool, bool, int]:
        trap = traps.numbered(outcome.report[Report.TRAP])
        return trap.cause is Cause.STOPPED, trap.site is launch.function.site, outcome.report[Report.BLOCK]

    outcome = min(outcomes, key=rank)
    trap = traps.numbered(outcome.report[Report.TRAP])
    block = _coordinates(outcome.report[Report.BLOCK], launch.grid)
    thread = _coordinates(outcome.report[Report.THREAD], launch.block)
    finding = _explain(trap, outcome, launch, timeout)
    diagnostic = Diagnostic(
        *_place(trap.site),
        finding.code,
        Severity.ERROR,
        finding.message,
        launch.source,
        f"in block {block}, thread {thread}",
        tuple(_callers(trap.site))[-_MOST_CALLERS:],
        finding.help,
    )
    return KernelFault(finding.code, finding.message, diagnostic, block, thread, finding.array, finding.element)


def _explain(trap: Trap, outcome: Outcome, launch: Launch, timeout: float | None) -> _Finding:
    word = quoted(trap.site.text)
    if trap.cause is Cause.ACCESS:
        return _explain_access(trap, outcome, launch)
    if trap.cause is Cause.DIVISION:
        what = "-2^63 by -1, and the quotient does not fit" if outcome.report[Report.DETAIL] else "by zero"
        return _Finding(trap.cause.value, f"{word} divides {what}")
    if trap.cause is Cause.BARRIER:
        note = "only a top-level `EXIT` excuses a thread from a barrier"
        return _Finding(trap.cause.value, f"a thread skips this {word} while others of its block wait there", note)
    where = "" if trap.site is launch.function.site else " in this loop"
    return _Finding(trap.cause.value, f"the kernel was still running{where} after {timeout:g} s")


def _explain_access(trap: Trap, outcome: Outcome, launch: Launch) -> _Finding:
    assert trap.dtype
    word, width, offset = quoted(trap.site.text), trap.dtype.size, outcome.report[Report.DETAIL]
    bases = _bases(launch, outcome.shared)
    array = next((each for each in trap.arrays if bases[each] == outcome.report[Report.BASE]), None)
    if array is None:
        space = f" {trap.arrays[0].space}" if trap.arrays else ""
        return _Finding("out-of-bounds", f"{word} uses the address {unsigned(offset):#x}, which is in no{space} array")
    name, element = quoted(array.name), offset // array.dtype.size
    if 0 <= offset < array.size and offset % width:
        message = f"{word} needs an address aligned to {width} bytes, but this one is at byte {offset:,} of {name}"
        return _Finding("misaligned", message, "addresses count bytes: is a `CELLS` missing?", array.name, element)
    message = f"{word} reaches element {element:,} of {name}, which has {count(array.length, 'element')}"
    return _Finding("out-of-bounds", message, "", array.name, element)


def _bases(launch: Launch, shared: int) -> dict[object, int]:
    pairs = zip(launch.function.params, launch.values, strict=True)
    bases: dict[object, int] = {param: value.address for param, value in pairs if isinstance(value, HostArray)}
    offsets = shared_memory.lay_out(launch.function.shared, ALIGNMENT).offsets
    return bases | {array: shared + offset for array, offset in offsets.items()}


def _coordinates(number: int, extents: Dim3) -> Dim3:
    x, y, _ = extents
    return number % x, number // x % y, number // (x * y)


def _place(site: Site) -> tuple[int, int, int, int]:
    return site.line, site.column, site.line, site.column + len(site.text)


def _callers(site: Site) -> Iterator[Related]:
    while site.caller:
        site = site.caller
        yield Related(*_place(site), "called here")
