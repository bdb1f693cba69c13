"""The vocabulary: one entry for each word, with its name, effect, description and meaning."""

from collections.abc import Sequence

from warpforth.words import control, floating, integer, memory, stack, threads
from warpforth.words.entry import Word

GROUPS: dict[str, Sequence[Word]] = {
    "stack": stack.WORDS,
    "integer": integer.WORDS,
    "float": floating.WORDS,
    "memory": memory.WORDS,
    "control": control.WORDS,
    "definitions": control.DEFINING_WORDS,
    "threads": threads.WORDS,
}

# Names ignore case: every table of names is keyed by `name.casefold()`.
VOCABULARY = {word.name.casefold(): word for words in GROUPS.values() for word in words}
