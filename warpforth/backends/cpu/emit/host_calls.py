"""Calls from generated code back into Python, for what is rare and would be hard to do natively."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import BLOCK_FAULTED, LaunchHeader
from warpforth.backends.cpu.abi.places import HostCall
from warpforth.backends.cpu.emit.calling import BLOCK, LAUNCH, REPORT, BlockState
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import DOUBLE, I64, Code, Operand, constant


def call_host(warp: Warp, call: HostCall, operands: Sequence[Form] = ()) -> None:
    """Passes the active lanes, and each lane's operands as 64-bit integers or floats."""
    code, lanes = warp.code, warp.layout.lanes
    values = ArrayRef(code, code.variable(I64.times(lanes * max(len(operands), 1))).address)
    for position, row in enumerate(map(warp.vector, operands)):
        values[position * lanes] = row if row.type.element == "i64" else code.resize_float(row, DOUBLE)
    number, block = constant(I64, warp.host_calls.add(call)), TableRef(code, BLOCK)[BlockState.number]
    _call_back(code, number, block, warp.first_thread, warp.bits(warp.mask), values.address)


def report_fault(code: Code, block: Operand) -> None:
    """Tells the sanitizer that a block has faulted, and that this worker's report says how."""
    _call_back(code, constant(I64, BLOCK_FAULTED), block, constant(I64, 0), constant(I64, 0), REPORT)


def _call_back(code: Code, *args: Operand) -> None:
    callback = TableRef(code, LAUNCH)[LaunchHeader.host_callback]
    code.do(f"call void {callback.name}({', '.join(map(str, args))})")
