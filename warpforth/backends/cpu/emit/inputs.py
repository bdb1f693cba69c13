"""Reads what a thread knows from the start: its place in the launch, the scalars, and the arrays' addresses."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import ArgumentLayout, LaunchHeader
from warpforth.backends.cpu.analysis.memory_layout import MemoryLayout
from warpforth.backends.cpu.emit.calling import BLOCK, LAUNCH, SHARED, BlockState
from warpforth.backends.cpu.emit.elements import stored
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm import arithmetic, constant_tables
from warpforth.backends.llvm.text import I32, I64, PTR, Operand, Type, constant
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, Register, RegisterKind
from warpforth.ir.nodes import Op
from warpforth.ir.types import Array, Scalar
from warpforth.limits import WARP


class Inputs:
    def __init__(
        self, warp: Warp, arguments: ArgumentLayout, memory: MemoryLayout, float_type: Type, tables: Sequence[Array]
    ) -> None:
        self._warp = warp
        self._arguments = arguments
        self._offsets = memory.offsets
        self._float = float_type
        self._tables = {table: constant_tables.define(warp.code.module, table, n) for n, table in enumerate(tables)}

    def read(self, op: Op) -> Form:
        """The value of an operation that is in `CONSTANT_FOR_A_THREAD`."""
        if op.opcode is opcodes.REGISTER:
            return self._register(op.attribute_as(Register))
        code = self._warp.code
        what = op.attribute_as(Scalar) if op.opcode is opcodes.PARAM else op.attribute_as(Array)
        if isinstance(what, Array) and what in self._tables:
            return code.cast("ptrtoint", Operand(PTR, self._tables[what]), I64)
        if isinstance(what, Array) and what not in self._arguments.values:
            return code.binary("add", SHARED, self._offsets[what])
        offset = (
            self._arguments.lengths[op.attribute_as(Array)]
            if op.opcode is opcodes.LENGTH
            else self._arguments.values[what]
        )
        argument = code.offset(LAUNCH, LaunchHeader.SIZE + offset)
        if op.opcode is not opcodes.PARAM:
            return code.load(I64, argument)
        scalar = code.load(stored(what.dtype), argument)
        return (
            code.resize_float(scalar, self._float)
            if what.dtype.is_float
            else arithmetic.extend(code, scalar, what.dtype)
        )

    def _register(self, register: Register) -> Form:
        warp, code, layout = self._warp, self._warp.code, self._warp.layout
        kind, axis = register
        if register == WARP_ID:
            return code.binary("udiv", warp.first_thread, WARP)
        if register == LANE:
            firsts = tuple(code.binary("urem", start, WARP) for start in warp.row_starts())
            return Rows(firsts, 1) if layout.lanes > 1 else firsts[0]
        if kind is RegisterKind.BDIM:
            return constant(I64, layout.block[axis])
        if kind is RegisterKind.GDIM:
            return TableRef(code, LAUNCH).array(LaunchHeader.grid)[axis]
        if kind is RegisterKind.BID:
            return TableRef(code, BLOCK).array(BlockState.coordinates)[axis]

        def coordinate(thread: Operand) -> Operand:
            position = code.binary("udiv", code.cast("trunc", thread, I32), layout.period(axis))
            return code.cast("zext", code.binary("urem", position, layout.block[axis]), I64)

        if not layout.varies(axis):
            return coordinate(warp.first_thread)
        if (stride := layout.stride(axis)) is None:
            return Lanes(coordinate(warp.threads))
        return Rows(tuple(map(coordinate, warp.row_starts())), stride)
