"""Loads and stores in private arrays that all lanes index alike. Each element is a vector, and can be a register."""

from collections.abc import Sequence

from warpforth.backends.cpu.analysis.opcodes import VectorAccess
from warpforth.backends.cpu.emit.elements import Elements, stored
from warpforth.backends.cpu.emit.warp import Form, Lanes, Warp
from warpforth.backends.llvm.text import Operand
from warpforth.ir.nodes import Op


class PrivateVectors:
    def __init__(self, warp: Warp, elements: Elements, base: Operand) -> None:
        self._warp = warp
        self._elements = elements
        self._base = base

    def load(self, op: Op, offset: Form) -> Lanes:
        code, dtype = self._warp.code, op.attribute_as(VectorAccess).dtype
        vector = code.load(stored(dtype).times(self._warp.layout.lanes), self._address(op, offset), dtype.size)
        return Lanes(self._elements.widen(code, vector, dtype))

    def store(self, op: Op, args: Sequence[Form]) -> None:
        code, warp, dtype = self._warp.code, self._warp, op.attribute_as(VectorAccess).dtype
        vector, address = self._elements.narrow(code, warp.vector(args[0]), dtype), self._address(op, args[1])
        if not warp.is_full:
            vector = code.select(warp.mask, vector, code.load(vector.type, address, dtype.size))
        code.store(vector, address, dtype.size)

    def _address(self, op: Op, offset: Form) -> Operand:
        assert isinstance(offset, Operand)
        code = self._warp.code
        return code.offset(
            self._base,
            code.binary(
                "mul", code.binary("add", offset, op.attribute_as(VectorAccess).start), self._warp.layout.lanes
            ),
        )
