"""Calls from generated code back into Python, for what is rare and would be hard to do natively."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import SLOT, Launch, Trap
from warpforth.backends.cpu.emit.inputs import BLOCK_NUMBER, LAUNCH, PLACE
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import DOUBLE, I64, PTR, Code, Operand, constant


def call(code: Code, *args: Operand) -> None:
    callback = code.load(PTR, code.offset(LAUNCH, Launch.HOST * SLOT))
    code.do(f"call void {callback.name}({', '.join(map(str, args))})")


def notify(warp: Warp, trap: Trap, values: Sequence[Form]) -> None:
    code, lanes = warp.code, warp.gang.lanes
    table = code.variable(I64.times(lanes * max(len(values), 1))).address
    for position, row in enumerate(map(warp.vector, values)):
        row = row if row.type.element == "i64" else code.resize_float(row, DOUBLE)
        code.store(row, code.offset(table, position * lanes * SLOT))
    block = code.load(I64, code.offset(PLACE, BLOCK_NUMBER * SLOT))
    call(code, constant(I64, warp.traps.add(trap)), block, warp.first_thread, warp.bits(warp.mask), table)
