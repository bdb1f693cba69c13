"""The debugging words, which print values and assert conditions."""

from warpforth.ir import opcodes
from warpforth.ir.attributes import Printout
from warpforth.words.word import Primitive, Word

SHOW_STACK = Word(".S", "--", "Prints the whole stack, its top last, with the place, the block and the thread.")

WORDS = [
    Primitive(
        ".",
        "x --",
        "Prints a value, with the place, the block and the thread.",
        lambda build, x: build.op(opcodes.PRINT, x, attribute=Printout()),
        pure=False,
    ),
    SHOW_STACK,
    Primitive(
        "ASSERT",
        "flag --",
        "Stops the launch with the fault `assertion` if `flag` is zero.",
        lambda build, flag: build.op(opcodes.ASSERT, build.op(opcodes.NE, flag, 0)),
        pure=False,
    ),
]
