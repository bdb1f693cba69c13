"""Checks that each panel of a stage is filled exactly once before the stage is sent."""

from warpforth.backends.cpu.abi.block_tiles import BadFill, PanelRecord
from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.emit.block_tiles.functions import advanced, call, rolled
from warpforth.backends.cpu.emit.lane_loops import each_lane
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.emit.warp import Form, Rows, Warp
from warpforth.backends.llvm.text import I1, I8, I32, I64, PTR, Code, Operand, constant
from warpforth.ir.block_tiles import MOST_BANDS, BlockRole, Panel
from warpforth.ir.nodes import Op, integer_of
from warpforth.limits import WARP

_MARKS = I8.times(WARP)


def last_to_send(code: Code, role: BlockRole, senders: Operand) -> Operand:
    count = code.binary("urem", code.binary("add", code.load(I64, senders), 1), len(role.warps))
    code.store(count, senders)
    return code.compare("eq", count, 0)


def note_load(warp: Warp, op: Op, address: Operand, bands: Operand) -> None:
    code, record = warp.code, TableRef(warp.code, address)
    loaded = record[PanelRecord.loaded_bands]
    _fault_if(warp, op, code.compare("ne", code.binary("and", loaded, bands), 0), BadFill.LOADED_TWICE)
    record[PanelRecord.loaded_bands] = code.binary("or", loaded, bands)


def note_store(warp: Warp, records: Form, marks: Form) -> None:
    """Marks the element that each active lane stores."""
    code = warp.code
    if isinstance(records, Operand) and isinstance(marks, Rows) and marks.stride == 1 and warp.layout.rows == 1:
        TableRef(code, code.cast("inttoptr", records, PTR))[PanelRecord.has_stores] = 1
        if warp.is_full:
            code.store(constant(_MARKS, 1), code.cast("inttoptr", marks.firsts[0], PTR), 1)
            return
    buffers = [code.variable(I64.times(WARP)) for _ in range(2)]
    for buffer, form in zip(buffers, (records, marks), strict=True):
        code.set(buffer, warp.vector(form))
    call(code, "mark_lanes", _mark_lanes, [warp.bits(warp.mask), *(buffer.address for buffer in buffers)])


def check_filled(warp: Warp, op: Op, address: Operand, marks: Operand) -> Operand:
    """Checks a panel that is being sent, and clears its record and its marks for the next lap."""
    code, record, panel = warp.code, TableRef(warp.code, address), op.attribute_as(Panel)
    is_loaded, has_stores = map(record.is_set, (PanelRecord.loaded_bands, PanelRecord.has_stores))
    _fault_if(warp, op, code.binary("xor", code.binary("or", is_loaded, has_stores), True), BadFill.EMPTY)
    unloaded = code.binary("xor", record[PanelRecord.loaded_bands], -1)
    missing = code.binary("shl", unloaded, MOST_BANDS - min(panel.bands, MOST_BANDS))
    _fault_if(warp, op, code.binary("and", is_loaded, code.compare("ne", missing, 0)), BadFill.MISSING_BAND)
    record[PanelRecord.loaded_bands] = 0
    if integer_of(op.args[1]) == 0:
        return has_stores
    with code.when(has_stores):
        _fault_if(warp, op, is_loaded, BadFill.LOADED_AND_STORED)
        record[PanelRecord.has_stores] = 0
        unmarked = call(code, "clear_marks", _clear_marks, [marks, constant(I64, panel.rows * panel.columns)], I64)
        _fault_if(warp, op, code.compare("sge", unmarked, 0), unmarked)
    return has_stores


def _fault_if(warp: Warp, op: Op, condition: Operand, detail: BadFill | Operand) -> None:
    with warp.trap_if(condition, Trap(Cause.PANEL_FILL, op.site, op.attribute_as(Panel))) as report:
        report[Report.detail] = detail if isinstance(detail, Operand) else int(detail)


def _mark_lanes(code: Code, mask: Operand, records: Operand, marks: Operand) -> None:
    with each_lane(code, mask) as lane:
        TableRef(code, ArrayRef(code, records).load(lane, PTR))[PanelRecord.has_stores] = 1
        code.store(constant(I8, 1), ArrayRef(code, marks).load(lane, PTR), 1)


def _clear_marks(code: Code, marks: Operand, count: Operand) -> Operand:
    """The function returns the number of the first mark that was not set, or -1."""
    with rolled(code, code.binary("udiv", count, WARP)) as number:
        address = advanced(code, marks, number, WARP)
        is_clear = code.compare("eq", code.load(_MARKS, address, 1), 0)
        with code.leaving_if(code.any(is_clear), expected=False):
            lane = code.intrinsic("cttz", code.value(I32, f"bitcast {is_clear} to i32"), constant(I1, True))
            code.do(f"ret {code.binary('add', code.binary('mul', number, WARP), code.cast('zext', lane, I64))}")
        code.store(constant(_MARKS, 0), address, 1)
    return constant(I64, -1)
