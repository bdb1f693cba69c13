"""Arithmetic, logic and comparisons on 64-bit integers."""

from dataclasses import replace

from warpforth.ir import opcodes
from warpforth.ir.opcodes import Opcode
from warpforth.words.entry import Need, Primitive
from warpforth.words.meanings import comparison, operation


def _binary(name: str, opcode: Opcode, description: str, float_word: str | None = None) -> Primitive:
    needs = (Need.NUMBER, Need.NUMBER) if opcode is opcodes.MUL else ()
    return Primitive(name, "n1 n2 -- n3", description, operation(opcode), needs, float_word)


def _compare(name: str, opcode: Opcode, relation: str) -> Primitive:
    description = f"True (-1) if `n1` {relation} `n2`, otherwise false (0)."
    return Primitive(name, "n1 n2 -- flag", description, comparison(opcode), counterpart=f"F{name}")


_ARITHMETIC = {
    "ADD": _binary("+", opcodes.ADD, "Adds, wrapping at 64 bits. An address plus an integer is an address.", "F+"),
    "SUB": _binary("-", opcodes.SUB, "Subtracts `n2` from `n1`, wrapping at 64 bits.", "F-"),
    "MUL": _binary("*", opcodes.MUL, "Multiplies, wrapping at 64 bits.", "F*"),
    "DIV": _binary("/", opcodes.DIV, "Divides `n1` by `n2`, truncating toward zero.", "F/"),
}

WORDS = [
    *_ARITHMETIC.values(),
    *(replace(word, name=name, description=f"Another name for `{word.name}`.") for name, word in _ARITHMETIC.items()),
    _binary("MOD", opcodes.REM, "The remainder of `n1 n2 /`. It has the sign of `n1`."),
    _binary("AND", opcodes.AND, "Bitwise and."),
    _binary("OR", opcodes.OR, "Bitwise or."),
    _binary("XOR", opcodes.XOR, "Bitwise exclusive or."),
    Primitive(
        "NOT",
        "n1 -- n2",
        "Inverts every bit. For a logical not, use `0=`.",
        lambda build, n: build.op(opcodes.XOR, n, -1),
    ),
    _binary("LSHIFT", opcodes.SHL, "Shifts `n1` left by `n2` bits. A shift by 64 or more gives 0."),
    _binary("RSHIFT", opcodes.SHR, "Shifts `n1` right by `n2` bits, filling with zeros. 64 or more gives 0."),
    _compare("=", opcodes.EQ, "equals"),
    _compare("<>", opcodes.NE, "differs from"),
    _compare("<", opcodes.LT, "is less than"),
    _compare(">", opcodes.GT, "is greater than"),
    _compare("<=", opcodes.LE, "is at most"),
    _compare(">=", opcodes.GE, "is at least"),
    Primitive(
        "0=",
        "n -- flag",
        "True (-1) if `n` is zero, otherwise false (0).",
        lambda build, n: comparison(opcodes.EQ)(build, n, 0),
    ),
]
