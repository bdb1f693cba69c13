"""What generated code and its launcher agree on. Every table is an array of 64-bit slots.

    void run(launch, control, scratch, report)

Each worker thread calls `run` with the same `launch` and `control`, and its own `scratch` and `report`.
"""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.ir.nodes import Site
from warpforth.ir.types import Array

ENTRY = "run"
SLOT = 8
# Of `scratch`, and of each shared array and warp frame within it: a cache line, and the widest vector.
ALIGNMENT = 64


class Launch(IntEnum):
    GRID = 0  # x, y and z
    BLOCKS_AT_A_TIME = 3
    PARAMS = 4  # an array's address, or a scalar's bits


class Control(IntEnum):
    """The two are a cache line apart, because loops read one while workers fight over the other."""

    NEXT_BLOCK = 0
    # Blocks from this one on must stop. Those below a faulting block go on, so the lowest fault is found.
    STOP_FROM = 8
    SLOTS = 16


class Report(IntEnum):
    TRAP = 0  # 0, or the number of a `Trap`
    BLOCK = 1
    THREAD = 2
    BASE = 3
    DETAIL = 4  # an access's offset from BASE, or a divisor
    SLOTS = 8


class Status(IntEnum):
    """What a warp returns, unless it waits at a barrier: then it returns that `Trap`'s number."""

    FINISHED = 0
    EXITED = -1
    TRAPPED = -2


class Cause(StrEnum):
    ACCESS = "access"
    DIVISION = "division-by-zero"
    BARRIER = "divergent-barrier"
    STOPPED = "timeout"


class Trap(NamedTuple):
    """A place at which generated code may give up."""

    cause: Cause
    site: Site
    dtype: DType | None = None
    arrays: tuple[Array, ...] = ()


class Traps(list[Trap]):
    def add(self, trap: Trap) -> int:
        self.append(trap)
        return len(self)

    def numbered(self, number: int) -> Trap:
        return self[number - 1]
