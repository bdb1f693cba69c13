"""Turns a worker's report into a fault that names the cause, the place and the thread."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.cpu.abi import Cause, Report, Trap, Traps
from warpforth.backends.cpu.pointers import Reach
from warpforth.diagnostics.sites import describe_site, diagnostic_at
from warpforth.dtypes import unsigned
from warpforth.errors import KernelFault
from warpforth.frontend.program.analysis import Analysis
from warpforth.ir import opcodes
from warpforth.ir.attributes import Axis
from warpforth.ir.nodes import Function, Op, walk
from warpforth.ir.types import Array, Dimension
from warpforth.limits import Dim3
from warpforth.runtime.launch.arguments import Argument, HostArray
from warpforth.text import count, quoted


class Launch(NamedTuple):
    function: Function
    analysis: Analysis
    values: Sequence[Argument]
    grid: Dim3
    block: Dim3

    def shape_of(self, array: Array) -> tuple[int, ...]:
        values = dict(zip(self.function.params, self.values, strict=True))

        def extent(dimension: Dimension) -> int:
            if isinstance(dimension, int):
                return dimension
            value = values[dimension or array]
            return (
                value.size // array.dtype.size if isinstance(value, HostArray) else int.from_bytes(value, sys.byteorder)
            )

        return tuple(map(extent, array.shape))


class Outcome(NamedTuple):
    report: list[int]
    own_arrays: dict[Array, int]  # where this worker has each shared and private array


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
    block = coordinates(outcome.report[Report.BLOCK], launch.grid)
    thread = coordinates(outcome.report[Report.THREAD], launch.block)
    code, message, note, array, element = _explain(trap, outcome, launch, timeout)
    diagnostic = diagnostic_at(
        trap.site, code, message, launch.analysis.source, f"in block {block}, thread {thread}", note
    )
    return KernelFault(code, message, diagnostic, block, thread, array, element)


def _explain(trap: Trap, outcome: Outcome, launch: Launch, timeout: float | None) -> _Finding:
    word = describe_site(trap.site)
    match trap.cause:
        case Cause.ACCESS if trap.op:
            return _explain_access(trap.op, outcome, launch)
        case Cause.INDEX if trap.op:
            return _explain_index(trap.op, outcome.report[Report.DETAIL], outcome.report[Report.BASE])
        case Cause.DIVISION:
            what = "-2^63 by -1, and the quotient does not fit" if outcome.report[Report.DETAIL] else "by zero"
            return _Finding("division-by-zero", f"{word} divides {what}")
        case Cause.ASSERTION:
            return _Finding("assertion", f"{word} was given a false flag")
        case Cause.BARRIER | Cause.WARP_WORD:
            others = "block wait there" if trap.cause is Cause.BARRIER else "warp are there"
            note = "" if trap.site.file else "only a top-level `EXIT` excuses a thread from it"
            return _Finding("divergent-barrier", f"a thread skips this {word} while others of its {others}", note)
        case Cause.TILE:
            note = "a block that uses tiles has a multiple of 32 threads, and none of a warp may end or branch alone"
            return _Finding("divergent-barrier", f"{word} needs all 32 lanes of the warp, but one is not there", note)
        case Cause.ENDED:
            note = "keep it running, with a value that changes nothing, and guard only its loads and stores"
            return _Finding(
                "divergent-barrier", f"a thread has ended, but {word} needs every one that was launched", note
            )
    where = "" if trap.site is launch.function.site else " in this loop"
    note = ""
    if any(isinstance(node, Op) and node.opcode in opcodes.ATOMICS for node in walk(launch.function.body)):
        note = "on the CPU a thread that spins holds up its block: take, use and release a lock in one turn of the loop"
    return _Finding("timeout", f"the kernel was still running{where} after {timeout:g} s", note)


def _explain_index(op: Op, index: int, extent: int) -> _Finding:
    array = op.attribute_as(Axis).array
    if len(array.shape) == 1:
        place = f"element {index:,} of {quoted(array.name)}, which has {count(extent, 'element')}"
    else:
        place = f"index {index:,} in dimension {op.attribute_as(Axis).number + 1} of {quoted(array.name)}"
        place += f", which is {array.spelt_type}: that dimension is {extent:,}"
    return _Finding("out-of-bounds", f"{describe_site(op.site)} reaches {place}", "", array.name, index)


def _explain_access(op: Op, outcome: Outcome, launch: Launch) -> _Finding:
    word, reach, offset = describe_site(op.site), op.attribute_as(Reach), outcome.report[Report.DETAIL]
    places = _places(launch, outcome)
    array = next((each for each in reach.arrays if places[each][0] == outcome.report[Report.BASE]), None)
    if array is None:
        message = f"{word} uses the address {unsigned(offset):#x}, which is in no {reach.space} array"
        return _Finding("out-of-bounds", message)
    name, element, length = quoted(array.name), offset // array.dtype.size, places[array][1] // array.dtype.size
    if 0 <= element < length and offset % reach.width:
        message = (
            f"{word} needs an address aligned to {reach.width} bytes, but this one is at byte {offset:,} of {name}"
        )
        note = "addresses count bytes: is a `CELLS` missing?"
        if reach.elements > 1:
            note = f"a wide access starts at an index that is a multiple of {max(reach.width // array.dtype.size, 1)}"
        return _Finding("misaligned", message, note, array.name, element)
    element = max(element, length) if element >= 0 else element  # a wide access may start inside
    message = f"{word} reaches element {element:,} of {name}, which has {count(length, 'element')}"
    return _Finding("out-of-bounds", message, "", array.name, element)


def _places(launch: Launch, outcome: Outcome) -> dict[object, tuple[int, int]]:
    """Each array's address and size."""
    pairs = zip(launch.function.params, launch.values, strict=True)
    params = {param: (value.address, value.size) for param, value in pairs if isinstance(value, HostArray)}
    return dict([*params.items(), *((array, (base, array.size)) for array, base in outcome.own_arrays.items())])


def coordinates(number: int, extents: Dim3) -> Dim3:
    x, y, _ = extents
    return number % x, number // x % y, number // (x * y)
