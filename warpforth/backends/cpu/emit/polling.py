"""How running code learns that it must stop: for another block's fault, a timeout or Ctrl-C.

Each block and each long loop subtracts its operations from a countdown, and the worker polls when that runs out.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.kernel import Control, LaunchHeader, Report
from warpforth.backends.cpu.emit.calling import CONTROL, LAUNCH, REPORT, BlockState
from warpforth.backends.cpu.emit.tables import TableRef, is_not_null
from warpforth.backends.llvm.text import I64, Code, Module, Operand

# In operations: about a tenth of a millisecond, and for the slowest operations a few tens of milliseconds.
INTERVAL = 2**18
_POLL = "poll"
_CONVENTION = "preserve_mostcc"  # so that a loop which may poll keeps its integers in registers


def must_stop(code: Code, block: Operand) -> Operand:
    """Whether the block with this number has been told to stop."""
    stop_from = TableRef(code, CONTROL).address_of(Control.stop_from)
    return code.compare("uge", block, code.value(I64, f"load volatile i64, {stop_from}, align 8"))


def last_block(code: Code) -> Operand:
    """The number of the grid's last block, which is told to stop whenever any is."""
    x, y, z = (TableRef(code, LAUNCH).array(LaunchHeader.grid)[axis] for axis in range(3))
    return code.binary("sub", code.binary("mul", code.binary("mul", x, y), z), 1)


@contextmanager
def when_due(code: Code, block: TableRef, operations: int) -> Iterator[None]:
    """Counts `operations` down. When the countdown runs out the worker polls, and then the code inside runs."""
    left = block.add(BlockState.operations_until_poll, -min(operations, INTERVAL + 1))
    with code.when(code.compare("slt", left, 0), expected=False):
        block[BlockState.operations_until_poll] = INTERVAL
        code.do(f"call {_CONVENTION} void @{_poll_function(code.module)}({CONTROL}, {REPORT})")
        yield


def _poll_function(module: Module) -> str:
    if _POLL not in module.functions:
        code = Code(module, _POLL, f"internal {_CONVENTION} void @{_POLL}({CONTROL}, {REPORT}) cold noinline nounwind")
        on_poll = TableRef(code, REPORT)[Report.on_poll]
        with code.when(is_not_null(code, on_poll)):
            # It touches nothing of the kernel's, and saying so lets loads stay out of loops.
            effects = "nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
            code.do(f"call void {on_poll.name}({CONTROL}) {effects}")
        code.do("ret void")
    return _POLL
