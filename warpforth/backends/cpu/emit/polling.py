"""How running code learns that it must stop: for another block's fault, a timeout or Ctrl-C.

Each long loop and each block burns fuel, one unit for each operation, and a worker looks up when that runs out.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.kernel import SLOT, Control, Report
from warpforth.backends.cpu.emit.warp import REPORT
from warpforth.backends.llvm.text import I64, PTR, VOID, Code, Module, Operand, constant

CONTROL = Operand(PTR, "%control")
# About a tenth of a millisecond's worth, and for the slowest operations a few tens.
TANK = 2**18
_LOOK_UP = "look_up"


def must_stop(code: Code, block: Operand) -> Operand:
    stop_from = code.value(I64, f"load volatile i64, {code.offset(CONTROL, Control.STOP_FROM * SLOT)}, align 8")
    return code.compare("uge", block, stop_from)


@contextmanager
def burning(code: Code, fuel: Operand, operations: int) -> Iterator[None]:
    """`fuel` is its address. The code inside runs each time that the worker has looked up."""
    left = code.binary("sub", code.load(I64, fuel), min(operations, TANK + 1))
    code.store(left, fuel)
    with code.when(code.compare("slt", left, 0), expected=False):
        code.store(constant(I64, TANK), fuel)
        code.call(VOID, _looker(code.module), CONTROL, REPORT)
        yield


def _looker(module: Module) -> str:
    if _LOOK_UP not in module.functions:
        code = Code(module, _LOOK_UP, f"internal void @{_LOOK_UP}({CONTROL}, {REPORT}) cold noinline nounwind")
        attend = code.load(PTR, code.offset(REPORT, Report.ATTEND * SLOT))
        with code.when(code.compare("ne", attend, Operand(PTR, "null"))):
            # It touches nothing of the kernel's, and saying so lets loads stay out of loops.
            code.do(
                f"call void {attend.name}({CONTROL}) nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
            )
        code.do("ret void")
    return _LOOK_UP
