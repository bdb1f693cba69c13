"""The blocks and loops that are open where the warp function is being written."""

from warpforth.backends.cpu.emit.calling import Status
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.llvm.text import Operand, Variable
from warpforth.ir.nodes import Block, Loop


class OpenScopes:
    def __init__(self, warp: Warp) -> None:
        self._warp = warp
        self.labels: dict[Block | Loop, str] = {}  # where a branch to each goes
        self.waiting: dict[Block, Variable] = {}  # the lanes at the end of each split block, the innermost last
        self.loops: list[Loop] = []  # the innermost last

    def go_to_waiting_lanes(self) -> None:
        """With no lane active, goes to the nearest place where some may be waiting, or else ends the warp."""
        if self.waiting:
            self._warp.code.jump(self.labels[next(reversed(self.waiting))])
        else:
            self._warp.stop(Status.EXITED)

    def leave_if_empty(self, mask: Operand) -> None:
        with self._warp.code.leaving_if(self._warp.none(mask)):
            self.go_to_waiting_lanes()
