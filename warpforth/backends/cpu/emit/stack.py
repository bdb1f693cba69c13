"""Code that tells how much of a worker's stack a kernel takes, since LLVM does not say.

Called with a null `control`, `run` leaves its deepest stack pointer at `report`, and does nothing else.
"""

from warpforth.backends.cpu.abi.kernel import ENTRY
from warpforth.backends.cpu.emit.tables import NULL
from warpforth.backends.llvm.text import I64, PTR, VOID, Code, Module, Operand

MEASURE = "measure_stack"  # i64 (memory), where `memory` stands for every table
MEASURING = -1  # a warp function that resumes here returns its stack pointer


def pointer(code: Code) -> Operand:
    """The stack pointer, as an integer."""
    return code.cast("ptrtoint", code.call(PTR, "llvm.stacksave.p0"), I64)


def define_measure(module: Module) -> None:
    memory = Operand(PTR, "%memory")
    code = Code(module, MEASURE, f"i64 @{MEASURE}({memory}) nounwind")
    top, deepest = pointer(code), code.variable(I64)
    code.call(VOID, ENTRY, memory, NULL, memory, deepest.address)
    code.do(f"ret {code.binary('sub', top, code.get(deepest))}")
