"""Tells the lines, such as `BDIM-X +LOOP`, that only end a loop, and so are indented like its `DO`."""

from collections.abc import Mapping, Sequence

from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Local, Placeholder, ResolvedToken
from warpforth.words.word import Primitive, Shuffle

# How many values a word takes and leaves.
Counts = tuple[int, int]


def only_computes_a_step(code: Sequence[ResolvedToken], declared: Mapping[str, Counts]) -> bool:
    """Whether some code pushes exactly one value, and does nothing else.

    `declared` has the counts of the words with a stack comment. Any other defined word is taken to leave one value, and
    to take none or, if it is the only such word here, as many as suit.
    """
    counts: list[Counts | None] = []
    for token, meaning in code:
        if isinstance(meaning, (Primitive, Shuffle)):
            counts.append((len(meaning.inputs), len(meaning.outputs)))
        elif isinstance(meaning, UserWord):
            counts.append(declared.get(token.key))
        elif isinstance(meaning, (int, float, Local)) or meaning is Placeholder.VALUE:
            counts.append((0, 1))
        else:
            return False
    surplus = sum(left - taken for taken, left in filter(None, counts))
    guess, depth = (max(surplus, 0) if counts.count(None) == 1 else 0, 1), 0
    for taken, left in (each or guess for each in counts):
        # Where the stack is empty, as after `BARRIER` or `I .`, the words so far were part of the body.
        if taken > depth or not (depth := depth - taken + left):
            return False
    return depth == 1
