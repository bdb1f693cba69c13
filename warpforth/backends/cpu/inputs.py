"""What a thread knows from the start: its place in the launch, the scalars, and where the arrays are."""

from warpforth.backends import shared_memory
from warpforth.backends.cpu.abi import ALIGNMENT, SLOT, Launch
from warpforth.backends.cpu.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm_text import DOUBLE, I32, I64, PTR, Operand, constant
from warpforth.ir.nodes import Function
from warpforth.ir.types import Array, Register, Scalar

LAUNCH = Operand(PTR, "%launch")
SHARED = Operand(I64, "%shared")
# The block's index along x, y and z, then in the whole grid.
PLACE = Operand(PTR, "%place")
BLOCK_NUMBER = 3

Input = Register | Scalar | Array


class Inputs:
    def __init__(self, warp: Warp, function: Function) -> None:
        self._warp = warp
        self._positions = {param: position for position, param in enumerate(function.params)}
        self._shared = shared_memory.lay_out(function.shared, ALIGNMENT).offsets

    def read(self, what: Input) -> Form:
        code = self._warp.code
        if isinstance(what, Register):
            return self._register(*what)
        if what in self._positions:
            type = DOUBLE if isinstance(what, Scalar) and what.dtype.is_float else I64
            return code.load(type, code.offset(LAUNCH, (Launch.PARAMS + self._positions[what]) * SLOT))
        assert isinstance(what, Array)
        return code.binary("add", SHARED, self._shared[what])

    def _register(self, name: str, axis: int) -> Form:
        warp, code, gang = self._warp, self._warp.code, self._warp.gang
        if name == "bdim":
            return constant(I64, gang.block[axis])
        if name == "gdim":
            return code.load(I64, code.offset(LAUNCH, (Launch.GRID + axis) * SLOT))
        if name == "bid":
            return code.load(I64, code.offset(PLACE, axis * SLOT))

        def coordinate(thread: Operand) -> Operand:
            position = code.binary("udiv", code.cast("trunc", thread, I32), gang.period(axis))
            return code.cast("zext", code.binary("urem", position, gang.block[axis]), I64)

        if not gang.varies(axis):
            return coordinate(warp.first_thread)
        if (stride := gang.stride(axis)) is None:
            return Lanes(coordinate(warp.threads))
        return Rows(tuple(map(coordinate, warp.row_starts())), stride)
