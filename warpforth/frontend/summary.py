"""A word's summary: all that its callers know about it. They are checked again only when the summary changes."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import DType
from warpforth.frontend.kinds import Kind
from warpforth.frontend.outline import Outline
from warpforth.ir.analysis.ranges import Range
from warpforth.ir.opcodes import Opcode
from warpforth.words.word import Need

# A mask of sources of variation says why a value may differ between threads. It has a field of bits for the thread's
# own index, then a field for each of the word's inputs from the top down. A field's lowest bit means that the value
# varies within a block if that source does. The next bits mean the same for aligned groups of 32, 16, 8, 4 and 2 lanes.
FIELD_BITS = len(limits.GROUP_SIZES)
OWN_INDEX = (1 << FIELD_BITS) - 1
THREAD = 1  # the bit of the thread's own index, within a block
WITHIN_BLOCK = sum(1 << FIELD_BITS * field for field in range(limits.STACK_DEPTH + 1))
# For each size of a group of lanes, the bits that mean varying within it.
WITHIN_LANES = {size: WITHIN_BLOCK << bit for bit, size in enumerate(limits.GROUP_SIZES[:0:-1], 1)} | {1: 0}
_WITHIN_BLOCK_OR_WARP = WITHIN_BLOCK | WITHIN_LANES[limits.WARP]
# The `origin` of a word that stands above a file's first kernel.
SHARED = "shared"
Identity = tuple[str, str]  # of a word: its origin and its name


def input_bits(depth: int) -> int:
    """Returns the field of bits that stands for the input at this depth in a mask of sources of variation."""
    return OWN_INDEX << FIELD_BITS * (depth + 1)


class Output(NamedTuple):
    """What a caller knows about one of a word's outputs."""

    kind: Kind
    varies: int = 0  # a mask of sources of variation
    name: str | None = None
    same_as_input: int | None = None  # the depth of the input that it is a copy of
    constant: int | None = None
    range: Range | None = None


class Constraint(NamedTuple):
    """A requirement that a word inside a definition puts on a value.

    If the value's kind depends on the definition's inputs, the constraint goes into the summary, and is checked at each
    call.
    """

    kind: Kind
    need: Need | None  # None where paths meet, and must not mix an integer with a float
    word: str  # the name of the word that has the need
    address: Kind = frozenset()  # of the access's address, a `Need.TILE_B`'s left operand or a move's source
    # For `Need.DECLARED_TYPE`: the type that the word loads or stores. `kind` is then that of the stored value, if any.
    # None means that the word copies bytes, and `kind` is then that of the source's address.
    # For `Need.RECORD`, it is the record.
    moved: DType | None = None


class InputIs(NamedTuple):
    """The hypothesis that the input at a depth is a certain flag."""

    depth: int
    flag: int


class UnguardedUse(NamedTuple):
    """An optional param that a word may use, whatever its flag says."""

    param: str
    unless: frozenset[InputIs]  # each is enough to keep the word from using it


class Guards(NamedTuple):
    """What a word has to do with optional params. A param's name stands for the hypothesis that it is absent."""

    uses: tuple[UnguardedUse, ...]
    outputs: tuple[frozenset[tuple[Hashable, int | float]], ...]  # each one's value, by the hypothesis that decides it


@dataclass(frozen=True)
class Summary:
    """A word's stack effect, the constraints on its inputs, and whether it synchronises threads."""

    inputs: tuple[str | None, ...]  # their names, where known
    outputs: tuple[Output, ...]
    constraints: tuple[Constraint, ...] = ()
    # None if the word has no barrier. Otherwise a mask of the inputs that decide whether a thread reaches one.
    barrier: int | None = None
    warp_word: int | None = None  # the same, for the words that a warp's lanes must reach together
    warp_word_lanes: int = 0  # the most lanes that one of those words spans
    shows_stack: bool = False  # whether it runs `.S`, and so reads its caller's stack
    allots: bool = False  # whether it adds to data, as `,` does, and so runs only when compiling
    # False where only the declared effect is known, because the body has an error.
    is_inferred: bool = True
    guards: Guards | None = None
    # Those of its barriers' and warp words' opcodes that no constant rules out.
    collectives: frozenset[Opcode] = frozenset()
    is_pure: bool = False  # whether it only computes from its inputs
    changes_data: bool = False  # whether it may change a `VALUE`, a variable or other data
    outline: Outline | None = None  # what it does with block tiles, if anything

    @cached_property
    def size(self) -> int:
        """What it costs to check one call, in the units of `limits.STACK_CELLS`."""
        sources = sum((each.varies & _WITHIN_BLOCK_OR_WARP).bit_count() // 4 + len(each.kind) for each in self.outputs)
        return (
            len(self.inputs)
            + sources
            + sum(len(constraint.kind) + len(constraint.address) for constraint in self.constraints) // 2
        )


class UserWord(NamedTuple):
    """A word that Forth code defines, as its callers see it."""

    name: str
    summary: Summary | None  # None where an error hides the effect
    origin: str = ""  # the included file that defines it, or SHARED
    is_hook: bool = False

    @property
    def identity(self) -> Identity:
        """A key that differs for every word that a kernel can reach."""
        return self.origin, f"hook {self.name}" if self.is_hook else self.name
