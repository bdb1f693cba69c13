"""All that a caller may know about a word. Callers are checked again only when this changes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.frontend.kinds import Kind
from warpforth.ir.analysis.ranges import Range
from warpforth.words.word import Need

# Sources of variation, as pairs of bits: the thread's own place, then the word's inputs from the top down.
# The lower bit of a pair is for varying within a block, and the upper for varying within a warp.
THREAD, LANE = 1, 2
WITHIN_BLOCK = int("01" * (limits.STACK_DEPTH + 1), 2)
WITHIN_WARP = WITHIN_BLOCK << 1
# The `origin` of a hook.
HOOK = "hook"


def input_bits(depth: int) -> int:
    return (THREAD | LANE) << 2 * (depth + 1)


class Output(NamedTuple):
    kind: Kind
    varies: int = 0
    name: str | None = None
    same_as_input: int | None = None  # its depth
    constant: int | None = None
    range: Range | None = None


class Constraint(NamedTuple):
    """What `word`, somewhere inside, needs of a value whose kind depends on the inputs."""

    kind: Kind
    need: Need | None  # None: paths meet here, and must not bring an integer and a float
    word: str
    address: Kind = frozenset()  # for `Need.ELEMENT` and `Need.DECLARED_TYPE`; for `Need.TILE_B`, the other operand
    # For `Need.DECLARED_TYPE`: what the word moves, of which `kind` is any that it stores.
    # With None it copies bytes, and `kind` is their source.
    moved: DType | None = None


@dataclass(frozen=True)
class Summary:
    inputs: tuple[str | None, ...]  # their names, where known
    outputs: tuple[Output, ...]
    constraints: tuple[Constraint, ...] = ()
    # If it synchronises: the inputs that decide whether a thread reaches a barrier.
    barrier: int | None = None
    warp_word: int | None = None  # the same, for the words that a warp's lanes must reach together
    shows_stack: bool = False
    # False where only the declared effect is known, because the body has an error.
    is_inferred: bool = True

    @cached_property
    def size(self) -> int:
        """What checking a call costs, in values."""
        sources = sum(output.varies.bit_count() // 4 + len(output.kind) for output in self.outputs)
        return (
            len(self.inputs)
            + sources
            + sum(len(constraint.kind) + len(constraint.address) for constraint in self.constraints) // 2
        )


class UserWord(NamedTuple):
    name: str
    summary: Summary | None  # None where an error hides the effect
    origin: str = ""  # the included file that defines it, or HOOK

    @property
    def identity(self) -> tuple[str, str]:
        """Tells it from every other word that a kernel can reach."""
        return self.origin, self.name
