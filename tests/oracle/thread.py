"""One thread's state in the evaluator."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.oracle.cells import F32
from tests.oracle.faults import Fault
from tests.oracle.memory import Accessor, Memory

# What a shuffle gives from a lane that is not there. It may be moved, dropped or passed over, but not used.
UNSPECIFIED = None


@dataclass
class Thread:
    names: dict[str, int]  # what the header's names, the constants and the thread words push
    memory: Memory
    who: Accessor
    is_single: bool = False
    stack: list[int] = field(default_factory=list)
    lines: list[tuple[int, list[int], dict[str, int]]] = field(default_factory=list)  # each with the stack and locals

    def lift(self, count: int) -> list[int]:
        """Pop `count` cells, and return them deepest first."""
        start = len(self.stack) - count
        if start < 0:
            raise Fault("stack-underflow")
        cells = self.stack[start:]
        del self.stack[start:]
        return cells

    def take(self, count: int) -> list[int]:
        """Like `lift`, for cells whose values matter."""
        cells = self.lift(count)
        if UNSPECIFIED in cells:
            raise Fault("unspecified-value")
        return cells

    def push_float(self, cell: int) -> None:
        """A float is held as an f64 in both precisions. For + - * / and roots, rounding twice is then harmless."""
        self.stack.append(F32.round(cell) if self.is_single else cell)


Primitive = Callable[[Thread], None]
