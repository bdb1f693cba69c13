"""Checks that the two blocks of a pair load the same windows into a paired panel, though two workers may run them.

The first to finish leaves the hash of its windows in the launch's `Control`, where the second finds it.
"""

from warpforth.backends.cpu.abi.block_tiles import PairRecord
from warpforth.backends.cpu.abi.kernel import MOST_UNMATCHED, Control, Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.emit.block_tiles.agreement import mixed
from warpforth.backends.cpu.emit.block_tiles.functions import call, rolled
from warpforth.backends.cpu.emit.calling import CONTROL
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.llvm.text import I64, Code, Operand
from warpforth.ir.block_tiles import Panel
from warpforth.ir.nodes import Op


def note_paired(warp: Warp, op: Op, address: Operand, window_hash: Operand) -> None:
    record = TableRef(warp.code, address)
    record[PairRecord.hash] = mixed(warp.code, record[PairRecord.hash], window_hash)
    record[PairRecord.trap] = warp.traps.add(_trap(op))


def check_paired(warp: Warp, op: Op, address: Operand, key: Operand) -> None:
    """Traps at the latest load into the panel, by this block or else by the other."""
    code, record = warp.code, TableRef(warp.code, address)
    trap = call(code, "match_pair", _match, [CONTROL, key, record[PairRecord.hash], record[PairRecord.trap]], I64)
    with warp.trap_if(code.compare("ne", trap, 0), _trap(op)) as report:
        report[Report.trap] = trap


def _trap(op: Op) -> Trap:
    return Trap(Cause.UNPAIRED, op.site, op.attribute_as(Panel))


def _match(code: Code, address: Operand, key: Operand, hash: Operand, trap: Operand) -> Operand:
    """The function returns the trap to report, or 0."""
    control, retry, done = TableRef(code, address), code.label("lock"), code.label("unlock")
    lock, result = control.address_of(Control.unmatched_lock), code.variable(I64, 0)
    keys, hashes, traps = columns = [
        control.array(each) for each in (Control.unmatched_keys, Control.unmatched_hashes, Control.unmatched_traps)
    ]
    code.continue_at(retry)
    code.jump_if(code.compare("ne", code.value(I64, f"atomicrmw xchg {lock}, i64 1 acquire"), 0), retry)
    count = control[Control.unmatched_count]
    with (
        code.when(code.compare("ne", count, 0)),
        rolled(code, count) as entry,
        code.leaving_if(code.compare("eq", keys[entry], key)),
    ):
        with code.when(code.compare("ne", hashes[entry], hash)):
            code.set(result, code.select(code.compare("ne", trap, 0), trap, traps[entry]))
        control[Control.unmatched_count] = last = code.binary("sub", count, 1)
        for column in columns:
            column[entry] = column[last]
        code.jump(done)
    with code.when(code.compare("ult", count, MOST_UNMATCHED)):
        keys[count], hashes[count], traps[count] = key, hash, trap
        control[Control.unmatched_count] = code.binary("add", count, 1)
    code.continue_at(done)
    code.do(f"store atomic i64 0, {lock} release, align 8")
    return code.get(result)
