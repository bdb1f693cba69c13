"""How a compiled kernel is called.

    void run(launch, control, scratch, report)

Each worker calls `run` with the same `launch` and `control`, and with its own `scratch` and `report`. `launch` is a
`LaunchHeader` and then the arguments. `scratch` starts on a cache line, and holds the blocks' arrays and frames.
"""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.table import CACHE_LINE, WORD, Integer, Integers, Pointer, Table
from warpforth.ir.block_tiles import MOST_WARPGROUPS
from warpforth.ir.types import Array, Scalar

ENTRY = "run"
# The number of the host call by which a sanitized kernel says that a block has faulted. Its `values` is the `Report`.
BLOCK_FAULTED = 0
NO_BLOCK = -1  # as the `detail` of a spin loop's trap, in place of the block that it waited for
# Each worker leaves at most two blocks unmatched, one at each end of its run. Any past this many go unchecked.
MOST_UNMATCHED = 1024
MOST_SHARES = 64  # since a worker looks at each before it ends


class LaunchHeader(Table):
    """The part of a launch that is the same whatever the arguments are."""

    size = Integer()  # in bytes, with the arguments: the next launch of a batch follows them
    entry = Pointer()  # the kernel's `run`
    workers = Integer()  # how many threads run blocks
    shares = Integer()  # how many `Share`s the blocks are dealt into. With one, they start in order.
    grid = Integers(3)
    # void (host call's number, block, warp's first thread, mask of lanes, values: a row of lanes for each operand)
    host_callback = Pointer()
    sanitizer = Pointer()  # its `State`
    tracer = Pointer()  # its `TraceState`
    caller_is_worker = Integer()  # 0 if only the pool's own threads may run blocks
    # For the scheduler: the order, how many blocks any GPU has room for, and how many a worker's scratch memory holds.
    schedule_seed = Integer()
    sure_residents = Integer()
    most_residents = Integer()


class ArgumentLayout:
    """Where each argument lies, in bytes from the end of the `LaunchHeader`.

    First comes a word for each param: an array's address, or a scalar in its own type, padded with zeros. The hidden
    scalars count as params. Then comes a word for each array param, with its length in elements.
    """

    def __init__(self, params: Sequence[Scalar | Array]) -> None:
        arrays = [param for param in params if isinstance(param, Array)]
        self.values = {param: position * WORD for position, param in enumerate(params)}
        self.lengths = {array: position * WORD for position, array in enumerate(arrays, len(params))}
        self.launch_size = LaunchHeader.SIZE + (len(params) + len(arrays)) * WORD


class Share(Table):
    """A range of blocks. A worker starts on the same one in every launch, so its data stays in that core's cache."""

    next_block = Integer(alignment=CACHE_LINE)  # the first that no worker has claimed
    end = Integer()


class Control(Share):
    """What the workers of one launch have in common. It starts with an array of shares.

    The scheduler's blocks may wait for earlier ones, so it takes them all in order, by the first share's counter.
    """

    later_shares = Integers((MOST_SHARES - 1) * Share.SIZE // WORD)
    # Blocks from this one on must stop. Those below a faulting block go on, so the lowest fault is found.
    # Every block reads this, so it is kept off the cache line that workers contend for.
    stop_from = Integer(alignment=CACHE_LINE)
    # What blocks have loaded into paired panels, until their partners finish too. See `emit/block_tiles/pairs.py`.
    unmatched_lock = Integer(alignment=CACHE_LINE)
    unmatched_count = Integer()
    unmatched_keys = Integers(MOST_UNMATCHED)
    unmatched_hashes = Integers(MOST_UNMATCHED)
    unmatched_traps = Integers(MOST_UNMATCHED)


class Report(Table):
    """Why one worker stopped early."""

    trap = Integer()  # the number of a `Trap`, or 0 if there was none
    block = Integer()
    thread = Integer()
    base = Integer(signed=True)  # the address of the array that was accessed, or the extent of a dimension
    detail = Integer(signed=True)  # the access's offset from `base`, the index, the divisor, or a block
    # At a deadlock, for each role: the trap at which it waits, or 0 if it has ended; and the stage that it waits for.
    role_places = Integers(MOST_WARPGROUPS)
    role_stages = Integers(MOST_WARPGROUPS)
    on_poll = Pointer()  # an input: null, or a void (control) that this worker calls each time that it polls
    first_share = Integer()  # an input: the one that this worker starts on
