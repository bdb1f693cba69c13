"""Passes each operation of block tiles to the code that writes it, and writes the accesses to a sum's elements."""

from collections.abc import Sequence

from warpforth import dtypes
from warpforth.backends.cpu.analysis.block_tiles import opcodes as own
from warpforth.backends.cpu.emit.block_tiles import agreement, fills, pairs, products, reductions
from warpforth.backends.cpu.emit.block_tiles.functions import VectorUnit
from warpforth.backends.cpu.emit.block_tiles.packing import Packer, as_factor
from warpforth.backends.cpu.emit.elements import Elements, stored
from warpforth.backends.cpu.emit.warp import Form, Lanes, Warp
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.text import PTR, Operand
from warpforth.dtypes import DType
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.nodes import Op


class BlockTiles:
    def __init__(self, warp: Warp, elements: Elements, options: Options) -> None:
        self._warp = warp
        self._code = warp.code
        self._elements = elements
        self._unit = VectorUnit.of(options.processor)
        self._packer = Packer(options.processor, elements)
        self._fma = options.fma and options.processor.has_fma

    def emit(self, op: Op, args: Sequence[Form]) -> Form | None:
        code, warp = self._code, self._warp
        match op.opcode:
            case own.TOGETHER:
                return agreement.together(warp, op, self._pointer(args[0]), args[1])
            case own.LEAVE_ROLE:
                return agreement.leave_role(warp, op, self._pointer(args[0]))
            case own.LAST_TO_SEND:
                return fills.last_to_send(code, op.attribute_as(BlockRole), self._pointer(args[0]))
            case own.NOTE_LOAD:
                fills.note_load(warp, op, self._pointer(args[0]), self._scalar(args[1]))
            case own.NOTE_STORE:
                fills.note_store(warp, *args)
            case own.CHECK_FILLED:
                return fills.check_filled(warp, op, *map(self._pointer, args))
            case own.NOTE_PAIRED:
                pairs.note_paired(warp, op, self._pointer(args[0]), self._scalar(args[1]))
            case own.CHECK_PAIRED:
                pairs.check_paired(warp, op, self._pointer(args[0]), self._scalar(args[1]))
            case own.PACK_PANEL:
                operands = [*map(self._pointer, args[:3]), *map(self._scalar, args[3:])]
                self._packer.pack(code, op.attribute_as(own.Fill), *operands)
            case own.PRODUCT:
                shape = op.attribute_as(own.Multiplication)
                operands = [*map(self._pointer, args[:4]), self._scalar(args[4])]
                products.multiply(code, self._unit, shape, *operands, fma=self._fma)
            case own.REDUCE_ROWS:
                reductions.reduce_rows(code, self._unit, op.attribute_as(own.Reduction), *map(self._pointer, args))
            case own.SUM_VECTOR_STORE:
                dtype, length = op.attribute_as(own.Run)
                code.store(self._rounded(code.slice(warp.vector(args[0]), 0, length), dtype), self._pointer(args[1]))
            case own.SUM_VECTOR_LOAD:
                dtype, length = op.attribute_as(own.Run)
                loaded = code.load(stored(dtype).times(length), self._pointer(args[0]))
                # No lane gets padding, which may hold subnormals. Those are slow on some processors.
                loaded = warp.fill_inactive(code.concatenate([loaded] * (warp.layout.lanes // length)), 0)
                return Lanes(self._elements.widen(code, loaded, dtype))
            case own.SUM_SCALAR_LOAD:
                dtype = op.attribute_as(DType)
                return self._elements.widen(code, code.load(stored(dtype), self._pointer(args[0]), dtype.size), dtype)
        return None

    def _rounded(self, values: Operand, dtype: DType) -> Operand:
        """What a buffer holds for a sum of this type. One that is a left operand holds f32, as a packed panel does."""
        bits = self._elements.narrow(self._code, values, dtypes.F32 if dtype == dtypes.TF32 else dtype)
        return as_factor(self._code, self._elements, bits, dtype) if dtype.is_float else bits

    def _scalar(self, form: Form) -> Operand:
        """An operand on which the lanes have been found to agree."""
        warp = self._warp
        return form if isinstance(form, Operand) else self._code.lane(warp.vector(form), warp.first_lane(warp.mask))

    def _pointer(self, form: Form) -> Operand:
        return self._code.cast("inttoptr", self._scalar(form), PTR)
