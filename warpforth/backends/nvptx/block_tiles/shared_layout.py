"""Where a kernel's panels, the buffers that stage its stores, and its mbarriers lie in a GPU's shared memory.

Each is an array of bytes that comes before the kernel's own shared arrays. The memory starts at a multiple of
`PANEL_ALIGNMENT`, and the arrays before the mbarriers are multiples of that in size, so each is aligned.
"""

from warpforth import dtypes
from warpforth.backends.llvm import shared_memory
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BARRIER_BYTES, PANEL_ALIGNMENT, Panel, Pipe
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Function, Value
from warpforth.ir.types import Array, Pointer, Space
from warpforth.target import Target


def _bytes(name: str, size: int) -> Array:
    return Array(name, dtypes.U8, (size,), Space.SHARED)


def address_in(build: Builder, array: Array, offset: Value | int = 0) -> Value:
    """The address of a byte of a shared array."""
    start = build.op(opcodes.ADDRESS, attribute=array, type=Pointer(Space.SHARED, frozenset({array})))
    return build.op(opcodes.OFFSET, start, offset, type=start.type)


class SharedLayout:
    """Gives the addresses of one kernel's panels and mbarriers, and lends the memory that is left over."""

    def __init__(self, function: Function, target: Target) -> None:
        self._own = function.shared
        self._most_bytes = target.limits.shared_bytes
        # A panel's stages lie side by side.
        self._panels = {
            panel: _bytes(f"{panel} stages", pipe.stages * panel.size)
            for pipe in function.pipes
            for panel in pipe.panels
        }
        self._barriers = {pipe: _bytes(f"{pipe} barriers", 2 * pipe.stages * BARRIER_BYTES) for pipe in function.pipes}
        self._staging: dict[Array, None] = {}

    @property
    def arrays(self) -> tuple[Array, ...]:
        """All of the kernel's shared arrays, in order."""
        return (*self._panels.values(), *self._staging, *self._barriers.values(), *self._own)

    @property
    def spare_bytes(self) -> int:
        """How much more memory `staging` can give."""
        # The first term allows for the room that the driver may take to align the start.
        spare = self._most_bytes - PANEL_ALIGNMENT - shared_memory.lay_out(self.arrays).size
        return max(spare // PANEL_ALIGNMENT * PANEL_ALIGNMENT, 0)

    def staging(self, name: str, size: int) -> Array:
        """An array of spare memory, for `address_in`. Asking again with the same name and size gives the same one."""
        array = _bytes(f"{name} staging", shared_memory.round_up(size, PANEL_ALIGNMENT))
        assert array in self._staging or array.size <= self.spare_bytes
        self._staging[array] = None
        return array

    def array_of(self, panel: Panel) -> Array:
        """The array that holds all of a panel's stages."""
        return self._panels[panel]

    def panel(self, build: Builder, panel: Panel, slot: Value | int) -> Value:
        """The address of a panel in one slot of its pipe."""
        return address_in(build, self._panels[panel], build.op(opcodes.MUL, slot, panel.size))

    def full_barrier(self, build: Builder, pipe: Pipe, slot: Value | int) -> Value:
        """The address of the mbarrier whose phase ends when a slot has been filled."""
        return address_in(build, self._barriers[pipe], build.op(opcodes.MUL, slot, BARRIER_BYTES))

    def empty_barrier(self, build: Builder, pipe: Pipe, slot: Value | int) -> Value:
        """The address of the mbarrier whose phase ends when a slot has been released."""
        full = self.full_barrier(build, pipe, slot)
        return build.op(opcodes.OFFSET, full, pipe.stages * BARRIER_BYTES, type=full.type)
