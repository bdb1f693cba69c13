"""The debugging words, which print values and assert conditions."""

from warpforth.dtypes import I64
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Notation, Printout
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.words.word import Primitive, RawAccess, Word

SHOW_STACK = Word(".S", "--", "Prints the whole stack, its top last, with the place, the block and the thread.")


def _printing(name: str, effect: str, what: str, notation: Notation) -> Primitive:
    return Primitive(
        name,
        effect,
        f"Prints {what}, with the place, the block and the thread.",
        lambda build, x: build.op(opcodes.PRINT, x, attribute=Printout(notation=notation)),
        pure=False,
    )


TEXT = Word('."', "--", '`." text"` prints a line of text, with the place, the block and the thread.')
ASSERT_WITH_TEXT = Word('ASSERT"', "n flag --", '`ASSERT" text"` is an `ASSERT` whose fault gives the text and `n`.')
_NO_LAYOUT = "Does nothing, since each value is printed on a line of its own."


def text_printer(text: str) -> Primitive:
    """Makes the word that one `." text"` stands for."""
    printout = Printout(text=text)
    return Primitive(
        TEXT.name, TEXT.effect, TEXT.description, lambda build: build.op(opcodes.PRINT, attribute=printout), pure=False
    )


def text_assertion(text: str) -> Primitive:
    """Makes the word that one `ASSERT" text"` stands for."""

    def check(build: Builder, n: Value, flag: Value) -> Value:
        return build.op(opcodes.ASSERT_WITH_TEXT, build.op(opcodes.NE, flag, 0), n, attribute=Printout(text=text))

    return Primitive(ASSERT_WITH_TEXT.name, ASSERT_WITH_TEXT.effect, ASSERT_WITH_TEXT.description, check, pure=False)


def _print(build: Builder, value: Value, *layout: Value) -> Value:
    return build.op(opcodes.PRINT, value, attribute=Printout())


WORDS = [
    _printing(".", "x --", "a value", Notation.SIGNED),
    _printing("U.", "u --", "an integer's 64 bits as an unsigned number", Notation.UNSIGNED),
    _printing("H.", "u --", "an integer's 64 bits in hex", Notation.HEX),
    Primitive("F.", "f --", "`.` for a float.", _print, pure=False),
    Primitive(".R", "n width --", "`.` for an integer. The width is ignored.", _print, pure=False),
    Primitive(
        "U.R",
        "u width --",
        "`U.`. The width is ignored.",
        lambda build, u, width: build.op(opcodes.PRINT, u, attribute=Printout(notation=Notation.UNSIGNED)),
        pure=False,
    ),
    RawAccess(
        "?",
        "addr --",
        "Prints the cell at an address: `@ .`",
        lambda build, address: _print(build, build.op(opcodes.LOAD, address, attribute=Access(I64))),
        pure=False,
        moved=I64,
    ),
    TEXT,
    Primitive("CR", "--", _NO_LAYOUT, lambda build: (), pure=False),
    Primitive("SPACE", "--", _NO_LAYOUT, lambda build: (), pure=False),
    Primitive("SPACES", "n --", _NO_LAYOUT, lambda build, n: (), pure=False),
    SHOW_STACK,
    Primitive(
        "ASSERT",
        "flag --",
        "Stops the launch with the fault `assertion` if `flag` is zero.",
        lambda build, flag: build.op(opcodes.ASSERT, build.op(opcodes.NE, flag, 0)),
        pure=False,
    ),
    ASSERT_WITH_TEXT,
]
