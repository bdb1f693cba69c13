"""IEEE 754 arithmetic. Floats share the one stack."""

from warpforth.ir import opcodes
from warpforth.ir.opcodes import Opcode
from warpforth.words.entry import Need, Primitive
from warpforth.words.meanings import comparison, operation


def _unary(name: str, opcode: Opcode, description: str) -> Primitive:
    return Primitive(name, "f1 -- f2", description, operation(opcode))


def _binary(name: str, opcode: Opcode, description: str, integer_word: str | None = None) -> Primitive:
    return Primitive(name, "f1 f2 -- f3", description, operation(opcode), counterpart=integer_word)


def _compare(name: str, opcode: Opcode, relation: str, for_nan: str = "False") -> Primitive:
    description = f"True (-1) if `f1` {relation} `f2`. {for_nan} if either is a NaN."
    return Primitive(name, "f1 f2 -- flag", description, comparison(opcode), counterpart=name[1:])


WORDS = [
    _binary("F+", opcodes.FADD, "Adds.", "+"),
    _binary("F-", opcodes.FSUB, "Subtracts `f2` from `f1`.", "-"),
    _binary("F*", opcodes.FMUL, "Multiplies. It may fuse with a following add, unless `--no-fma` is given.", "*"),
    _binary("F/", opcodes.FDIV, "Divides `f1` by `f2`.", "/"),
    _unary("FEXP", opcodes.FEXP, "e to the power `f1`."),
    _unary("FLOG", opcodes.FLOG, "The natural logarithm."),
    _unary("FSQRT", opcodes.FSQRT, "The square root."),
    _unary("FABS", opcodes.FABS, "The absolute value."),
    _unary("FNEG", opcodes.FNEG, "Changes the sign."),
    _binary("FMAX", opcodes.FMAX, "The greater of the two. A NaN is passed on."),
    _binary("FMIN", opcodes.FMIN, "The lesser of the two. A NaN is passed on."),
    _compare("F=", opcodes.FEQ, "equals"),
    _compare("F<>", opcodes.FNE, "differs from", for_nan="True"),
    _compare("F<", opcodes.FLT, "is less than"),
    _compare("F>", opcodes.FGT, "is greater than"),
    _compare("F<=", opcodes.FLE, "is at most"),
    _compare("F>=", opcodes.FGE, "is at least"),
    Primitive("S>F", "n -- f", "The float nearest to an integer.", operation(opcodes.INT_TO_FLOAT), [Need.NUMBER]),
    Primitive(
        "F>S",
        "f -- n",
        "Truncates a float to an integer. It saturates, and gives 0 for a NaN.",
        operation(opcodes.FLOAT_TO_INT),
    ),
]
