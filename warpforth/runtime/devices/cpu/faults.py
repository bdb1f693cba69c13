"""Turns a worker's report into a fault that names the cause, the place and the thread."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.cpu.abi.block_tiles import BadFill, Disagreement
from warpforth.backends.cpu.abi.kernel import NO_BLOCK
from warpforth.backends.cpu.abi.places import ArrayAccess, Cause, Trap
from warpforth.diagnostics.diagnostic import Related
from warpforth.diagnostics.sites import describe_site, diagnostic_at, trace_of
from warpforth.dtypes import unsigned
from warpforth.errors import KernelFault
from warpforth.ir.attributes import Axis
from warpforth.ir.block_tiles import BlockRole, Panel, PipeEnd
from warpforth.ir.types import Array
from warpforth.runtime.devices.cpu import pipe_faults
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.residency import MOST_BLOCKS
from warpforth.runtime.devices.cpu.thread_pool import WorkerFault
from warpforth.runtime.findings import element_name, field_at
from warpforth.text import count, one_of, printable, quoted


class _Explanation(NamedTuple):
    code: str
    message: str
    help: str = ""
    array: str | None = None
    element: int | None = None
    field: str | None = None  # of a record
    related: Sequence[Related] = ()


def first_fault(faults: Sequence[WorkerFault], launch: Launch, timeout: float | None) -> KernelFault:
    """The fault of the lowest block. A real fault stops the blocks above it, so reports of being stopped come last."""
    code = launch.program.code

    def rank(fault: WorkerFault) -> tuple[bool, bool, int]:
        trap = code.traps[fault.report.trap - 1]
        return trap.cause is Cause.STOPPED, trap.site is code.site, fault.report.block

    fault = min(faults, key=rank)
    trap = code.traps[fault.report.trap - 1]
    block, thread = launch.block_coordinates(fault.report.block), launch.thread_coordinates(fault.report.thread)
    found = _explain(trap, fault, launch, timeout)
    label = f"in block {block}, thread {thread}"
    diagnostic = diagnostic_at(trap.site, found.code, found.message, launch.program.source, label, found.help)
    diagnostic = dataclasses.replace(diagnostic, related=(*diagnostic.related, *found.related))
    trace = trace_of(trap.site, launch.program.source)
    return KernelFault(
        found.code,
        found.message,
        diagnostic,
        block,
        thread,
        array=found.array,
        index=found.element,
        trace=trace,
        field=found.field,
    )


def _explain(trap: Trap, fault: WorkerFault, launch: Launch, timeout: float | None) -> _Explanation:
    word, code = describe_site(trap.site), launch.program.code
    match trap.cause:
        case Cause.ACCESS if isinstance(trap.subject, ArrayAccess):
            return _explain_access(word, trap.subject, fault, launch)
        case Cause.INDEX if isinstance(trap.subject, Axis):
            return _explain_index(word, trap.subject, index=fault.report.detail, extent=fault.report.base)
        case Cause.DIVISION | Cause.WIDE_DIVISION:
            dividend = "-2^63 by -1" if trap.cause is Cause.DIVISION else "a double cell"
            what = f"{dividend}, and the quotient does not fit" if fault.report.detail else "by zero"
            return _Explanation("division-by-zero", f"{word} divides {what}")
        case Cause.ASSERTION if isinstance(trap.subject, str):
            return _Explanation("assertion", f"{printable(trap.subject)}: {fault.report.detail:,}")
        case Cause.ASSERTION:
            return _Explanation("assertion", f"{word} was given a false flag")
        case Cause.BARRIER | Cause.WARP_WORD | Cause.GROUP_WORD:
            lanes = "warp" if trap.cause is Cause.WARP_WORD else "group"
            others = "block wait there" if trap.cause is Cause.BARRIER else f"{lanes} are there"
            note = "" if trap.site.file else "only a top-level `EXIT` excuses a thread from it"
            return _Explanation("divergent-barrier", f"a thread skips this {word} while others of its {others}", note)
        case Cause.ROLE_WORD if isinstance(trap.subject, BlockRole):
            return _explain_role_word(word, trap.subject, fault.report.detail, code.traps)
        case Cause.PANEL_FILL if isinstance(trap.subject, Panel):
            return _explain_fill(word, trap.subject, fault.report.detail)
        case Cause.UNPAIRED:
            panel = quoted(str(trap.subject))
            message = f"the two blocks of a pair do not load the same windows into {panel}, up to this {word}"
            note = "blocks 2n and 2n+1 must load the same into each stage of a `paired` panel"
            return _Explanation("unpaired-loads", message, note)
        case Cause.TILE:
            message = f"{word} needs all 32 lanes of the warp, but one is not there"
            note = "a block that uses tiles has a multiple of 32 threads, and none of a warp may end or branch alone"
            return _Explanation("divergent-barrier", message, note)
        case Cause.ENDED:
            message = f"a thread has ended, but {word} needs every one that was launched"
            note = "keep it running, with a value that changes nothing, and guard only its loads and stores"
            return _Explanation("divergent-barrier", message, note)
        case Cause.PIPE_WORD:
            message = f"{word} needs all 32 lanes of the warp, with the same stage"
            return _Explanation("divergent-barrier", message, "all the threads of a role run it together")
        case Cause.DEADLOCK:
            message, related = pipe_faults.describe_deadlock(trap, code, fault.report)
            return _Explanation("deadlock", message, related=related)
        case Cause.STAGE_NOT_HELD | Cause.STAGE_KEPT | Cause.STAGE_UNRECEIVED if isinstance(trap.subject, PipeEnd):
            return _Explanation("unbalanced-pipe", pipe_faults.describe_stage_fault(trap, trap.subject))
        case Cause.SPIN if fault.report.detail == NO_BLOCK:
            message = f"the loop at {word} would wait for ever: every thread that is left is waiting too"
            return _Explanation("timeout", message, "do two threads each hold a lock that the other wants?")
        case Cause.SPIN:
            return _explain_nonresident(word, fault, launch)
    where = "" if trap.site is code.site else " in this loop"
    note = ""
    if code.has_spins and where:
        note = "if the loop waits for another thread, check that the other is sure to write the value"
        if math.prod(launch.grid) > MOST_BLOCKS:
            note += f". It may not have started: the CPU keeps at most {MOST_BLOCKS} blocks resident"
    return _Explanation("timeout", f"the kernel was still running{where} after {timeout:g} s", note)


def _explain_role_word(word: str, role: BlockRole, detail: int, traps: Sequence[Trap]) -> _Explanation:
    name = quoted(role.name)
    if detail == Disagreement.ABSENT:
        message = f"a thread skips this {word} while others of the role {name} run it"
    elif detail == Disagreement.OPERANDS:
        message = f"the threads of the role {name} give this {word} different operands"
    else:
        other = traps[detail - 1].site
        instead = f"{describe_site(other)} on line {other.own.line}"
        message = f"a warp runs this {word} where another of the role {name} runs {instead}"
    note = "all of a role's threads run it together, with the same stages, indices and numbers"
    return _Explanation("divergent-barrier", message, note)


def _explain_fill(word: str, panel: Panel, detail: int) -> _Explanation:
    name, note = quoted(panel.name), "fill each panel by one `X[]LOAD`, or by `PANEL!`s of all its elements"
    if detail >= 0:
        element = quoted(f"{panel.name}[{detail // panel.columns},{detail % panel.columns}]")
        message = f"{word} sends a stage in which nothing has stored {element}"
        return _Explanation("unfilled-panel", message, note, array=panel.name, element=detail)
    messages = {
        BadFill.EMPTY: f"{word} sends a stage whose {name} has not been filled",
        BadFill.MISSING_BAND: f"{word} sends a stage whose {name} has a band that has not been loaded",
        BadFill.LOADED_TWICE: f"{word} fills {name} for the second time in one stage",
        BadFill.LOADED_AND_STORED: f"{word} sends a stage whose {name} has been both loaded and stored to",
    }
    return _Explanation("unfilled-panel", messages[BadFill(detail)], note, array=panel.name)


def _explain_nonresident(word: str, fault: WorkerFault, launch: Launch) -> _Explanation:
    awaited, blocks = launch.block_coordinates(fault.report.detail), math.prod(launch.grid)
    message = f"the loop at {word} waits for block {awaited}, which may not be resident"
    note = (
        f"a GPU may have room for only {fault.report.base:,} of the {blocks:,} blocks, starts them in any order, and "
        "starts no more until one ends: number the blocks by tickets from `ATOMIC+`, launch fewer, or launch twice"
    )
    return _Explanation("nonresident-block", message, note)


def _explain_index(word: str, axis: Axis, *, index: int, extent: int) -> _Explanation:
    array = axis.array
    if len(array.shape) == 1:
        place = f"element {index:,} of {quoted(array.name)}, which has {count(extent, 'element')}"
    else:
        place = f"index {index:,} in dimension {axis.number + 1} of {quoted(array.name)}"
        place += f", which is {array.written_type}: that dimension is {extent:,}"
    message, whole = f"{word} reaches {place}", array.whole.name
    if array.within:  # the index is the field's own, and its record is not known
        return _Explanation("out-of-bounds", message, array=whole, field=array.name.removeprefix(f"{whole}."))
    return _Explanation("out-of-bounds", message, array=whole, element=index)


def _explain_access(word: str, access: ArrayAccess, fault: WorkerFault, launch: Launch) -> _Explanation:
    offset = fault.report.detail
    if access.is_of_tables:  # which lie in the kernel's code, at addresses that are not known here
        return _explain_data_access(word, access, offset, access.arrays)
    array = next((each for each in access.arrays if _address_of(each, fault, launch) == fault.report.base), None)
    if array and array.is_data:
        return _explain_data_access(word, access, offset, [array])
    if array is None:
        message = f"{word} uses the address {unsigned(offset):#x}, which is in no {access.space} array"
        return _Explanation("out-of-bounds", message)
    name, element, length = quoted(array.name), offset // array.dtype.size, launch.length_of(array)
    if array.is_strided:
        element, length = _strided_element(array, element, launch), math.prod(launch.shape_of(array))
        offset = element * array.dtype.size + offset % array.dtype.size
    if 0 <= element < length and fault.report.detail % access.width:
        return _explain_misalignment(word, access, array, offset, launch)
    if 0 <= element < length:  # a wide access may start inside
        element, offset = length, 0
    field = field_at(array.dtype, offset)
    place = f"{f'{quoted(field)} in ' if field else ''}element {element:,} of {name}"
    message = f"{word} reaches {place}, which has {count(length, 'element')}"
    return _Explanation("out-of-bounds", message, array=array.name, element=element, field=field)


def _explain_misalignment(word: str, access: ArrayAccess, array: Array, offset: int, launch: Launch) -> _Explanation:
    element, field = offset // array.dtype.size, field_at(array.dtype, offset)
    place, note = f"byte {offset:,} of {quoted(array.name)}", "addresses count bytes: is a `CELLS` missing?"
    if array.dtype.is_record:
        name = quoted(element_name(array.name, launch.shape_of(array), element, field))
        place += f", in {name}" if field else f", in the padding of {name}"
        size = count(array.dtype.size, "byte")
        note = f"each {quoted(array.dtype.name)} takes {size}, and a field is aligned only as its own type needs"
    elif access.elements > 1:
        note = f"a wide access starts at an index that is a multiple of {max(access.width // array.dtype.size, 1)}"
    message = f"{word} needs an address aligned to {access.width} bytes, but this one is at {place}"
    return _Explanation("misaligned", message, note, array=array.name, element=element, field=field)


def _explain_data_access(word: str, access: ArrayAccess, offset: int, arrays: Sequence[Array]) -> _Explanation:
    """Explains a fault in one of some data. It counts bytes, since data has no element type."""
    array, names = arrays[0], one_of([quoted(each.name) for each in arrays])
    if offset % access.width and all(0 <= offset < each.size for each in arrays):
        message = (
            f"{word} needs an address aligned to {access.width} bytes, but this one is at byte {offset:,} of {names}"
        )
        return _Explanation("misaligned", message, "addresses count bytes: is a `CELLS` missing?", array=array.name)
    size = f", which has {count(array.size, 'byte')}" if len(arrays) == 1 else ", past its bounds"
    byte = max(offset, min(each.size for each in arrays)) if offset >= 0 else offset
    return _Explanation("out-of-bounds", f"{word} reaches byte {byte:,} of {names}{size}", array=array.name)


def _strided_element(array: Array, position: int, launch: Launch) -> int:
    """The number of the element at a position, counting on along the last stride for one that is outside the array."""
    element = launch.element_at(array, position)
    return (position - launch.origin_of(array)) // (launch.strides_of(array)[-1] or 1) if element is None else element


def _address_of(array: Array, fault: WorkerFault, launch: Launch) -> int:
    """Where the worker that faulted had an array."""
    code = launch.program.code
    if (offset := code.scratch_offsets.get(array)) is None:
        return launch.address_of(array)
    slot = (fault.report.base - fault.scratch) // code.scratch_size  # of the resident block
    return fault.scratch + slot * code.scratch_size + offset
