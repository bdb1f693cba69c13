"""The words that rearrange the stack, whatever is on it. Only `SELECT` emits any code."""

from warpforth.ir import opcodes
from warpforth.words.word import Need, Primitive, Shuffle, Word

PICK = Word("PICK", "xu .. x0 u -- xu .. x0 xu", "Copies the value `u` places down. `u` must be constant.")
ROLL = Word("ROLL", "xu .. x0 u -- .. x0 xu", "Moves the value `u` places down to the top. `u` must be constant.")

WORDS = [
    Shuffle("DUP", "x -- x x", "Copies the top value."),
    Shuffle("DROP", "x --", "Discards the top value."),
    Shuffle("SWAP", "x1 x2 -- x2 x1", "Exchanges the top two values."),
    Shuffle("OVER", "x1 x2 -- x1 x2 x1", "Copies the second value to the top."),
    Shuffle("ROT", "x1 x2 x3 -- x2 x3 x1", "Moves the third value to the top."),
    Shuffle("NIP", "x1 x2 -- x2", "Discards the second value."),
    Shuffle("TUCK", "x1 x2 -- x2 x1 x2", "Copies the top value below the second."),
    Shuffle("-ROT", "x1 x2 x3 -- x3 x1 x2", "Moves the top value to third place."),
    Shuffle("2DUP", "x1 x2 -- x1 x2 x1 x2", "Copies the top pair."),
    Shuffle("2DROP", "x1 x2 --", "Discards the top pair."),
    Shuffle("2SWAP", "x1 x2 x3 x4 -- x3 x4 x1 x2", "Exchanges the top two pairs."),
    Shuffle("2OVER", "x1 x2 x3 x4 -- x1 x2 x3 x4 x1 x2", "Copies the second pair to the top."),
    Primitive(
        "SELECT",
        "if-true if-false flag -- x",
        "`if-true` if `flag` is not zero, and otherwise `if-false`. It does not branch.",
        lambda build, a, b, flag: build.op(opcodes.SELECT, build.op(opcodes.NE, flag, 0), a, b),
        [Need.TILE_OR_ANY, Need.TILE_OR_ANY, Need.INTEGER],
    ),
    PICK,
    ROLL,
]
