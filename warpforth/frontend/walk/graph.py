"""The result of a walk: a unit's graph, with what the checks and the editors need to know about its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.ptx_lines import PtxBody
from warpforth.frontend.syntax.resolved_tokens import ResolvedToken
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.stack_errors import CostExceeded, StackError
from warpforth.ir.nodes import Node, Value, walk
from warpforth.ir.types import Precision
from warpforth.meter import Meter
from warpforth.words.word import Word

# Takes the place of any value that an error hides.
UNKNOWN = Value()


class Use(NamedTuple):
    """One use of a word, with the values that it took and gave. It is checked once the kinds are known."""

    token: Token
    word: Word | UserWord
    args: Sequence[Value]
    results: Sequence[Value]
    beneath: Value | None = None  # the value below `args`, which another Forth's word might have taken


class Merge(NamedTuple):
    """Paths meet at `token`, and their `incoming` values become one. For a loop they are the first and the next."""

    token: Token
    value: Value
    incoming: Sequence[Value]
    is_loop: bool


class Snapshot(NamedTuple):
    """The stack at one point in the code, for an editor to show."""

    stack: Sequence[Value]
    has_unknown_depth: bool  # an error hides whatever lies below `stack`
    indices: Sequence[Value] = ()  # of the open `DO` loops, innermost last
    returns: Sequence[Value] = ()  # the return stack


@dataclass(eq=False)
class UnitGraph:
    """The SSA graph of one unit of code, and everything else that the walk recorded about it."""

    precision: Precision
    cost: Meter  # of checking it, counted in the values that its branches, loops and calls pass on
    body: list[Node] = field(default_factory=list)
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # False if an error hides the depth at the end, and so `inputs` and `outputs` mean nothing.
    effect_is_known: bool = True
    shows_stack: bool = False  # whether it runs `.S`, itself or in a callee
    allots: bool = False  # whether it adds to data, as `,` does, itself or in a callee
    is_pure: bool = True  # these two are as in a summary
    changes_data: bool = False
    # The word that reaches furthest into the caller's stack.
    deepest_access: Token | None = None
    # Values that the walk put below the inputs, and that the word never touched. A loop may still carry them.
    untouched_inputs: set[Value] = field(default_factory=set)
    uses_and_merges: list[Use | Merge] = field(default_factory=list)
    errors: list[StackError] = field(default_factory=list)
    names: dict[Value, str] = field(default_factory=dict)
    locals: dict[Token, Value] = field(default_factory=dict)  # first values, by the declaring token
    literals: dict[Value, Token] = field(default_factory=dict)
    named_constants: set[Value] = field(default_factory=set)  # from a `const`, a `CONSTANT` or a call
    # Loop params that no iteration changes, each with its initial value.
    unchanged: dict[Value, Value] = field(default_factory=dict)

    # For a definition, the inputs that its stack comment declares.
    input_names: Sequence[str] | None = None
    ptx: PtxBody | None = None  # that a GPU runs in place of the Forth
    walked: Sequence[ResolvedToken] = ()
    # From `walk_with_snapshots`, and for a long unit: the stack before each token and at the end. None is unreachable.
    snapshots: list[Snapshot | None] = field(default_factory=list)

    @cached_property
    def nodes(self) -> list[Node]:
        """Every node of the finished graph, in the order of the source, with a structure before its body."""
        return list(walk(self.body))

    def abandoned(self, token: Token) -> "UnitGraph":
        """Returns an empty graph with one error, to replace this one once `cost` is exhausted."""
        return UnitGraph(self.precision, self.cost, effect_is_known=False, errors=[CostExceeded(token)])

    def resolve(self, value: Value) -> Value:
        """Follows loop params that never change back to the value that entered the loop."""
        while value in self.unchanged:
            value = self.unchanged[value]
        return value
