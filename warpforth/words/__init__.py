"""The built-in words. Each is defined once, with its name, its effect, its description and the IR that it emits."""

from collections.abc import Sequence

from warpforth.words import (
    arrays,
    bits,
    block_tiles,
    byte_ranges,
    control,
    conveniences,
    data,
    debugging,
    double_cells,
    floating,
    generic,
    integer,
    memory,
    stack,
    threads,
    tiles,
    warps,
)
from warpforth.words.word import Word

GROUPS: dict[str, Sequence[Word]] = {
    "stack": stack.WORDS,
    "return stack": stack.RETURN_STACK_WORDS,
    "integer": [*integer.WORDS, *bits.WORDS, *conveniences.INTEGER_WORDS],
    "32 bits": bits.LOW_HALF_WORDS,
    "double cells": double_cells.WORDS,
    "float": [*floating.WORDS, *conveniences.FLOAT_WORDS],
    "integer or float": generic.WORDS,
    "memory": [*memory.WORDS, *byte_ranges.WORDS],
    "data": data.WORDS,
    "typed arrays": arrays.WORDS,
    "control": control.WORDS,
    "definitions": [*control.DEFINING_WORDS, *data.DEFINING_WORDS],
    "threads": threads.WORDS,
    "warps": warps.WORDS,
    "atomics": arrays.ATOMIC_WORDS,
    "tiles": tiles.WORDS,
    "block tiles": block_tiles.WORDS,
    "tuning": [control.UNROLL, *arrays.COPY_WORDS],
    "debugging": debugging.WORDS,
}

# Names ignore case: every table of names is keyed by `name.casefold()`.
VOCABULARY = {word.name.casefold(): word for words in GROUPS.values() for word in words}
# The words that hide an included `const` of the same name. Those of block tiles, such as `ELEMENT`, do not.
HIDING_CONSTANTS = VOCABULARY.keys() - block_tiles.KEYS
