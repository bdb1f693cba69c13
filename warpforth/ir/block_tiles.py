"""What a header declares for block tiles, and the types and attributes of their operations. See docs/block-tiles.md."""

from collections.abc import Iterable
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.dtypes import DType

WARPGROUP = 4 * limits.WARP  # threads
ROWS_OF_A_WARPGROUP = 64  # in a sum
MOST_COLUMNS = 256  # of a sum
SIDE_STEP = 16  # the sides of panels and sums are multiples of this
MOST_STAGES = 16
MOST_WARPGROUPS = 8  # in a block
BAND_ROWS = 16  # of the part of a panel that `X[]LOAD-BAND` fills
MOST_BANDS = 64  # of a panel that it fills
PANEL_ALIGNMENT = 1024  # in bytes: the period of the widest swizzle
BARRIER_BYTES = 8
# What `setmaxnreg` can give a thread on sm_90.
FEWEST_REGISTERS, MOST_REGISTERS, REGISTER_STEP = 24, 256, 8
_REGISTER_FILE = 64 * 1024

PANEL_TYPES = (dtypes.F16, dtypes.BF16, *dtypes.F8_TYPES, dtypes.I8, dtypes.U8, dtypes.F32, dtypes.TF32)


class BlockRole(NamedTuple):
    """A run of the block's warpgroups that do one job."""

    name: str
    first: int  # warpgroup
    groups: int
    takes_turns: bool = False

    @property
    def threads(self) -> range:
        return range(self.first * WARPGROUP, (self.first + self.groups) * WARPGROUP)

    @property
    def warps(self) -> range:
        return range(self.threads.start // limits.WARP, self.threads.stop // limits.WARP)

    @property
    def rows(self) -> int:
        """The rows of each sum that the role holds."""
        return self.groups * ROWS_OF_A_WARPGROUP

    def __str__(self) -> str:
        return self.name


class Panel(NamedTuple):
    """A matrix that each stage of a pipe has, in shared memory."""

    name: str
    dtype: DType
    rows: int
    columns: int
    pipe: str  # its name
    is_paired: bool = False  # blocks 2n and 2n+1 load the same into it, so a cluster may fetch it once

    @property
    def element(self) -> DType:
        """The type of its elements in memory."""
        return dtypes.F32 if self.dtype == dtypes.TF32 else self.dtype

    @property
    def bands(self) -> int:
        return self.rows // BAND_ROWS

    @property
    def size(self) -> int:
        """Its bytes in one stage, up to the next panel."""
        return -(-self.rows * self.columns * self.dtype.size // PANEL_ALIGNMENT) * PANEL_ALIGNMENT

    def __str__(self) -> str:
        return self.name


class Pipe(NamedTuple):
    """A ring of stages, which one role fills and another reads."""

    name: str
    stages: int
    sender: BlockRole
    receiver: BlockRole
    panels: tuple[Panel, ...] = ()

    def __str__(self) -> str:
        return self.name


class Declarations(NamedTuple):
    """A kernel's roles and pipes."""

    roles: tuple[BlockRole, ...]
    pipes: tuple[Pipe, ...]


class PipeEnd(NamedTuple):
    """One end of a pipe. It is also the kind of a stage that is held there."""

    pipe: Pipe
    is_sending: bool

    @property
    def role(self) -> BlockRole:
        return self.pipe.sender if self.is_sending else self.pipe.receiver

    def __str__(self) -> str:
        return f"{self.pipe}.{'sending' if self.is_sending else 'receiving'}"


class PanelView(NamedTuple):
    """The kind of a panel on the stack."""

    panel: Panel
    is_reserved: bool  # and not received
    is_transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.panel.rows, self.panel.columns
        return (columns, rows) if self.is_transposed else (rows, columns)

    def __str__(self) -> str:
        return f"{self.panel}.transposed" if self.is_transposed else str(self.panel)


class WideSum(NamedTuple):
    """The type of a sum. Its elements are f32 or i32, or a panel's type once it is rounded to be a left operand."""

    dtype: DType
    rows: int
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    def __str__(self) -> str:
        return f"{self.dtype}[{self.rows},{self.columns}]"


class Product(NamedTuple):
    """The operands of a product. The left is a panel, or a sum that has been rounded."""

    left: PanelView | WideSum
    right: PanelView

    def __str__(self) -> str:
        return f"{self.left} {self.right}"


def shared_bytes(pipes: Iterable[Pipe]) -> int:
    """The shared memory that a GPU needs for some pipes: their panels, their barriers, and room to align them."""
    total = sum(pipe.stages * (sum(panel.size for panel in pipe.panels) + 2 * BARRIER_BYTES) for pipe in pipes)
    return total + PANEL_ALIGNMENT if total else 0


def starting_registers(roles: Iterable[BlockRole]) -> int:
    """The most registers that each thread of a block can start with. With `setmaxnreg`, ptxas gives it them all."""
    threads = WARPGROUP * sum(role.groups for role in roles)
    return min(_REGISTER_FILE // threads // REGISTER_STEP * REGISTER_STEP, MOST_REGISTERS)
