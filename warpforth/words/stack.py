"""The words that rearrange the stack, whatever is on it. Only `SELECT` emits any code."""

from dataclasses import dataclass

from warpforth.ir import opcodes
from warpforth.words.word import Need, Primitive, Shuffle, Word


class FloatShuffle(Primitive):
    """A word that rearranges the stack, and insists that the values are floats."""


def _on_floats(shuffle: Shuffle) -> FloatShuffle:
    return FloatShuffle(
        f"F{shuffle.name}",
        shuffle.effect.replace("x", "f"),
        f"`{shuffle.name}` for floats. They are on the one stack, so nothing else may lie above them.",
        lambda build, *inputs: [inputs[position] for position in shuffle.order],
    )


PICK = Word("PICK", "xu .. x0 u -- xu .. x0 xu", "Copies the value `u` places down. `u` must be constant.")
ROLL = Word("ROLL", "xu .. x0 u -- .. x0 xu", "Moves the value `u` places down to the top. `u` must be constant.")
QUERY_DUP = Word(
    "?DUP",
    "n -- n n",
    "Copies the top value unless it is zero. `IF`, `WHILE` or `UNTIL` must follow, perhaps after `0=`.",
)

_SINGLES = [
    Shuffle("DUP", "x -- x x", "Copies the top value."),
    Shuffle("DROP", "x --", "Discards the top value."),
    Shuffle("SWAP", "x1 x2 -- x2 x1", "Exchanges the top two values."),
    Shuffle("OVER", "x1 x2 -- x1 x2 x1", "Copies the second value to the top."),
    Shuffle("ROT", "x1 x2 x3 -- x2 x3 x1", "Moves the third value to the top."),
    Shuffle("NIP", "x1 x2 -- x2", "Discards the second value."),
    Shuffle("TUCK", "x1 x2 -- x2 x1 x2", "Copies the top value below the second."),
]

WORDS = [
    *_SINGLES,
    Shuffle("-ROT", "x1 x2 x3 -- x3 x1 x2", "Moves the top value to third place."),
    Shuffle("2DUP", "x1 x2 -- x1 x2 x1 x2", "Copies the top pair."),
    Shuffle("2DROP", "x1 x2 --", "Discards the top pair."),
    Shuffle("2SWAP", "x1 x2 x3 x4 -- x3 x4 x1 x2", "Exchanges the top two pairs."),
    Shuffle("2OVER", "x1 x2 x3 x4 -- x1 x2 x3 x4 x1 x2", "Copies the second pair to the top."),
    Shuffle("2ROT", "x1 x2 x3 x4 x5 x6 -- x3 x4 x5 x6 x1 x2", "Moves the third pair to the top."),
    Primitive(
        "SELECT",
        "if-true if-false flag -- x",
        "`if-true` if `flag` is not zero, and otherwise `if-false`. It does not branch.",
        lambda build, a, b, flag: build.op(opcodes.SELECT, build.op(opcodes.NE, flag, 0), a, b),
        [Need.TILE_OR_ANY, Need.TILE_OR_ANY, Need.INTEGER],
    ),
    PICK,
    ROLL,
    QUERY_DUP,
    *map(_on_floats, _SINGLES),
]


@dataclass(eq=False, slots=True)
class ReturnStackWord(Word):
    """A word that uses the return stack. Its inputs go there, and its outputs are copied from there."""

    dropped: int = 0  # how many values it removes from the return stack


RETURN_STACK_WORDS = [
    ReturnStackWord(">R", "x --", "Moves a value to the return stack. It must be taken back before the word ends."),
    ReturnStackWord("R>", "-- x", "Moves a value back from the return stack.", dropped=1),
    ReturnStackWord("R@", "-- x", "Copies the top value of the return stack."),
    ReturnStackWord("RDROP", "--", "Discards the top value of the return stack.", dropped=1),
    ReturnStackWord("2>R", "x1 x2 --", "Moves a pair to the return stack, keeping its order."),
    ReturnStackWord("2R>", "-- x1 x2", "Moves a pair back from the return stack.", dropped=2),
    ReturnStackWord("2R@", "-- x1 x2", "Copies the top pair of the return stack."),
    ReturnStackWord("2RDROP", "--", "Discards the top pair of the return stack.", dropped=2),
]
