"""What the walk records for later: the uses that warnings examine, and the errors to be worded.

Both wait for the kinds, which are known only once the whole graph stands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.stack_errors import (
    StackError,
    TooCostly,
)
from warpforth.ir.nodes import Node, Value
from warpforth.ir.types import Precision
from warpforth.meter import Meter
from warpforth.words.word import Word

# Stands for any value that an error hides.
UNKNOWN = Value()


class Use(NamedTuple):
    token: Token
    word: Word | UserWord
    args: Sequence[Value]
    results: Sequence[Value]


class Merge(NamedTuple):
    """Paths meet at `token`. For a loop, `incoming` is the first value and the repeated one."""

    token: Token
    value: Value
    incoming: Sequence[Value]
    is_loop: bool


class Snapshot(NamedTuple):
    stack: Sequence[Value]
    has_unknown_depth: bool  # an error hides whatever lies below
    indices: Sequence[Value] = ()  # of the open `DO` loops, innermost last


@dataclass(eq=False)
class UnitGraph:
    """The result of a walk."""

    precision: Precision
    cost: Meter  # the values that its branches, loops and calls pass on, which is what checking them costs
    body: list[Node] = field(default_factory=list)
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # False if an error hides the depth at the end, and so `inputs` and `outputs` mean nothing.
    effect_is_known: bool = True
    shows_stack: bool = False  # by a `.S`, here or in a callee
    # The word that reaches furthest into the caller's stack.
    deepest: Token | None = None
    # Values that stood below the inputs during the walk, and that the word never touched.
    untouched_inputs: set[Value] = field(default_factory=set)
    uses_and_merges: list[Use | Merge] = field(default_factory=list)
    errors: list[StackError] = field(default_factory=list)
    names: dict[Value, str] = field(default_factory=dict)
    locals: dict[Token, Value] = field(default_factory=dict)  # by the name that declares each
    literals: dict[Value, Token] = field(default_factory=dict)
    named_constants: set[Value] = field(default_factory=set)  # from a `const`, a `CONSTANT` or a call
    # Loop params that no iteration changes, each with the value that it therefore is.
    unchanged: dict[Value, Value] = field(default_factory=dict)

    # For a definition, the inputs that its stack comment declares.
    input_names: Sequence[str] | None = None
    # Only from `walk_again`: the stack before the first step and after each, or None where nothing runs.
    snapshots: list[Snapshot | None] = field(default_factory=list)

    def abandoned(self, token: Token) -> "UnitGraph":
        """An empty trace with one error, to stand for this one once `cost` is exhausted."""
        return UnitGraph(self.precision, self.cost, effect_is_known=False, errors=[TooCostly(token)])

    def resolve(self, value: Value) -> Value:
        while value in self.unchanged:
            value = self.unchanged[value]
        return value
