"""Arithmetic, logic and comparisons on 64-bit integers."""

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.opcodes import Opcode
from warpforth.words.emitters import Emitter, alias, comparison, constant, operation, with_operand
from warpforth.words.word import Need, Primitive

_DIVISION = "dividend divisor -- quotient"


def _binary(
    name: str, opcode: Opcode, description: str, float_word: str | None = None, effect: str = "n1 n2 -- n3"
) -> Primitive:
    needs = (Need.PLAIN_INTEGER, Need.PLAIN_INTEGER) if opcode is opcodes.MUL else ()
    return Primitive(name, effect, description, operation(opcode), needs, float_word)


def _shift(name: str, opcode: Opcode, description: str) -> Primitive:
    return Primitive(name, "n1 count -- n2", description, operation(opcode))


def _bit_count(name: str, opcode: Opcode, description: str) -> Primitive:
    return Primitive(name, "n -- count", description, operation(opcode))


def _compare(name: str, opcode: Opcode, relation: str) -> Primitive:
    description = f"True (-1) if `n1` {relation} `n2`, otherwise false (0)."
    return Primitive(name, "n1 n2 -- flag", description, comparison(opcode), counterpart=f"F{name}")


def _compare_unsigned(signed: str, emit: Emitter) -> Primitive:
    return Primitive(f"U{signed}", "n1 n2 -- flag", f"`{signed}`, with both taken as unsigned.", emit)


def _unary(name: str, emit: Emitter, description: str, float_word: str | None = None) -> Primitive:
    return Primitive(name, "n1 -- n2", description, emit, counterpart=float_word)


def _sign_test(name: str, opcode: Opcode, what: str) -> Primitive:
    description = f"True (-1) if `n` is {what}, otherwise false (0)."
    return Primitive(name, "n -- flag", description, with_operand(comparison(opcode), 0), counterpart=f"F{name}")


def _divide_up(build: Builder, dividend: Value, divisor: Value) -> Value:
    quotient, remainder = build.op(opcodes.DIV, dividend, divisor), build.op(opcodes.REM, dividend, divisor)
    same_sign = build.op(opcodes.GE, build.op(opcodes.XOR, remainder, divisor), 0)
    was_rounded_down = build.op(opcodes.BOOL_AND, build.op(opcodes.NE, remainder, 0), same_sign)
    return build.op(opcodes.SUB, quotient, build.op(opcodes.FLAG, was_rounded_down))


_is_below = comparison(opcodes.ULT)


def _is_not_below(build: Builder, a: Value, b: Value) -> Value:
    return build.op(opcodes.FLAG, build.op(opcodes.NOT, build.op(opcodes.ULT, a, b)))


def _is_within(build: Builder, number: Value, low: Value, high: Value) -> Value:
    return _is_below(build, build.op(opcodes.SUB, number, low), build.op(opcodes.SUB, high, low))


_ARITHMETIC = {
    "ADD": _binary("+", opcodes.ADD, "Adds, wrapping at 64 bits. An address plus an integer is an address.", "F+"),
    "SUB": _binary("-", opcodes.SUB, "Subtracts `n2` from `n1`, wrapping at 64 bits.", "F-"),
    "MUL": _binary("*", opcodes.MUL, "Multiplies, wrapping at 64 bits.", "F*"),
    "DIV": _binary("/", opcodes.DIV, "Divides, truncating toward zero.", "F/", _DIVISION),
}

_NOT = _unary("NOT", with_operand(operation(opcodes.XOR), -1), "Inverts every bit. For a logical not, use `0=`.")

WORDS = [
    *_ARITHMETIC.values(),
    *(alias(name, word) for name, word in _ARITHMETIC.items()),
    _binary(
        "MOD",
        opcodes.REM,
        "What `/` leaves over. It has the sign of `dividend`.",
        effect="dividend divisor -- remainder",
    ),
    Primitive(
        "/MOD",
        "dividend divisor -- remainder quotient",
        "The results of both `MOD` and `/`.",
        lambda build, a, b: [build.op(opcodes.REM, a, b), build.op(opcodes.DIV, a, b)],
    ),
    Primitive("CEIL/", _DIVISION, "Divides, rounding toward plus infinity.", _divide_up),
    _binary("U/", opcodes.UDIV, "`/`, with both taken as unsigned.", effect=_DIVISION),
    _binary("UMOD", opcodes.UREM, "What `U/` leaves over.", effect="dividend divisor -- remainder"),
    _unary("1+", with_operand(operation(opcodes.ADD), 1), "Adds 1."),
    _unary("1-", with_operand(operation(opcodes.SUB), 1), "Subtracts 1."),
    _unary("2*", with_operand(operation(opcodes.MUL), 2), "Doubles."),
    _unary("2/", with_operand(operation(opcodes.ASHR), 1), "Halves, rounding toward minus infinity."),
    _unary("NEGATE", lambda build, n: build.op(opcodes.SUB, 0, n), "Changes the sign.", "FNEGATE"),
    _unary("ABS", operation(opcodes.ABS), "The absolute value. That of -2^63 is itself.", "FABS"),
    _binary("MIN", opcodes.MIN, "The lesser of the two.", "FMIN"),
    _binary("MAX", opcodes.MAX, "The greater of the two.", "FMAX"),
    _binary("UMIN", opcodes.UMIN, "The lesser of the two, with both taken as unsigned."),
    _binary("UMAX", opcodes.UMAX, "The greater of the two, with both taken as unsigned."),
    _binary(
        "UMULHI",
        opcodes.UMULHI,
        "The high 64 bits of the product, with both taken as unsigned.",
        effect="n1 n2 -- high",
    ),
    Primitive(
        "DP4A",
        "bytes1 bytes2 sum1 -- sum2",
        "Adds to `sum1` the dot product of the low four bytes of `bytes1` and of `bytes2`, taken as signed.",
        lambda build, a, b, total: build.op(opcodes.ADD, total, build.op(opcodes.DOT4, a, b)),
    ),
    _binary("AND", opcodes.AND, "Bitwise and."),
    _binary("OR", opcodes.OR, "Bitwise or."),
    _binary("XOR", opcodes.XOR, "Bitwise exclusive or."),
    _NOT,
    alias("INVERT", _NOT),
    _shift("LSHIFT", opcodes.SHL, "Shifts `n1` left by `count` bits. A shift by 64 or more gives 0."),
    _shift("RSHIFT", opcodes.SHR, "Shifts `n1` right by `count` bits, filling with zeros. 64 or more gives 0."),
    _shift("ARSHIFT", opcodes.ASHR, "Shifts `n1` right by `count` bits, filling with its sign, however far."),
    _bit_count("POPCOUNT", opcodes.POPCOUNT, "How many of the 64 bits are set."),
    _bit_count("CLZ", opcodes.CLZ, "How many zeros precede the highest bit that is set. For 0 it is 64."),
    Primitive(
        "CTZ",
        "n -- count",
        "How many zeros follow the lowest bit that is set. For 0 it is 64.",
        lambda build, n: build.op(opcodes.CLZ, build.op(opcodes.BREV, n)),
    ),
    _unary("BREV", operation(opcodes.BREV), "Reverses the order of the 64 bits."),
    Primitive("TRUE", "-- flag", "-1.", constant(-1)),
    Primitive("FALSE", "-- flag", "0.", constant(0)),
    _compare("=", opcodes.EQ, "equals"),
    _compare("<>", opcodes.NE, "differs from"),
    _compare("<", opcodes.LT, "is less than"),
    _compare(">", opcodes.GT, "is greater than"),
    _compare("<=", opcodes.LE, "is at most"),
    _compare(">=", opcodes.GE, "is at least"),
    _compare_unsigned("<", _is_below),
    _compare_unsigned(">", lambda build, a, b: _is_below(build, b, a)),
    _compare_unsigned("<=", lambda build, a, b: _is_not_below(build, b, a)),
    _compare_unsigned(">=", _is_not_below),
    Primitive(
        "WITHIN", "n low high -- flag", "True (-1) if `n` is from `low` up to, but not including, `high`.", _is_within
    ),
    _sign_test("0=", opcodes.EQ, "zero"),
    _sign_test("0<>", opcodes.NE, "not zero"),
    _sign_test("0<", opcodes.LT, "negative"),
    _sign_test("0>", opcodes.GT, "positive"),
    _sign_test("0<=", opcodes.LE, "zero or negative"),
    _sign_test("0>=", opcodes.GE, "zero or positive"),
]
