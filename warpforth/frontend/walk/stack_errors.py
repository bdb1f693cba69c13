"""The errors that the walk finds, as records. `messages` turns them into text once the kinds are known."""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.nodes import Value


class Path(NamedTuple):
    """One of the paths to a point where several meet. A message marks `origin`, and calls the path `description`."""

    origin: Token
    description: str
    stack: Sequence[Value]


class Underflow(NamedTuple):
    """A word needs more values than the stack holds. `wanted` names them, except for `PICK` and `ROLL`."""

    token: Token
    wanted: Sequence[str]
    needed: int
    stack: Sequence[Value]


class UnequalPaths(NamedTuple):
    """Two paths meet with different depths."""

    token: Token
    path: Path
    other: Path


class UnequalIteration(NamedTuple):
    """A loop's body changes the depth."""

    token: Token
    opener: Token
    before: Sequence[Value]
    after: Sequence[Value]


class DynamicIndex(NamedTuple):
    """The index of a `PICK` or a `ROLL` is not constant."""

    token: Token


class BadCount(NamedTuple):
    """A count, such as that of a `[]MOVE`, is not constant, or is out of range."""

    token: Token
    number: int | None  # None if it is not constant
    rule: str


class Overflow(NamedTuple):
    """The stack grows past `limits.STACK_DEPTH`."""

    token: Token


class CostExceeded(NamedTuple):
    """Checking stopped here, because its cost passed `limits.STACK_CELLS`."""

    token: Token


StackError = Underflow | UnequalPaths | UnequalIteration | DynamicIndex | BadCount | Overflow | CostExceeded
