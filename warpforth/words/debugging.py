"""The debugging words, which print values and assert conditions."""

from warpforth.ir import opcodes
from warpforth.ir.attributes import Notation, Printout
from warpforth.words.word import Primitive, Word

SHOW_STACK = Word(".S", "--", "Prints the whole stack, its top last, with the place, the block and the thread.")


def _printing(name: str, effect: str, what: str, notation: Notation) -> Primitive:
    return Primitive(
        name,
        effect,
        f"Prints {what}, with the place, the block and the thread.",
        lambda build, x: build.op(opcodes.PRINT, x, attribute=Printout(notation=notation)),
        pure=False,
    )


WORDS = [
    _printing(".", "x --", "a value", Notation.SIGNED),
    _printing("U.", "u --", "an integer's 64 bits as an unsigned number", Notation.UNSIGNED),
    _printing("H.", "u --", "an integer's 64 bits in hex", Notation.HEX),
    SHOW_STACK,
    Primitive(
        "ASSERT",
        "flag --",
        "Stops the launch with the fault `assertion` if `flag` is zero.",
        lambda build, flag: build.op(opcodes.ASSERT, build.op(opcodes.NE, flag, 0)),
        pure=False,
    ),
]
