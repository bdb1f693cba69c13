"""Emits the operations that mean the same on every device, for a scalar or a vector.

None of them can give poison: integers wrap, and shifts and conversions are defined for every input.
"""

from collections.abc import Callable, Sequence

from warpforth import dtypes
from warpforth.backends.llvm.text import DOUBLE, FLOAT, I1, I32, I64, Code, Operand, Type, constant, integer
from warpforth.backends.llvm.wide_division import divide_wide
from warpforth.dtypes import CELL_MAX, CELL_MIN, DType
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Op, integer_of
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Precision

_BINARY = {
    opcodes.ADD: "add",
    opcodes.SUB: "sub",
    opcodes.MUL: "mul",
    opcodes.DIV: "sdiv",
    opcodes.REM: "srem",
    opcodes.UDIV: "udiv",
    opcodes.UREM: "urem",
    opcodes.AND: "and",
    opcodes.OR: "or",
    opcodes.XOR: "xor",
    opcodes.BOOL_AND: "and",
    opcodes.BOOL_OR: "or",
    opcodes.FDIV: "fdiv",
}
_FUSIBLE = {opcodes.FADD: "fadd", opcodes.FSUB: "fsub", opcodes.FMUL: "fmul"}
INTEGER_TESTS = {
    opcodes.EQ: "eq",
    opcodes.NE: "ne",
    opcodes.LT: "slt",
    opcodes.LE: "sle",
    opcodes.GT: "sgt",
    opcodes.GE: "sge",
    opcodes.ULT: "ult",
}
_TESTS = INTEGER_TESTS | {
    opcodes.FEQ: "oeq",
    opcodes.FNE: "une",
    opcodes.FLT: "olt",
    opcodes.FLE: "ole",
    opcodes.FGT: "ogt",
    opcodes.FGE: "oge",
}
_INTRINSICS = {
    opcodes.MIN: "smin",
    opcodes.MAX: "smax",
    opcodes.UMIN: "umin",
    opcodes.UMAX: "umax",
    opcodes.POPCOUNT: "ctpop",
    opcodes.BREV: "bitreverse",
    opcodes.BSWAP: "bswap",
    opcodes.FMAX: "maximum",
    opcodes.FMIN: "minimum",
    opcodes.FMAXNUM: "maximumnum",
    opcodes.FMINNUM: "minimumnum",
    opcodes.FABS: "fabs",
    opcodes.FSQRT: "sqrt",
    opcodes.FLOOR: "floor",
    opcodes.FCEIL: "ceil",
    opcodes.FROUND: "rint",
    opcodes.FTRUNC: "trunc",
    opcodes.FMA: "fma",
}
_NEVER_POISON = constant(I1, False)


def extend(code: Code, element: Operand, dtype: DType) -> Operand:
    """Extends an integer element to a 64-bit cell."""
    if dtype == dtypes.BOOL:
        return code.cast("sext", code.compare("ne", element, 0), I64)
    return code.cast("zext" if dtype.is_unsigned else "sext", element, I64)


class Arithmetic:
    """Emits pure operations on numbers. With `llvm_may_fuse`, LLVM chooses which products fuse with a sum."""

    def __init__(self, code: Code, precision: Precision, ranges: Ranges, *, llvm_may_fuse: bool = False) -> None:
        self.float = FLOAT if precision.is_single else DOUBLE
        self._float_bits = integer(precision.dtype.size)
        self._code = code
        self._ranges = ranges
        self._fusing_flag = " contract" if llvm_may_fuse else ""

    def type_of(self, basic: object) -> Type:
        return self.float if basic is opcodes.FLOAT else I1 if basic is opcodes.BOOL else I64

    def compute(self, op: Op, args: Sequence[Operand]) -> Operand:
        code, opcode = self._code, op.opcode
        if opcode in _BINARY:
            return code.binary(_BINARY[opcode], *args)
        if opcode in _FUSIBLE:
            return code.binary(_FUSIBLE[opcode] + self._fusing_flag, *args)
        if opcode in _TESTS:
            return code.compare(_TESTS[opcode], *args)
        if opcode in _INTRINSICS:
            return code.intrinsic(_INTRINSICS[opcode], *args)
        match opcode:
            case opcodes.CROSSES_LIMIT:
                index, limit, step = args
                return _crosses_limit(code, index, limit, step, integer_of(op.args[2]))
            case opcodes.INT_TO_FLOAT:
                is_narrow = self._ranges.of(op.args[0]).within(dtypes.I32.integers)  # which converts faster
                return code.cast("sitofp", code.cast("trunc", args[0], I32 if is_narrow else I64), self.float)
            case opcodes.FLOAT_BITS:
                return code.cast("zext", code.cast("bitcast", args[0], self._float_bits), I64)
            case opcodes.BITS_FLOAT:
                return code.cast("bitcast", code.cast("trunc", args[0], self._float_bits), self.float)
        return _OTHERS[opcode](code, *args)


def _crosses_limit(code: Code, index: Operand, limit: Operand, step: Operand, known_step: int | None) -> Operand:
    if known_step == 1:  # the form in which LLVM knows a counted loop
        return code.compare("eq", code.binary("add", index, 1), limit)
    past_limit = code.binary("sub", index, limit)
    upward = code.compare("ult", code.binary("xor", past_limit, -1), step)
    downward = code.compare("ult", past_limit, code.binary("sub", constant(step.type, 0), step))
    return code.select(code.compare("sge", step, 0), upward, downward)


def _shift(instruction: str) -> Callable[[Code, Operand, Operand], Operand]:
    def shift(code: Code, bits: Operand, distance: Operand) -> Operand:
        # Not a select of 0: LLVM 22 turns that into a PTX shift, which reads only 32 bits of the distance.
        shifted = code.binary(instruction, bits, code.intrinsic("umin", distance, 63))
        return code.binary(instruction, shifted, code.cast("zext", code.compare("ugt", distance, 63), I64))

    return shift


def _rotate(funnel_shift: str) -> Callable[[Code, Operand, Operand], Operand]:
    def rotate(code: Code, cell: Operand, count: Operand) -> Operand:
        bits = code.cast("trunc", cell, I32)
        return code.cast("zext", code.intrinsic(funnel_shift, bits, bits, code.cast("trunc", count, I32)), cell.type)

    return rotate


def _truncate(code: Code, number: Operand) -> Operand:
    """Converts a float to an integer, saturating. LLVM's `fptosi.sat` would be scalarised for a vector."""
    result = code.cast("fptosi", number, I64)
    result = code.select(code.compare("oge", number, 2.0**63), CELL_MAX, result)
    result = code.select(code.compare("olt", number, -(2.0**63)), CELL_MIN, result)
    return code.select(code.compare("uno", number, number), 0, result)


def _high_product(extension: str) -> Callable[[Code, Operand, Operand], Operand]:
    def multiply(code: Code, left: Operand, right: Operand) -> Operand:
        product = code.binary("mul", *(code.cast(extension, each, Type("i128")) for each in (left, right)))
        return code.cast("trunc", code.binary("lshr", product, 64), I64)

    return multiply


def _left_over(code: Code, dividend: Operand, quotient: Operand, divisor: Operand) -> Operand:
    return code.binary("sub", dividend, code.binary("mul", quotient, divisor))


def _dot_of_bytes(code: Code, left: Operand, right: Operand) -> Operand:
    def byte(cell: Operand, number: int) -> Operand:
        return code.binary("ashr", code.binary("shl", code.cast("trunc", cell, I32), 24 - 8 * number), 24)

    total = constant(left.type.of(I32), 0)
    for number in range(4):
        total = code.binary("add", total, code.binary("mul", byte(left, number), byte(right, number)))
    return code.cast("sext", total, I64)


_OTHERS: dict[Opcode, Callable[..., Operand]] = {
    opcodes.ASHR: lambda code, bits, distance: code.binary("ashr", bits, code.intrinsic("umin", distance, 63)),
    opcodes.ABS: lambda code, number: code.intrinsic("abs", number, _NEVER_POISON),
    opcodes.CLZ: lambda code, bits: code.intrinsic("ctlz", bits, _NEVER_POISON),
    opcodes.MULHI: _high_product("sext"),
    opcodes.UMULHI: _high_product("zext"),
    opcodes.WIDE_UDIV: divide_wide,
    opcodes.REMAINDER: _left_over,
    opcodes.MODULUS: _left_over,
    opcodes.DOT4: _dot_of_bytes,
    opcodes.SHL: _shift("shl"),
    opcodes.SHR: _shift("lshr"),
    opcodes.ROTL32: _rotate("fshl"),
    opcodes.ROTR32: _rotate("fshr"),
    opcodes.NOT: lambda code, truth: code.binary("xor", truth, True),
    opcodes.FLAG: lambda code, truth: code.cast("sext", truth, I64),
    opcodes.SELECT: Code.select,
    opcodes.FNEG: lambda code, number: code.value(number.type, f"fneg {number}"),
    opcodes.FRSQRT: lambda code, number: code.binary("fdiv", constant(number.type, 1), code.intrinsic("sqrt", number)),
    opcodes.FLOAT_TO_INT: _truncate,
}
