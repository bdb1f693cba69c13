"""Conversions between an element in a GPU's memory and a value on the stack."""

from collections.abc import Iterable, Mapping, Sequence

from warpforth import dtypes
from warpforth.backends.llvm import arithmetic, narrow_floats
from warpforth.backends.llvm.text import (
    BFLOAT,
    DOUBLE,
    FLOAT,
    HALF,
    I8,
    I16,
    I32,
    Code,
    Operand,
    Type,
    constant,
    integer,
)
from warpforth.dtypes import F8_TYPES, DType

_FLOATS = {dtypes.F16: HALF, dtypes.BF16: BFLOAT, dtypes.F32: FLOAT, dtypes.F64: DOUBLE}
FIRST_WITH_F8 = 89
# The intrinsics that convert two 8-bit floats at once.
_DECODERS = {dtypes.F8E4M3: "llvm.nvvm.e4m3x2.to.f16x2.rn", dtypes.F8E5M2: "llvm.nvvm.e5m2x2.to.f16x2.rn"}
_ENCODERS = {dtypes.F8E4M3: "llvm.nvvm.ff.to.e4m3x2.rn", dtypes.F8E5M2: "llvm.nvvm.ff.to.e5m2x2.rn"}


def stored(dtype: DType) -> Type:
    """The LLVM type of an element in memory."""
    return _FLOATS.get(dtype) or integer(dtype.size)


def converts_f8(called: Iterable[str]) -> bool:
    """Whether code that calls these functions uses the instructions for 8-bit floats."""
    return not {*_DECODERS.values(), *_ENCODERS.values()}.isdisjoint(called)


class Elements:
    """Converts elements for one precision and architecture. It also serves `llvm.atomics`."""

    addable: Mapping[DType, Type] = {dtype: type for dtype, type in _FLOATS.items() if dtype != dtypes.BF16}

    def __init__(self, float_type: Type, architecture: int) -> None:
        self._float = float_type
        self._in_pairs = F8_TYPES if architecture >= FIRST_WITH_F8 else ()

    def widen(self, code: Code, elements: Sequence[Operand], dtype: DType) -> list[Operand]:
        """Turns stored elements into cells, or into floats of the kernel's precision."""
        if not dtype.is_float:
            return [arithmetic.extend(code, each, dtype) for each in elements]
        if dtype in self._in_pairs:
            elements = [half for pair in _pairs(elements) for half in _decode_pair(code, pair, dtype)]
        elif dtype in F8_TYPES:
            elements = [self.decode(code, each, dtype) for each in elements]
        return [code.resize_float(each, self._float) for each in elements]

    def narrow(self, code: Code, values: Sequence[Operand], dtype: DType) -> list[Operand]:
        """Turns values on the stack into stored elements."""
        if not dtype.is_float:
            return [code.cast("trunc", value, stored(dtype)) for value in values]
        if dtype in self._in_pairs:
            return [byte for pair in _pairs(values) for byte in _encode_pair(code, pair, dtype)]
        if dtype in F8_TYPES:
            return [narrow_floats.encode_f8(code, value, dtype) for value in values]
        return [code.resize_float(value, stored(dtype)) for value in values]

    def decode(self, code: Code, bits: Operand, dtype: DType) -> Operand:
        if dtype in self._in_pairs:
            return code.resize_float(_decode_pair(code, [bits], dtype)[0], FLOAT)
        if dtype in F8_TYPES:
            return narrow_floats.decode_f8(code, bits, dtype, self.decode)
        return code.resize_float(code.cast("bitcast", bits, stored(dtype)), DOUBLE if dtype == dtypes.F64 else FLOAT)

    def encode(self, code: Code, number: Operand, dtype: DType) -> Operand:
        return code.cast("bitcast", self.narrow(code, [number], dtype)[0], integer(dtype.size))


def _pairs(operands: Sequence[Operand]) -> list[Sequence[Operand]]:
    return [operands[start : start + 2] for start in range(0, len(operands), 2)]


def _decode_pair(code: Code, pair: Sequence[Operand], dtype: DType) -> list[Operand]:
    """Turns one or two 8-bit floats into f16s."""
    packed = code.cast("zext", pair[0], I16) if len(pair) == 1 else code.value(I16, f"bitcast {code.pack(pair)} to i16")
    halves = code.call(HALF.times(2), _DECODERS[dtype], packed)
    return [code.lane(halves, n) for n in range(len(pair))]


def _encode_pair(code: Code, pair: Sequence[Operand], dtype: DType) -> list[Operand]:
    """Rounds one or two numbers to 8-bit floats."""
    low, high, *_ = *(_to_odd_f32(code, each) for each in pair), constant(FLOAT, 0)
    packed = code.call(I16, _ENCODERS[dtype], high, low)
    both = code.value(I8.times(2), f"bitcast {packed} to {I8.times(2)}")
    return [code.lane(both, n) for n in range(len(pair))]


def _to_odd_f32(code: Code, number: Operand) -> Operand:
    """Truncates a number to f32, and sets the last bit if any were lost. To round that is to round the number once."""
    if number.type == FLOAT:
        return number
    truncated = code.call(FLOAT, "llvm.nvvm.d2f.rz", number)
    is_inexact = code.cast("zext", code.compare("one", code.resize_float(truncated, DOUBLE), number), I32)
    return code.cast("bitcast", code.binary("or", code.cast("bitcast", truncated, I32), is_inexact), FLOAT)
