"""The words of IEEE 754 arithmetic. Floats are on the same stack as integers."""

import math

from warpforth.ir import opcodes
from warpforth.ir.opcodes import Opcode
from warpforth.words.emitters import alias, comparison, constant, operation, with_operand
from warpforth.words.word import Need, Primitive


def _unary(name: str, opcode: Opcode, description: str) -> Primitive:
    return Primitive(name, "f1 -- f2", description, operation(opcode))


def _binary(name: str, opcode: Opcode, description: str, integer_word: str | None = None) -> Primitive:
    return Primitive(name, "f1 f2 -- f3", description, operation(opcode), counterpart=integer_word)


def _compare(name: str, opcode: Opcode, relation: str, for_nan: str = "False") -> Primitive:
    description = f"True (-1) if `f1` {relation} `f2`. {for_nan} if either is a NaN."
    return Primitive(name, "f1 f2 -- flag", description, comparison(opcode), counterpart=name[1:])


_FLOG = _unary("FLOG", opcodes.FLOG, "The natural logarithm.")
_FNEG = _unary("FNEG", opcodes.FNEG, "Changes the sign.")

WORDS = [
    _binary("F+", opcodes.FADD, "Adds.", "+"),
    _binary("F-", opcodes.FSUB, "Subtracts `f2` from `f1`.", "-"),
    _binary("F*", opcodes.FMUL, "Multiplies. It may fuse with a following add, unless `--no-fma` is given.", "*"),
    Primitive("F/", "dividend:f divisor:f -- quotient:f", "Divides.", operation(opcodes.FDIV), counterpart="/"),
    Primitive(
        "FMA",
        "f1 f2 addend:f -- f3",
        "`f1` times `f2` plus `addend`, rounded once, even with `--no-fma`.",
        operation(opcodes.FMA),
    ),
    Primitive("F**", "base:f exponent:f -- f", "`base` to the power `exponent`.", operation(opcodes.FPOW)),
    _unary("FEXP", opcodes.FEXP, "e to the power `f1`."),
    _unary("FEXP2", opcodes.FEXP2, "2 to the power `f1`."),
    _FLOG,
    alias("FLN", _FLOG),
    _unary("FLOG2", opcodes.FLOG2, "The logarithm to base 2."),
    Primitive("FSIN", "radians:f -- f", "The sine of an angle.", operation(opcodes.FSIN)),
    Primitive("FCOS", "radians:f -- f", "The cosine of an angle.", operation(opcodes.FCOS)),
    _unary("FTANH", opcodes.FTANH, "The hyperbolic tangent."),
    _unary("FERF", opcodes.FERF, "The error function."),
    _unary("FSQRT", opcodes.FSQRT, "The square root."),
    _unary("FRSQRT", opcodes.FRSQRT, "One over the square root."),
    _unary("FABS", opcodes.FABS, "The absolute value."),
    _FNEG,
    alias("FNEGATE", _FNEG),
    _unary("FLOOR", opcodes.FLOOR, "Rounds toward minus infinity."),
    _unary("FROUND", opcodes.FROUND, "Rounds to the nearest whole number, and a tie to the even one."),
    _unary("FTRUNC", opcodes.FTRUNC, "Rounds toward zero."),
    Primitive("PI", "-- f", "3.14159...", constant(math.pi)),
    Primitive("FINF", "-- f", "Plus infinity.", constant(math.inf)),
    _binary("FMAX", opcodes.FMAX, "The greater of the two. A NaN is passed on."),
    _binary("FMIN", opcodes.FMIN, "The lesser of the two. A NaN is passed on."),
    _compare("F=", opcodes.FEQ, "equals"),
    _compare("F<>", opcodes.FNE, "differs from", for_nan="True"),
    _compare("F<", opcodes.FLT, "is less than"),
    _compare("F>", opcodes.FGT, "is greater than"),
    _compare("F<=", opcodes.FLE, "is at most"),
    _compare("F>=", opcodes.FGE, "is at least"),
    Primitive(
        "F0=", "f -- flag", "True (-1) if `f` is zero.", with_operand(comparison(opcodes.FEQ), 0.0), counterpart="0="
    ),
    Primitive(
        "F0<",
        "f -- flag",
        "True (-1) if `f` is below zero.",
        with_operand(comparison(opcodes.FLT), 0.0),
        counterpart="0<",
    ),
    Primitive(
        "F>BITS", "f -- bits", "A float's bits: 32 of them under `precision f32`.", operation(opcodes.FLOAT_BITS)
    ),
    Primitive("BITS>F", "bits -- f", "The float that has these bits.", operation(opcodes.BITS_FLOAT)),
    Primitive(
        "S>F", "n -- f", "The float nearest to an integer.", operation(opcodes.INT_TO_FLOAT), [Need.PLAIN_INTEGER]
    ),
    Primitive(
        "F>S",
        "f -- n",
        "Truncates a float to an integer. It saturates, and gives 0 for a NaN.",
        operation(opcodes.FLOAT_TO_INT),
    ),
]
