"""The words of IEEE 754 arithmetic. Floats are on the same stack as integers."""

import math
from functools import partial, reduce

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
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


def _sign_test(name: str, opcode: Opcode, what: str, for_nan: str = "False") -> Primitive:
    description = f"True (-1) if `f` is {what}. {for_nan} for a NaN."
    return Primitive(name, "f -- flag", description, with_operand(comparison(opcode), 0.0), counterpart=name[1:])


def _inverse(name: str, opcode: Opcode, function: str, angles: str) -> Primitive:
    return Primitive(name, "f -- radians:f", f"The angle whose {function} is `f`, from {angles}.", operation(opcode))


def _is_close(build: Builder, a: Value, b: Value, tolerance: Value) -> Value:
    distance = build.op(opcodes.FABS, build.op(opcodes.FSUB, a, b))
    sizes = build.op(opcodes.FADD, build.op(opcodes.FABS, a), build.op(opcodes.FABS, b))
    scaled = build.op(opcodes.FMUL, build.op(opcodes.FABS, tolerance), sizes)
    # For each way in which the tolerance may compare with zero, the test.
    tests = {
        opcodes.FGT: build.op(opcodes.FLT, distance, tolerance),
        opcodes.FLT: build.op(opcodes.FLT, distance, scaled),
        opcodes.FEQ: build.op(opcodes.EQ, build.op(opcodes.FLOAT_BITS, a), build.op(opcodes.FLOAT_BITS, b)),
    }
    cases = [build.op(opcodes.BOOL_AND, build.op(sign, tolerance, 0.0), test) for sign, test in tests.items()]
    return build.op(opcodes.FLAG, reduce(partial(build.op, opcodes.BOOL_OR), cases))


_FLOG = _unary("FLOG", opcodes.FLOG, "The natural logarithm.")
_FNEG = _unary("FNEG", opcodes.FNEG, "Changes the sign.")

WORDS = [
    _binary("F+", opcodes.FADD, "Adds.", "+"),
    _binary("F-", opcodes.FSUB, "Subtracts `f2` from `f1`.", "-"),
    _binary("F*", opcodes.FMUL, "Multiplies. It may fuse with a following add, unless `--no-fma` is given.", "*"),
    Primitive("F/", "dividend:f divisor:f -- quotient:f", "Divides.", operation(opcodes.FDIV), counterpart="/"),
    Primitive(
        "FMOD",
        "dividend:f divisor:f -- remainder:f",
        "The exact remainder of a division that truncates, so it has the sign of `dividend`, as in C.",
        operation(opcodes.FMOD),
        counterpart="MOD",
    ),
    Primitive(
        "FMA",
        "f1 f2 addend:f -- f3",
        "`f1` times `f2` plus `addend`, rounded once, even with `--no-fma`.",
        operation(opcodes.FMA),
    ),
    Primitive("F**", "base:f exponent:f -- f", "`base` to the power `exponent`.", operation(opcodes.FPOW)),
    _unary("FEXP", opcodes.FEXP, "e to the power `f1`."),
    _unary("FEXP2", opcodes.FEXP2, "2 to the power `f1`."),
    _unary("FEXPM1", opcodes.FEXPM1, "e to the power `f1`, less 1. It keeps its digits near 0."),
    _FLOG,
    alias("FLN", _FLOG),
    _unary("FLOG2", opcodes.FLOG2, "The logarithm to base 2."),
    _unary("FLNP1", opcodes.FLOG1P, "The natural logarithm of `f1` plus 1. It keeps its digits near 0."),
    Primitive("FSIN", "radians:f -- f", "The sine of an angle.", operation(opcodes.FSIN)),
    Primitive("FCOS", "radians:f -- f", "The cosine of an angle.", operation(opcodes.FCOS)),
    Primitive(
        "FSINCOS",
        "radians:f -- sine:f cosine:f",
        "The results of both `FSIN` and `FCOS`.",
        lambda build, angle: [build.op(opcodes.FSIN, angle), build.op(opcodes.FCOS, angle)],
    ),
    Primitive("FTAN", "radians:f -- f", "The tangent of an angle.", operation(opcodes.FTAN)),
    _inverse("FASIN", opcodes.FASIN, "sine", "-π/2 to π/2"),
    _inverse("FACOS", opcodes.FACOS, "cosine", "0 to π"),
    _inverse("FATAN", opcodes.FATAN, "tangent", "-π/2 to π/2"),
    Primitive(
        "FATAN2", "y:f x:f -- radians:f", "The angle of the point (`x`, `y`), from -π to π.", operation(opcodes.FATAN2)
    ),
    _unary("FSINH", opcodes.FSINH, "The hyperbolic sine."),
    _unary("FCOSH", opcodes.FCOSH, "The hyperbolic cosine."),
    _unary("FTANH", opcodes.FTANH, "The hyperbolic tangent."),
    _unary("FERF", opcodes.FERF, "The error function."),
    _unary("FSQRT", opcodes.FSQRT, "The square root."),
    _unary("FRSQRT", opcodes.FRSQRT, "One over the square root."),
    _binary("FHYPOT", opcodes.FHYPOT, "The square root of the sum of their squares, which need not be in range."),
    _unary("FABS", opcodes.FABS, "The absolute value."),
    _FNEG,
    alias("FNEGATE", _FNEG),
    _unary("FLOOR", opcodes.FLOOR, "Rounds toward minus infinity."),
    _unary("FCEIL", opcodes.FCEIL, "Rounds toward plus infinity."),
    _unary("FROUND", opcodes.FROUND, "Rounds to the nearest whole number, and a tie to the even one."),
    _unary("FTRUNC", opcodes.FTRUNC, "Rounds toward zero."),
    Primitive("PI", "-- f", "3.14159...", constant(math.pi)),
    Primitive("FINF", "-- f", "Plus infinity.", constant(math.inf)),
    _binary("FMAX", opcodes.FMAX, "The greater of the two. A NaN is passed on."),
    _binary("FMIN", opcodes.FMIN, "The lesser of the two. A NaN is passed on."),
    _binary("FMAXNUM", opcodes.FMAXNUM, "The greater of the two. If one is a NaN, it is the other."),
    _binary("FMINNUM", opcodes.FMINNUM, "The lesser of the two. If one is a NaN, it is the other."),
    Primitive(
        "FCLAMP",
        "f1 low:f high:f -- f2",
        "`f1`, raised to `low` if it is less, and then lowered to `high` if it is greater. A NaN is passed on.",
        lambda build, number, low, high: build.op(opcodes.FMIN, build.op(opcodes.FMAX, number, low), high),
    ),
    _compare("F=", opcodes.FEQ, "equals"),
    _compare("F<>", opcodes.FNE, "differs from", for_nan="True"),
    _compare("F<", opcodes.FLT, "is less than"),
    _compare("F>", opcodes.FGT, "is greater than"),
    _compare("F<=", opcodes.FLE, "is at most"),
    _compare("F>=", opcodes.FGE, "is at least"),
    Primitive(
        "F~",
        "f1 f2 tolerance:f -- flag",
        "True (-1) if `f1` and `f2` differ by less than a positive `tolerance`. A negative one is relative: its size "
        "is multiplied by the sum of theirs. With zero, their bits must be the same.",
        _is_close,
    ),
    _sign_test("F0=", opcodes.FEQ, "zero"),
    _sign_test("F0<>", opcodes.FNE, "not zero", for_nan="True"),
    _sign_test("F0<", opcodes.FLT, "below zero"),
    _sign_test("F0>", opcodes.FGT, "above zero"),
    _sign_test("F0<=", opcodes.FLE, "zero or below"),
    _sign_test("F0>=", opcodes.FGE, "zero or above"),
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
