"""The words that rotate and reorder bits, and those that work on the low half of a cell.

Most emit the masks and shifts that a user would write, so the back ends need to recognise only one form of each.
"""

from functools import reduce

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.ir.opcodes import Opcode
from warpforth.words.emitters import Emitter, operation
from warpforth.words.word import Primitive


def _zero_extend(build: Builder, cell: Value) -> Value:
    return build.op(opcodes.AND, cell, 2**32 - 1)


def _sign_extend(build: Builder, cell: Value) -> Value:
    return build.op(opcodes.ASHR, build.op(opcodes.SHL, cell, 32), 32)


def _rotate(first: Opcode, second: Opcode, width: int) -> Emitter:
    """Emits a rotation of the low `width` bits. It shifts by the count with `first`, and by the rest with `second`."""

    def rotate(build: Builder, cell: Value, count: Value) -> Value:
        bits = cell if width == 64 else _zero_extend(build, cell)
        moved = build.op(first, bits, build.op(opcodes.AND, count, width - 1))
        wrapped = build.op(second, bits, build.op(opcodes.AND, build.op(opcodes.SUB, 0, count), width - 1))
        rotated = build.op(opcodes.OR, moved, wrapped)
        return rotated if width == 64 else _zero_extend(build, rotated)

    return rotate


def _swap_four_bytes(build: Builder, cell: Value) -> Value:
    bits = _zero_extend(build, cell)
    moves = [(opcodes.SHL, 24), (opcodes.SHL, 8), (opcodes.SHR, 8), (opcodes.SHR, 24)]
    placed = [
        build.op(opcodes.AND, build.op(shift, bits, distance), 0xFF000000 >> 8 * number)
        for number, (shift, distance) in enumerate(moves)
    ]
    return reduce(lambda a, b: build.op(opcodes.OR, a, b), placed)


def _rotations(suffix: str, width: int, effect: str, what: str) -> list[Primitive]:
    left, right = (f"Rotates {what} {way} by `count`, taken modulo {width}." for way in ("left", "right"))
    return [
        Primitive(f"ROTL{suffix}", effect, left, _rotate(opcodes.SHL, opcodes.SHR, width)),
        Primitive(f"ROTR{suffix}", effect, right, _rotate(opcodes.SHR, opcodes.SHL, width)),
    ]


WORDS = [
    *_rotations("", 64, "n1 count -- n2", "the 64 bits of `n1`"),
    Primitive("BSWAP", "n1 -- n2", "Reverses the order of the eight bytes.", operation(opcodes.BSWAP)),
]

LOW_HALF_WORDS = [
    Primitive(">U32", "n -- u", "The low 32 bits, zero-extended.", _zero_extend),
    Primitive(">I32", "n1 -- n2", "The low 32 bits, sign-extended.", _sign_extend),
    *_rotations("32", 32, "n count -- u", "the low 32 bits of `n`"),
    Primitive("BSWAP32", "n -- u", "The low four bytes, in the reverse order.", _swap_four_bytes),
]
