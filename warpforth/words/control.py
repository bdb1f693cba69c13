"""Control flow and definitions. Their meaning is in the checker's walk."""

from warpforth.words.entry import Word

IF = Word("IF", "flag --", "Runs the code up to `ELSE` or `THEN` when `flag` is not zero.")
ELSE = Word("ELSE", "--", "Starts the code that runs when the flag of `IF` was zero.")
THEN = Word("THEN", "--", "Ends an `IF`, or an extra `WHILE`. Both paths must bring the same depth.")
BEGIN = Word("BEGIN", "--", "Starts a loop that `UNTIL` or `REPEAT` ends.")
UNTIL = Word("UNTIL", "flag --", "Goes back to `BEGIN` when `flag` is zero.")
WHILE = Word("WHILE", "flag --", "Leaves a `BEGIN` loop when `flag` is zero, to just after `REPEAT`.")
REPEAT = Word("REPEAT", "--", "Goes back to `BEGIN`.")
DO = Word("DO", "limit start --", "Starts a counted loop, whose body runs at least once.")
LOOP = Word("LOOP", "--", "Adds 1 to the index, and repeats unless it has reached the limit.")
PLUS_LOOP = Word(
    "+LOOP", "step --", "Adds `step` to the index, and repeats unless that crossed from limit-1 to limit or back."
)
INDICES = (
    Word("I", "-- n", "The index of the innermost `DO` loop."),
    Word("J", "-- n", "The index of the second `DO` loop, counting outward."),
    Word("K", "-- n", "The index of the third `DO` loop, counting outward."),
)
LEAVE = Word("LEAVE", "--", "Leaves the innermost `DO` loop at once.")
UNLOOP = Word("UNLOOP", "--", "Does nothing. Standard Forth wants it before an `EXIT` from a `DO` loop.")
EXIT = Word("EXIT", "--", "Leaves the word. In top-level code it ends the thread.")

WORDS = [IF, ELSE, THEN, BEGIN, UNTIL, WHILE, REPEAT, DO, LOOP, PLUS_LOOP, *INDICES, LEAVE, UNLOOP, EXIT]

COLON = Word(":", "--", "`: name ( in -- out ) body ;` defines a word. The stack comment is optional, and checked.")
SEMICOLON = Word(";", "--", "Ends a definition.")
OPEN_LOCALS = Word("{", "x1 .. xn --", "`{ a b -- comment }` names the top values as locals; `b` is the top.")
CLOSE_LOCALS = Word("}", "--", "Ends a list of locals.")

DEFINING_WORDS = [COLON, SEMICOLON, OPEN_LOCALS, CLOSE_LOCALS]
