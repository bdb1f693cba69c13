"""The parser's output and the walk's input: tokens, each with what it means."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.types import Array, Scalar
from warpforth.words.arrays import ArrayWord
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.presence import PresenceFlag
from warpforth.words.records import FieldWord
from warpforth.words.word import Word


class Placeholder(Enum):
    """Takes the place of something whose error has been reported, so that checking can go on past it."""

    VALUE = "pushes one value, of any kind"
    EFFECT = "may do anything to the stack"


@dataclass(eq=False, slots=True)
class Local:
    """A local variable. `token` is the name that declares it."""

    token: Token
    is_assigned: bool = False  # whether a `TO` assigns it, so that its value depends on the path
    is_float: bool = False  # whether `F:` declares it


@dataclass(eq=False, slots=True)
class Assignment:
    """`TO name`, which assigns a local."""

    local: Local
    name: Token


@dataclass(eq=False, slots=True)
class LocalList:
    """`{ a b }`, which declares locals."""

    names: list[Local]
    zeroed: int  # how many of the last names follow a `|`, and so start as 0
    comment: list[Token]  # what follows `--`


@dataclass(eq=False, slots=True)
class LoopIndex:
    """`I`, `J` or `K`: the index of the loop that `opener` starts."""

    word: Word
    opener: Token


@dataclass(eq=False, slots=True)
class NameDeclaration:
    """`CONSTANT name`, `VARIABLE name` or the like. The name's meaning is worked out before the walk."""

    word: Word
    name: Token
    value: "NamedValue | None" = None  # of a `VALUE`, which the walk stores, since a thread may compute it


class NamedValue(NamedTuple):
    """A `VALUE`: a cell of data that its name loads."""

    array: Array
    is_float: bool

    @property
    def name(self) -> str:
        return self.array.name


class NamedAddress(NamedTuple):
    """A `CONSTANT` that is an address in data."""

    name: str
    array: Array
    offset: int


@dataclass(eq=False, slots=True)
class ValueAssignment:
    """`TO name` or `+TO name`, for a `VALUE`. `value` is None if its declaration has an error."""

    value: NamedValue | None
    name: Token
    adds: bool


class Constant(NamedTuple):
    """A named number, from a `const` directive or a `CONSTANT`."""

    name: str
    text: str  # the `repr` of the value, so that 1 differs from 1.0, and a NaN equals itself

    @property
    def value(self) -> int | float:
        return int(self.text) if self.text.lstrip("-").isdigit() else float(self.text)


# What a name can stand for in a scope.
HeaderWord = ArrayWord | FieldWord | PresenceFlag | DeclaredWord
Binding = Scalar | Array | HeaderWord | Constant | NamedValue | NamedAddress | UserWord | Placeholder
# What a token can stand for in code.
Meaning = int | float | Word | Binding | Local | LocalList | Assignment | ValueAssignment | NameDeclaration | LoopIndex
# The constructs that read a name from the text.
NAMING = (Assignment, ValueAssignment, NameDeclaration)


class ResolvedToken(NamedTuple):
    """A token and its meaning. A construct of several tokens, such as `TO name`, has one, for its first."""

    token: Token
    meaning: Meaning
