"""The words that work on both integers and floats. Lowering chooses the operation from the operands' kinds."""

from warpforth.ir import opcodes
from warpforth.ir.opcodes import Opcode
from warpforth.words.emitters import operation
from warpforth.words.word import Need, Primitive


def _either(name: str, opcode: Opcode, on_integers: str) -> Primitive:
    description = f"`F{on_integers}` for two floats, and otherwise `{on_integers}`."
    return Primitive(name, "x1 x2 -- x3", description, operation(opcode))


WORDS = [
    _either("ANY+", opcodes.ANY_ADD, "+"),
    _either("ANYMAX", opcodes.ANY_MAX, "MAX"),
    _either("ANYMIN", opcodes.ANY_MIN, "MIN"),
    Primitive(
        "LIKE",
        "bits model -- x",
        "`bits`, as a float if `model` is one. It gives back the kind of a value that went through `!` and `@`.",
        operation(opcodes.CAST_LIKE),
        [Need.ANY, Need.ANY],
    ),
]
