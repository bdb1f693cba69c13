"""How `run` calls the warp function: its parameters, the tables that only those two see, and its result."""

from enum import IntEnum

from warpforth.backends.cpu.abi.table import Integer, Integers, Table
from warpforth.backends.llvm.text import I64, PTR, Operand

WARP_FUNCTION = "warp"
PROBED_WARP_FUNCTION = "probed_warp"  # which a traced kernel has too, for the block that is traced

# Its parameters, in order. Those that `run` has too have the same names there.
LAUNCH = Operand(PTR, "%launch")  # a `LaunchHeader`, and then the arguments
BLOCK = Operand(PTR, "%block")  # a `BlockState`
FRAME = Operand(PTR, "%frame")  # a `FrameHeader`, and then the warp's values that outlast a barrier
CONTROL = Operand(PTR, "%control")
REPORT = Operand(PTR, "%report")
SHARED = Operand(I64, "%shared")  # the address of the block's shared and private arrays
WARP_INDEX = Operand(I64, "%warp")
RESUME = Operand(I64, "%resume")  # the place to go on from, or 0 for the start


class BlockState(Table):
    """The block that a worker is running."""

    coordinates = Integers(3)
    number = Integer()  # in the whole grid
    # The latest barrier that lies before an `EXIT` taken in this round, and a thread that took that `EXIT`.
    skipped_barrier = Integer()
    skipping_thread = Integer()
    iterations = Integer()  # a hash of the loop iterations in which the last warp reached its barrier
    operations_until_poll = Integer()


class ResidentBlock(BlockState):
    """A block that the scheduler is running. Its pipes' counts follow it, as `PipeLayout` says."""

    tasks = Integer()  # how many it has, or 0 if the slot is free
    # For the sanitizer: how many stalls came before it started, and the spin loop in which it was last idle.
    earlier_stalls = Integer()
    spin = Integer()
    spinning_thread = Integer()


class FrameHeader(Table):
    live_lanes = Integer()  # a mask of those of the warp that have not ended by `EXIT`


class TaskState(IntEnum):
    """Why a task is not running. In the first two it can go on at any time, and in the last two never."""

    READY = 0
    SPINNING = 1
    GATHERING = 2  # it needs lanes of its warp that are in other tasks
    AT_PIPE = 3
    AT_BARRIER = 4
    FINISHED = 5
    EXITED = 6


class Task(FrameHeader):
    """The header of a frame under the scheduler. The slots that the warp holds follow it, as `PipeLayout` says."""

    warp = Integer()
    lanes = Integer()  # a mask of those that it has, if they are live
    active_lanes = Integer()  # those that stand at `place`. The others wait at the ends of blocks round that.
    state = Integer()
    place = Integer()  # a trap's number, which names the site and is where the warp function resumes
    iterations = Integer()  # a hash of those of the loops round `place`
    barrier = Integer()  # the same in each role's copy of one barrier
    awaited = Integer()  # the slot of a pipe whose arrivals it waits for
    wanted = Integer()  # how many of those, or the lanes that it is gathering
    stage = Integer()  # how many of the pipe's come before the one that it waits for
    idle_turns = Integer()  # of its spin loop, in a row
    slowness = Integer()


class Status(IntEnum):
    """What the warp function returns, unless it must wait: then it returns that place's trap number."""

    FINISHED = 0
    EXITED = -1  # every lane has taken an `EXIT`
    TRAPPED = -2
