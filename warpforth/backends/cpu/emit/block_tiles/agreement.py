"""Checks that all the threads of a role run the same words, in the same order, with the same operands."""

from enum import IntEnum

from warpforth.backends.cpu.abi.block_tiles import LOG_LENGTH, TRAP_BITS, Disagreement, RoleRecord
from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.emit.block_tiles.functions import call
from warpforth.backends.cpu.emit.calling import REPORT, WARP_INDEX, Status
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import I64, Code, Immediate, Operand, constant
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Op
from warpforth.limits import WARP

_TRAP_MASK = (1 << TRAP_BITS) - 1


class _Verdict(IntEnum):
    AGREED = 0
    FIRST = 1
    FAULT = 2


def mixed(code: Code, hash: Operand, addition: Operand) -> Operand:
    """Adds a value to the hash of a sequence. Every bit of it reaches both the high bits and the low."""
    product = code.binary("mul", code.binary("add", code.binary("xor", hash, addition), 1), 0x2127_599B_F432_5C37)
    return code.binary("xor", product, code.binary("lshr", product, 29))


def together(warp: Warp, op: Op, record: Operand, operands_hash: Form) -> Operand:
    """Traps unless the warp's lanes agree with each other and with the warps ahead. Returns whether none is ahead."""
    code, trap = warp.code, warp.traps.add(Trap(Cause.ROLE_WORD, op.site, op.attribute_as(BlockRole)))
    if not warp.is_full:
        with warp.trap_if(code.binary("xor", warp.mask, True), trap) as report:
            report[Report.detail] = Disagreement.ABSENT
    if not isinstance(operands_hash, Operand):
        lanes = warp.vector(operands_hash)
        operands_hash = code.lane(lanes, 0)
        with warp.trap_if(code.compare("ne", lanes, warp.vector(operands_hash)), trap) as report:
            report[Report.detail] = Disagreement.OPERANDS
    args = record, REPORT, WARP_INDEX, constant(I64, trap), operands_hash
    verdict = call(code, "together", _log_or_compare, args, I64)
    with code.leaving_if(code.compare("eq", verdict, _Verdict.FAULT), expected=False):
        warp.stop(Status.TRAPPED)
    return code.compare("eq", verdict, _Verdict.FIRST)


def leave_role(warp: Warp, op: Op, address: Operand) -> Operand:
    """Traps at the next word of the role, if another warp has run one. Returns whether no other warp has ended."""
    code, record = warp.code, TableRef(warp.code, address)
    count = record.array(RoleRecord.counts)[WARP_INDEX]
    trap = Trap(Cause.ROLE_WORD, op.site, op.attribute_as(BlockRole))
    with warp.trap_if(code.compare("ne", count, record[RoleRecord.logged]), trap) as report:
        entry = record.array(RoleRecord.log)[code.binary("urem", count, LOG_LENGTH)]
        report.update({Report.trap: code.binary("and", entry, _TRAP_MASK), Report.detail: Disagreement.ABSENT})
    is_first = code.compare("eq", record[RoleRecord.ended_warp], 0)
    record[RoleRecord.ended_warp] = code.binary("add", WARP_INDEX, 1)
    return is_first


def _log_or_compare(
    code: Code, address: Operand, report: Operand, warp: Operand, trap: Operand, operands_hash: Operand
) -> Operand:
    """The function returns a `_Verdict`."""

    def fail(detail: Immediate, at_fault: Operand) -> None:
        fields = TableRef(code, report)
        fields[Report.trap], fields[Report.detail] = trap, detail
        fields[Report.thread] = code.binary("mul", at_fault, WARP)
        code.do(f"ret {constant(I64, _Verdict.FAULT)}")

    record = TableRef(code, address)
    counts, hashes, log = map(record.array, (RoleRecord.counts, RoleRecord.hashes, RoleRecord.log))
    count, logged = counts[warp], record[RoleRecord.logged]
    counts[warp] = following = code.binary("add", count, 1)
    hashes[warp] = hash = mixed(code, mixed(code, hashes[warp], trap), operands_hash)
    entry = code.binary("or", code.binary("shl", hash, TRAP_BITS), trap)
    position = code.binary("urem", count, LOG_LENGTH)
    with code.leaving_if(code.compare("eq", count, logged)):
        with code.leaving_if(record.is_set(RoleRecord.ended_warp), expected=False):
            fail(Disagreement.ABSENT, code.binary("sub", record[RoleRecord.ended_warp], 1))
        log[position], record[RoleRecord.logged] = entry, following
        code.do(f"ret {constant(I64, _Verdict.FIRST)}")
    # A warp that is too far behind for the log is found out later, since the hashes cover all that came before.
    is_remembered = code.compare("ule", code.binary("sub", logged, count), LOG_LENGTH)
    with code.leaving_if(code.binary("and", is_remembered, code.compare("ne", log[position], entry)), expected=False):
        other = code.binary("and", log[position], _TRAP_MASK)
        fail(code.select(code.compare("eq", other, trap), Disagreement.OPERANDS, other), warp)
    return constant(I64, _Verdict.AGREED)
