"""The control words and the defining words. They emit no IR themselves: the parser and the walk handle each."""

from warpforth.words.word import Word

IF = Word("IF", "flag --", "Runs the code up to `ELSE` or `THEN` when `flag` is not zero.")
ELSE = Word("ELSE", "--", "Starts the code that runs when the flag of `IF` was zero.")
THEN = Word("THEN", "--", "Ends an `IF`, or an extra `WHILE`. Both paths must bring the same depth.")
ENDIF = Word("ENDIF", "--", "Another name for `THEN`.")
BEGIN = Word("BEGIN", "--", "Starts a loop that `UNTIL`, `REPEAT` or `AGAIN` ends.")
UNTIL = Word("UNTIL", "flag --", "Goes back to `BEGIN` when `flag` is zero.")
WHILE = Word("WHILE", "flag --", "Leaves a `BEGIN` loop when `flag` is zero, to just after `REPEAT`.")
REPEAT = Word("REPEAT", "--", "Goes back to `BEGIN`.")
AGAIN = Word("AGAIN", "--", "Goes back to `BEGIN`, always. Only `EXIT`, `LEAVE` or a `WHILE` leaves such a loop.")
DO = Word("DO", "limit start --", "Starts a counted loop, whose body runs at least once.")
QUERY_DO = Word("?DO", "limit start --", "Starts a counted loop, unless `start` equals `limit`.")
PLUS_DO = Word(
    "+DO",
    "limit start --",
    "Starts a counted loop that repeats while the index is below `limit`, tested first. The step must be positive.",
)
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
UNLOOP = Word("UNLOOP", "--", "Before an `EXIT` from a `DO` loop, uncovers the return stack. It is optional.")
EXIT = Word("EXIT", "--", "Leaves the word. In top-level code it ends the thread.")
BYE = Word("BYE", "--", "Another name for `EXIT`, in top-level code only.")

CASE = Word("CASE", "--", "Starts a choice by value: `n CASE 1 OF .. ENDOF 2 OF .. ENDOF .. ENDCASE`.")
OF = Word(
    "OF",
    "selector n -- selector",
    "If the two are equal, drops both and runs the code up to `ENDOF`. Otherwise keeps `selector`.",
)
ENDOF = Word("ENDOF", "--", "Ends an `OF`, and goes on after `ENDCASE`.")
ENDCASE = Word("ENDCASE", "selector --", "Ends a `CASE`, dropping the value that no `OF` matched.")

EACH = Word("EACH", "sum -- x", "Runs the code up to `ENDEACH` for each element of a sum, in any thread.")
ENDEACH = Word("ENDEACH", "x -- sum", "Ends an `EACH`, and makes a sum of its results for all the elements.")

UNROLL = Word(
    "UNROLL", "--", "Straight before a `DO`, `?DO` or `+DO`: unrolls it, fully if its bounds and step are constant."
)

COUNTED = (DO, QUERY_DO, PLUS_DO)
WORDS = [
    *(IF, ELSE, THEN, ENDIF, CASE, OF, ENDOF, ENDCASE, BEGIN, UNTIL, WHILE, REPEAT, AGAIN),
    *(*COUNTED, LOOP, PLUS_LOOP, *INDICES, LEAVE, UNLOOP, EXIT, BYE, EACH, ENDEACH),
]

COLON = Word(":", "--", "`: name ( in -- out ) body ;` defines a word. The stack comment is optional, and checked.")
SEMICOLON = Word(";", "--", "Ends a definition.")
OPEN_LOCALS = Word("{", "x1 .. xn --", "`{ a b -- comment }` names the top values as locals; `b` is the top.")
CLOSE_LOCALS = Word("}", "--", "Ends a list of locals.")
OPEN_STANDARD_LOCALS = Word(
    "{:", "x1 .. xn --", "`{: a b | c -- comment :}` is the same as `{`. Names after `|` take no value, and start as 0."
)
CLOSE_STANDARD_LOCALS = Word(":}", "--", "Ends a list of locals that `{:` starts.")
TO = Word("TO", "x --", "`TO name` gives a local or a `VALUE` a new value.")
CONSTANT = Word("CONSTANT", "x --", "`x CONSTANT name`, in top-level code, names a value that is known when compiling.")

# The word that ends a list of locals, by the word that starts it.
LOCALS = {OPEN_LOCALS.name: CLOSE_LOCALS.name, OPEN_STANDARD_LOCALS.name: CLOSE_STANDARD_LOCALS.name}
# No file can redefine these.
SYNTAX = [COLON, SEMICOLON, OPEN_LOCALS, CLOSE_LOCALS, OPEN_STANDARD_LOCALS, CLOSE_STANDARD_LOCALS]
DEFINING_WORDS = [*SYNTAX, TO, CONSTANT]
