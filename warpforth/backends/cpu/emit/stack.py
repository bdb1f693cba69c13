"""How much of a worker's stack a kernel takes. LLVM does not say, so the machine code is asked.

Called with no `control`, `run` leaves its deepest stack pointer in `report`, and does nothing else.
"""

import ctypes

from warpforth.backends.cpu.abi.kernel import ALIGNMENT, ENTRY
from warpforth.backends.llvm.text import I64, PTR, VOID, Code, Module, Operand

MEASURE = "measure_stack"  # i64 (memory), which stands for every table
PROBING = -1  # as the place at which a warp resumes
HELPER_BYTES = 32 * 2**20
# What is left over is for the functions that a kernel calls, Python's among them.
MOST_BYTES = HELPER_BYTES - 2**20
# A kernel that needs more is left to the helpers, since a caller's thread may have as little as 256 KiB.
MOST_BYTES_OF_A_CALLER = 96 * 1024


def pointer(code: Code) -> Operand:
    return code.cast("ptrtoint", code.call(PTR, "llvm.stacksave.p0"), I64)


def add_measure(module: Module) -> None:
    memory = Operand(PTR, "%memory")
    code = Code(module, MEASURE, f"i64 @{MEASURE}({memory}) nounwind")
    top, deepest = pointer(code), code.variable(I64)
    code.call(VOID, ENTRY, memory, Operand(PTR, "null"), memory, deepest.address)
    code.do(f"ret {code.binary('sub', top, code.get(deepest))}")


def measure(address: int, table_bytes: int) -> int:
    """`address` is that of `MEASURE`. The code may load from its tables ahead of need, so they must exist."""
    memory = ctypes.create_string_buffer(table_bytes + ALIGNMENT)
    return int(ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(address)(memory))
