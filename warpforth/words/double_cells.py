"""Forth 2012's mixed-precision words. A double cell is a 128-bit integer in two cells, with the high one on top."""

from collections.abc import Callable

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.opcodes import Opcode
from warpforth.words.word import Need, Primitive

_PairEmitter = Callable[..., list[Value]]
_DIVISION = "low high divisor -- remainder quotient"


def _multiplier(high: Opcode) -> _PairEmitter:
    return lambda build, a, b: [build.op(opcodes.MUL, a, b), build.op(high, a, b)]


def _divider(division: Opcode, left_over: Opcode) -> _PairEmitter:
    def divide(build: Builder, low: Value, high: Value, divisor: Value) -> list[Value]:
        quotient = build.op(division, low, high, divisor)
        return [build.op(left_over, low, quotient, divisor), quotient]

    return divide


_multiply = _multiplier(opcodes.MULHI)
_divide = _divider(opcodes.WIDE_DIV, opcodes.REMAINDER)


def _word(name: str, effect: str, description: str, emit: Callable[..., Value | list[Value]]) -> Primitive:
    inputs = effect.partition("--")[0].split()
    return Primitive(name, effect, description, emit, [Need.PLAIN_INTEGER] * len(inputs))


WORDS = [
    _word(
        "S>D",
        "n -- low high",
        "Sign-extends `n` to a double cell.",
        lambda build, n: [n, build.op(opcodes.ASHR, n, 63)],
    ),
    _word("M*", "n1 n2 -- low high", "The whole product, as a double cell.", _multiply),
    _word("UM*", "n1 n2 -- low high", "`M*`, with all taken as unsigned.", _multiplier(opcodes.UMULHI)),
    _word(
        "SM/REM",
        _DIVISION,
        "Divides a double cell, truncating toward zero. The remainder has the dividend's sign.",
        _divide,
    ),
    _word(
        "FM/MOD",
        _DIVISION,
        "Divides a double cell, rounding toward minus infinity. The remainder has the divisor's sign.",
        _divider(opcodes.WIDE_FLOOR_DIV, opcodes.MODULUS),
    ),
    _word(
        "UM/MOD",
        _DIVISION,
        "Divides a double cell, with all taken as unsigned.",
        _divider(opcodes.WIDE_UDIV, opcodes.MODULUS),
    ),
    _word(
        "*/",
        "n1 n2 divisor -- quotient",
        "Divides the whole 128-bit product of `n1` and `n2`, truncating toward zero.",
        lambda build, a, b, divisor: build.op(opcodes.WIDE_DIV, *_multiply(build, a, b), divisor),
    ),
    _word(
        "*/MOD",
        "n1 n2 divisor -- remainder quotient",
        "`*/`, with what it leaves over.",
        lambda build, a, b, divisor: _divide(build, *_multiply(build, a, b), divisor),
    ),
]
