"""The arguments that a kernel with roles or an `ASSERT"` takes on a GPU, after all those that its interface lists.

They are the address of its trap record, the limit on its waits, and then its tensor maps.
"""

from typing import NamedTuple

from warpforth import dtypes
from warpforth.diagnostics.sites import Site
from warpforth.ir.block_tiles import PipeEnd
from warpforth.ir.types import Array, Scalar

# The address of 16 bytes of mapped host memory, or 0 to have nothing recorded.
TRAP_RECORD = Scalar("trap record", dtypes.I64)
# A thread's number below its site's, the block's three coordinates, and a value that depends on the site.
RECORD_FORMAT = "=IIHHI"
THREAD_BITS = 10
# The ticks after which a wait traps, or 0 for no limit. A tick is 2 ** TICK_BITS nanoseconds.
WAIT_LIMIT = Scalar("wait limit", dtypes.I64)
TICK_BITS = 24
SCALARS = (TRAP_RECORD, WAIT_LIMIT)

MAP_BYTES = 128
MAP_ALIGNMENT = 64
MOST_AXES = 5
MOST_BOX_SIDE = 256
MOST_EXTENT = 2**30  # of an array that has a map, which leaves room around it in a coordinate's 32 bits
MOST_STRIDE = 2**40  # in bytes


class TrapSite(NamedTuple):
    """A place where a kernel may trap: an `ASSERT`, or a wait for a stage, whose number is the value."""

    site: Site
    end: PipeEnd | None = None
    is_draining: bool = False  # the role has ended, and waits for what it has sent
    text: str | None = None  # that of an `ASSERT"`, whose integer is the value, saturated to 32 bits
    names_thread: bool = True  # a record has only the thread's x, which is not enough in every block


class Box(NamedTuple):
    """What one copy by the copy engine moves: a rectangle, which is row-major in shared memory."""

    rows: int
    columns: int
    swizzle: int  # the bytes in a row, which are 32, 64 or 128, as in `PanelLayout`


class TensorMap(NamedTuple):
    """A hidden argument that describes an array to the copy engine. The runtime encodes it for each launch."""

    array: Array
    box: Box

    def __str__(self) -> str:
        return f"{self.array} {self.box.rows}x{self.box.columns}"


class HiddenParams(NamedTuple):
    """What the runtime must know to supply one kernel's arguments."""

    trap_sites: tuple[TrapSite, ...]
    tensor_maps: tuple[TensorMap, ...]
