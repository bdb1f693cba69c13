"""Checks that the lanes which must run a word together are all there."""

from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.analysis.opcodes import ON_PIPES, ON_TILES
from warpforth.backends.cpu.emit.calling import FRAME, FrameHeader
from warpforth.backends.cpu.emit.shuffles import lanes_of_active_groups
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.llvm.text import Operand
from warpforth.ir import opcodes
from warpforth.ir.attributes import LaneGroup
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Op


def trap_for_absent_lanes(op: Op) -> Trap:
    if op.opcode is opcodes.BARRIER:
        return Trap(Cause.BARRIER, op.site)
    if isinstance(op.attribute, BlockRole):
        return Trap(Cause.ROLE_WORD, op.site, op.attribute)
    if op.opcode in ON_TILES or op.opcode in ON_PIPES:
        return Trap(Cause.TILE if op.opcode in ON_TILES else Cause.PIPE_WORD, op.site)
    return Trap(Cause.GROUP_WORD if isinstance(op.attribute, LaneGroup) else Cause.WARP_WORD, op.site)


class Convergence:
    def __init__(self, warp: Warp, *, threads_may_end: bool) -> None:
        self._warp = warp
        self._code = warp.code
        self.threads_may_end = threads_may_end

    def live(self) -> Operand:
        """The mask of the lanes that were launched and have not taken an `EXIT`."""
        warp = self._warp
        return (
            warp.mask_of(TableRef(self._code, FRAME)[FrameHeader.live_lanes]) if self.threads_may_end else warp.launched
        )

    def needed_by(self, op: Op) -> Operand:
        """The live lanes that must run an operation together."""
        if isinstance(op.attribute, LaneGroup):
            return self._code.binary("and", self.live(), lanes_of_active_groups(self._warp, op.attribute.size))
        return self.live()

    def check(self, op: Op) -> None:
        """Traps if an operation other than a barrier lacks a lane that it needs."""
        warp = self._warp
        if op.opcode is opcodes.FULL_WARP:
            self.require(warp.launched, self.live(), Trap(Cause.ENDED, op.site))
        if op.opcode in ON_TILES or op.opcode in ON_PIPES:
            # A lane that was never launched is no thread to report, so one that is here stands in.
            if warp.layout.is_padded:
                with warp.trap_if(self._code.binary("xor", warp.all(warp.launched), True), trap_for_absent_lanes(op)):
                    pass
            self.require(warp.all_lanes, warp.mask, trap_for_absent_lanes(op))
        elif op.opcode in opcodes.WARP_WIDE:
            self.require(self.needed_by(op), warp.mask, trap_for_absent_lanes(op))

    def require(self, needed: Operand, present: Operand, trap: Trap | int) -> None:
        """Traps unless the masks `needed` and `present` are equal."""
        if not self._warp.is_full and needed != present:
            with self._warp.trap_if(self._code.binary("xor", needed, present), trap):
                pass
