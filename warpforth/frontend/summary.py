"""All that a caller may know about a word. Callers are checked again only when this changes."""

from typing import NamedTuple

from warpforth.frontend.kinds import Kind
from warpforth.words.entry import Need

# Sources of variation, as bits: the thread's index in its block, then the word's inputs from the top down.
THREAD = 1


def input_bit(depth: int) -> int:
    return 2 << depth


class Output(NamedTuple):
    kind: Kind
    varies: int = 0
    name: str | None = None
    same_as_input: int | None = None  # its depth
    constant: int | None = None


class Demand(NamedTuple):
    """What `word`, somewhere inside, needs of a value whose kind depends on the inputs."""

    kind: Kind
    need: Need | None  # None: paths meet here, and must not bring an integer and a float
    word: str


class Summary(NamedTuple):
    inputs: tuple[str | None, ...]  # their names, where known
    outputs: tuple[Output, ...]
    demands: tuple[Demand, ...] = ()
    # If it synchronises: the inputs that decide whether a thread reaches a barrier.
    barrier: int | None = None
    # False where only the declared effect is known, because the body has an error.
    is_inferred: bool = True


class UserWord(NamedTuple):
    name: str
    summary: Summary | None  # None where an error hides the effect
