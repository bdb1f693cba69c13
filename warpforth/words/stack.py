"""Words that rearrange the stack. None of them leaves any code."""

from warpforth.words.entry import Shuffle, Word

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
    PICK,
    ROLL,
]
