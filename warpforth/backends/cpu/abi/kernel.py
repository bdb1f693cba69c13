"""What generated code and its launcher agree on. Every table is an array of 64-bit slots.

    void run(launch, control, scratch, report)

Each worker thread calls `run` with the same `launch` and `control`, and its own `scratch` and `report`.
"""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from warpforth.diagnostics.sites import Site
from warpforth.ir.nodes import Op

ENTRY = "run"
SLOT = 8
# Of `scratch`, and of each shared array and warp frame within it: a cache line, and the widest vector.
ALIGNMENT = 64


class Launch(IntEnum):
    SIZE = 0  # of this table, in bytes: the next launch's may follow it
    RUN = 1
    WORKERS = 2
    GRID = 3  # x, y and z
    # void (trap number, block, first thread, mask of lanes, values: a row of lanes for each operand).
    # Under the sanitizer, the number 0 says that a block has faulted, and that `report` tells how.
    HOST = 6
    WATCH = 7  # the sanitizer's state
    CALLER_WORKS = 8  # 0 if the blocks are left to the helpers
    PARAMS = 9  # two slots each: a scalar's bits, or an array's address and its length


def launch_size(params: int) -> int:
    return (Launch.PARAMS + 2 * params) * SLOT


class Control(IntEnum):
    """The two are a cache line apart, because every block reads one while workers fight over the other."""

    NEXT_BLOCK = 0
    # Blocks from this one on must stop. Those below a faulting block go on, so the lowest fault is found.
    STOP_FROM = 8
    SLOTS = 16


class Report(IntEnum):
    TRAP = 0  # 0, or the number of a `Trap`
    BLOCK = 1
    THREAD = 2
    BASE = 3
    DETAIL = 4  # an access's offset from BASE, an index whose extent is BASE, or a divisor
    ATTEND = 7  # null, or a void (control) that this worker must call now and then
    SLOTS = 8


class Status(IntEnum):
    """What a warp returns, unless it waits at a barrier: then it returns that `Trap`'s number."""

    FINISHED = 0
    EXITED = -1
    TRAPPED = -2


class Cause(StrEnum):
    ACCESS = "access"
    INDEX = "index"
    DIVISION = "division-by-zero"
    ASSERTION = "assertion"
    BARRIER = "barrier"  # a live thread is not at it
    WARP_WORD = "warp word"  # likewise
    TILE = "tile"  # a warp has fewer than 32 lanes there
    ENDED = "ended"  # a thread has, and every launched one was needed
    STOPPED = "timeout"
    # No faults: the number tells the host which word this is.
    PRINT = "print"
    EVENT = "event"  # for the sanitizer


class Trap(NamedTuple):
    """A place at which generated code may give up."""

    cause: Cause
    site: Site
    op: Op | None = None


class Traps(list[Trap]):
    def add(self, trap: Trap) -> int:
        self.append(trap)
        return len(self)

    def numbered(self, number: int) -> Trap:
        return self[number - 1]
