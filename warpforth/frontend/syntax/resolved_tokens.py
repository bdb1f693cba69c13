"""What the parser hands to the walker: tokens, each with what it means."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir.types import Array, Scalar
from warpforth.words.arrays import ArrayWord
from warpforth.words.word import Word


class Placeholder(Enum):
    """Stands for something that was reported, so that checking can go on past it."""

    VALUE = "pushes one value, of any kind"
    EFFECT = "may do anything to the stack"


@dataclass(eq=False, slots=True)
class Local:
    token: Token
    is_assigned: bool = False  # by a `TO` somewhere, so that its value depends on the path
    is_float: bool = False  # as `F:` declares


@dataclass(eq=False, slots=True)
class Assignment:
    """`TO name`."""

    local: Local
    name: Token


@dataclass(eq=False, slots=True)
class LocalList:
    """A `{ ... }` list."""

    names: list[Local]
    zeroed: int  # how many of the last names take no value
    comment: list[Token]  # what follows `--`


@dataclass(eq=False, slots=True)
class LoopIndex:
    """`I`, `J` or `K`, of the loop that `opener` starts."""

    word: Word
    opener: Token


@dataclass(eq=False, slots=True)
class ConstantDeclaration:
    """`CONSTANT name`, which in the code only drops the value."""

    name: Token


class Constant(NamedTuple):
    """From `const` or `CONSTANT`."""

    name: str
    text: str  # as `repr` gives it, so that 1 differs from 1.0, and a NaN equals itself

    @property
    def value(self) -> int | float:
        return int(self.text) if self.text.lstrip("-").isdigit() else float(self.text)


Binding = Scalar | Array | ArrayWord | Constant | UserWord | Placeholder
Meaning = int | float | Word | Binding | Local | LocalList | Assignment | ConstantDeclaration | LoopIndex


class ResolvedToken(NamedTuple):
    token: Token
    meaning: Meaning
