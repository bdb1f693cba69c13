"""The words that define variables and tables, and those that read their operand from the text."""

from warpforth.dtypes import U8
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Allotment
from warpforth.ir.nodes import Const
from warpforth.ir.types import Array
from warpforth.words import control
from warpforth.words.word import Need, Primitive, RawAccess, Word


class AllottingWord(Primitive):
    """A word that adds to the data that is being defined. It runs when compiling."""


def _allotting(name: str, effect: str, description: str, what: Allotment, *needs: Need) -> AllottingWord:
    return AllottingWord(
        name,
        effect,
        description,
        lambda build, value=0: build.op(opcodes.ALLOT, value, attribute=what),
        needs,
        pure=False,
    )


def _spare_memory(name: str, size: int, note: str) -> Primitive:
    array = Array.of_data(name, bytes(size), library=name)
    description = f"The address of {size:,} spare bytes, which each thread has. {note}"
    return Primitive(name, "-- addr", description, lambda build: build.op(opcodes.ADDRESS, attribute=array), pure=False)


VARIABLE = Word(
    "VARIABLE", "--", "`VARIABLE name` defines a cell for each thread, starting as 0. `name` is its address."
)
TWO_VARIABLE = Word("2VARIABLE", "--", "`2VARIABLE name` defines two cells for each thread, for `2@` and `2!`.")
FVARIABLE = Word("FVARIABLE", "--", "`FVARIABLE name` defines a float for each thread, for `F@` and `F!`.")
VALUE = Word("VALUE", "x --", "`x VALUE name` defines a value for each thread. `name` pushes it, and `TO` changes it.")
FVALUE = Word("FVALUE", "f --", "`f FVALUE name` is `VALUE` for a float.")
FCONSTANT = Word("FCONSTANT", "f --", "`f FCONSTANT name` is `CONSTANT` for a float.")
CREATE = Word(
    "CREATE",
    "--",
    "`CREATE name` starts data that `ALLOT` and `,` add to. Each thread has a copy, unless nothing writes it.",
)
BUFFER = Word("BUFFER:", "bytes --", "`bytes BUFFER: name` is `CREATE name bytes ALLOT`.")
PLUS_TO = Word("+TO", "x --", "`+TO name` adds to a `VALUE`.")
ALIGN = _allotting("ALIGN", "--", "Pads the latest data to a whole cell.", Allotment.PADDING)
HERE = _spare_memory(
    "HERE", 16 * 1024, "In top-level code it serves only in `HERE name -`, the size in bytes of the data `name`."
)
CHARACTERS = [
    Word(name, "-- n", f"`{name} A` is the code of the next word's first character, as `'A'` is.")
    for name in ("CHAR", "[CHAR]")
]
DECIMAL = Primitive("DECIMAL", "--", "Does nothing: a number with no prefix is always decimal.", lambda build: ())
STRING = Word('S"', "-- addr count", '`S" text"` gives the address and the length of the text, in UTF-8.')

# The words that declare the name after them, in top-level code.
DEFINERS = {
    word.name.casefold(): word
    for word in (control.CONSTANT, FCONSTANT, VARIABLE, TWO_VARIABLE, FVARIABLE, VALUE, FVALUE, CREATE, BUFFER)
}
CONSTANT_DEFINERS = (control.CONSTANT, FCONSTANT)
# For those whose data `ALLOT` may extend: the cells that it starts with.
INITIAL_CELLS = {VARIABLE: 1, TWO_VARIABLE: 2, FVARIABLE: 1, CREATE: 0}
FOR_LARGE_DATA = "each thread has a copy of data that is written: use a `shared`, `scratch` or `param` array"

DEFINING_WORDS = [*(word for word in DEFINERS.values() if word is not control.CONSTANT), PLUS_TO]
WORDS = [
    _allotting("ALLOT", "bytes --", "Adds zeroed bytes to the latest data.", Allotment.BYTES, Need.PLAIN_INTEGER),
    _allotting(",", "x --", "Adds a cell to the latest data.", Allotment.CELL),
    _allotting("C,", "n --", "Adds a byte to the latest data.", Allotment.BYTE),
    _allotting("F,", "f --", "Adds an f64 to the latest data.", Allotment.CELL),
    ALIGN,
    HERE,
    _spare_memory("PAD", 1024, "It is apart from `HERE`'s."),
    *CHARACTERS,
    Primitive("BL", "-- n", "The code of a space, 32.", lambda build: Const(ord(" "))),
    STRING,
    RawAccess(
        "COUNT",
        "addr1 -- addr2 count",
        "The text and the length of a string whose first byte is its length.",
        lambda build, start: (build.op(opcodes.ADD, start, 1), build.op(opcodes.LOAD, start, attribute=Access(U8))),
        pure=False,
        moved=U8,
    ),
    Primitive(
        "/STRING",
        "start1 count1 step -- start2 count2",
        "Moves the start of a string on by `step` bytes, and shortens it by as many.",
        lambda build, start, count, step: (build.op(opcodes.ADD, start, step), build.op(opcodes.SUB, count, step)),
    ),
    DECIMAL,
]


def string(text: str) -> Primitive:
    """Makes the word that one `S" text"` stands for."""
    array = Array.of_data(f'S" {text[:40]}"', text.encode(errors="surrogateescape"))
    return Primitive(
        STRING.name,
        STRING.effect,
        STRING.description,
        lambda build: (build.op(opcodes.ADDRESS, attribute=array), Const(array.size)),
        pure=False,
    )
