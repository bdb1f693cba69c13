"""Conversions between an element's bits and a value on the stack, for a scalar or a vector."""

from collections.abc import Mapping

from warpforth import dtypes
from warpforth.backends.cpu.math import halves
from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm import arithmetic, narrow_floats
from warpforth.backends.llvm.text import DOUBLE, FLOAT, HALF, I16, I32, Code, Operand, Type, integer
from warpforth.dtypes import DType

_NATIVE = {dtypes.F32: FLOAT, dtypes.F64: DOUBLE}


def stored(dtype: DType) -> Type:
    """The LLVM type in which an element is loaded and stored."""
    return _NATIVE.get(dtype) or integer(dtype.size)


class Elements:
    """Converts elements for one precision and processor. It also serves `llvm.atomics`."""

    addable: Mapping[DType, Type] = _NATIVE

    def __init__(self, float_type: Type, processor: Processor) -> None:
        self._float = float_type
        # Without such an instruction LLVM would call a library that may be absent.
        self._converts_f16 = processor.has("f16c", "fp-armv8")

    def widen(self, code: Code, element: Operand, dtype: DType) -> Operand:
        """Turns a stored element into a value on the stack."""
        if not dtype.is_float:
            return arithmetic.extend(code, element, dtype)
        return code.resize_float(self.decode(code, element, dtype), self._float)

    def narrow(self, code: Code, value: Operand, dtype: DType) -> Operand:
        """Turns a value on the stack into a stored element."""
        if dtype in _NATIVE:
            return code.resize_float(value, _NATIVE[dtype])
        return self.encode(code, value, dtype) if dtype.is_float else code.cast("trunc", value, stored(dtype))

    def decode(self, code: Code, bits: Operand, dtype: DType) -> Operand:
        """Turns a float's bits into an f32 or an f64 of the same value."""
        if dtype in _NATIVE:
            return code.cast("bitcast", bits, _NATIVE[dtype])
        if dtype in dtypes.F8_TYPES:
            return narrow_floats.decode_f8(code, bits, dtype, self.decode)
        if dtype == dtypes.BF16:
            return code.cast("bitcast", code.binary("shl", code.cast("zext", bits, I32), 16), FLOAT)
        if self._converts_f16 and not bits.type.lanes:
            # x86 loads a lone half into part of a register, and so waits for whatever last wrote the rest of it.
            several = code.intrinsic("arithmetic.fence", code.splat(code.cast("bitcast", bits, HALF), 8))
            return code.lane(code.resize_float(several, FLOAT), 0)
        if self._converts_f16:
            return code.resize_float(code.cast("bitcast", bits, HALF), FLOAT)
        return code.resize_float(halves.widen(code, bits, dtypes.FORMATS[dtype]), FLOAT)

    def encode(self, code: Code, number: Operand, dtype: DType) -> Operand:
        """Rounds a number to a float type, and returns its bits."""
        if dtype in _NATIVE:
            return code.cast("bitcast", code.resize_float(number, _NATIVE[dtype]), integer(dtype.size))
        if dtype in dtypes.F8_TYPES:
            return narrow_floats.encode_f8(code, number, dtype)
        if number.type.element == "float" and dtype == dtypes.BF16:
            return halves.bf16_of_f32(code, number)
        if number.type.element == "float" and self._converts_f16:
            return code.cast("bitcast", code.resize_float(number, HALF), I16)
        return halves.narrow(code, code.resize_float(number, DOUBLE), dtypes.FORMATS[dtype])
