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
    returns: Sequence[Value] = ()  # the return stack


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
    of_returns: bool = False  # whether it is their return stacks that differ


class UnequalIteration(NamedTuple):
    """A loop's body changes the depth."""

    token: Token
    opener: Token
    before: Sequence[Value]
    after: Sequence[Value]
    of_returns: bool = False  # whether these are return stacks


class UnequalEach(NamedTuple):
    """The code of an `EACH` changes a stack, other than by replacing its element."""

    token: Token
    opener: Token
    before: Sequence[Value]
    after: Sequence[Value]
    of_returns: bool = False  # whether these are return stacks


class AssignedInEach(NamedTuple):
    """`TO` changes a `VALUE`, or a local from outside the `EACH` that it is in."""

    token: Token
    opener: Token


class ReturnUnderflow(NamedTuple):
    """A word needs more values than it can reach on the return stack. `loop` is the `DO` that hides any others."""

    token: Token
    needed: int
    returns: Sequence[Value]
    loop: Token | None


class ReturnsLeft(NamedTuple):
    """Values are still on the return stack at an `EXIT`, or at the end. `pusher` put one of them there."""

    token: Token
    returns: Sequence[Value]
    pusher: Token


class HiddenIndex(NamedTuple):
    """A loop's index is read while values that `pusher` moved to the return stack lie above it."""

    token: Token
    pusher: Token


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


StackError = (
    Underflow
    | UnequalPaths
    | UnequalIteration
    | UnequalEach
    | AssignedInEach
    | ReturnUnderflow
    | ReturnsLeft
    | HiddenIndex
    | DynamicIndex
    | BadCount
    | Overflow
    | CostExceeded
)
