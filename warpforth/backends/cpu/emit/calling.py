"""How the block loop calls the warp function: its parameters, the tables that only those two see, and its result."""

from enum import IntEnum

from warpforth.backends.cpu.abi.table import Integer, Integers, Table
from warpforth.backends.llvm.text import I64, PTR, Operand

WARP_FUNCTION = "warp"

# Its parameters, in order. Those that `run` has too have the same names there.
LAUNCH = Operand(PTR, "%launch")  # a `LaunchHeader`, and then the arguments
BLOCK = Operand(PTR, "%block")  # a `BlockState`
FRAME = Operand(PTR, "%frame")  # a `FrameHeader`, and then the warp's values that outlast a barrier
CONTROL = Operand(PTR, "%control")
REPORT = Operand(PTR, "%report")
SHARED = Operand(I64, "%shared")  # the address of the block's shared and private arrays
WARP_INDEX = Operand(I64, "%warp")
RESUME = Operand(I64, "%resume")  # the barrier to go on from, or 0 for the start


class BlockState(Table):
    """The block that a worker is running."""

    coordinates = Integers(3)
    number = Integer()  # in the whole grid
    # The latest barrier that lies before an `EXIT` taken in this round, and a thread that took that `EXIT`.
    skipped_barrier = Integer()
    skipping_thread = Integer()
    iterations = Integer()  # a hash of the loop iterations in which the last warp reached its barrier
    operations_until_poll = Integer()


class FrameHeader(Table):
    live_lanes = Integer()  # a mask of those that have not ended by `EXIT`


class Status(IntEnum):
    """What the warp function returns, unless it waits at a barrier: then it returns that barrier's trap number."""

    FINISHED = 0
    EXITED = -1  # every lane has taken an `EXIT`
    TRAPPED = -2
