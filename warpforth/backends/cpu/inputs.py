"""What a thread knows from the start: its place in the launch, the scalars, and where the arrays are."""

from warpforth.backends.cpu.abi import SLOT, Launch
from warpforth.backends.cpu.elements import stored
from warpforth.backends.cpu.layout import Layout
from warpforth.backends.cpu.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm import arithmetic
from warpforth.backends.llvm.text import I32, I64, PTR, Operand, Type, constant
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, Register, RegisterKind
from warpforth.ir.nodes import Function, Op
from warpforth.ir.types import Array, Scalar
from warpforth.limits import WARP

LAUNCH = Operand(PTR, "%launch")
SHARED = Operand(I64, "%shared")
# The block's index along x, y and z, then in the whole grid. Then the latest barrier that lies before an `EXIT`
# taken in this round, and a thread that took it. Then a hash of the iterations in which a warp has reached its barrier,
# and the worker's fuel.
PLACE = Operand(PTR, "%place")
BLOCK_NUMBER, SKIPPED, SKIPPER, ITERATIONS, FUEL, PLACE_SLOTS = range(3, 9)


class Inputs:
    def __init__(self, warp: Warp, function: Function, layout: Layout, float_type: Type) -> None:
        self._warp = warp
        self._slots = {param: Launch.PARAMS + 2 * position for position, param in enumerate(function.params)}
        self._offsets = layout.offsets
        self._float = float_type

    def read(self, op: Op) -> Form:
        if op.opcode is opcodes.REGISTER:
            return self._register(op.attribute_as(Register))
        code, what = self._warp.code, op.attribute_as(Scalar) if op.opcode is opcodes.PARAM else op.attribute_as(Array)
        if isinstance(what, Array) and what not in self._slots:
            return code.binary("add", SHARED, self._offsets[what])
        slot = code.offset(LAUNCH, (self._slots[what] + (op.opcode is opcodes.LENGTH)) * SLOT)
        if op.opcode is not opcodes.PARAM:
            return code.load(I64, slot)
        scalar = code.load(stored(what.dtype), slot)
        return (
            code.resize_float(scalar, self._float)
            if what.dtype.is_float
            else arithmetic.extend(code, scalar, what.dtype)
        )

    def _register(self, register: Register) -> Form:
        warp, code, gang = self._warp, self._warp.code, self._warp.gang
        kind, axis = register
        if register == WARP_ID:
            return code.binary("udiv", warp.first_thread, WARP)
        if register == LANE:
            firsts = tuple(code.binary("urem", start, WARP) for start in warp.row_starts())
            return Rows(firsts, 1) if gang.lanes > 1 else firsts[0]
        if kind is RegisterKind.BDIM:
            return constant(I64, gang.block[axis])
        if kind is RegisterKind.GDIM:
            return code.load(I64, code.offset(LAUNCH, (Launch.GRID + axis) * SLOT))
        if kind is RegisterKind.BID:
            return code.load(I64, code.offset(PLACE, axis * SLOT))

        def coordinate(thread: Operand) -> Operand:
            position = code.binary("udiv", code.cast("trunc", thread, I32), gang.period(axis))
            return code.cast("zext", code.binary("urem", position, gang.block[axis]), I64)

        if not gang.varies(axis):
            return coordinate(warp.first_thread)
        if (stride := gang.stride(axis)) is None:
            return Lanes(coordinate(warp.threads))
        return Rows(tuple(map(coordinate, warp.row_starts())), stride)
