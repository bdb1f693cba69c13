"""The errors that the walk finds, as records. `messages` turns them into text once the kinds are known."""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.nodes import Value


class Path(NamedTuple):
    """A way to a meeting point. `origin` is the word that best names it."""

    origin: Token
    role: str
    stack: Sequence[Value]


class Underflow(NamedTuple):
    token: Token
    wanted: Sequence[str]
    needed: int
    stack: Sequence[Value]


class UnequalPaths(NamedTuple):
    token: Token
    path: Path
    other: Path


class UnequalIteration(NamedTuple):
    token: Token
    opener: Token
    before: Sequence[Value]
    after: Sequence[Value]


class DynamicIndex(NamedTuple):
    token: Token


class BadCount(NamedTuple):
    token: Token
    number: int | None  # None if it is not constant


class TooDeep(NamedTuple):
    token: Token


class TooCostly(NamedTuple):
    """The code was abandoned here, past `limits.STACK_CELLS`."""

    token: Token


StackError = Underflow | UnequalPaths | UnequalIteration | DynamicIndex | BadCount | TooDeep | TooCostly
