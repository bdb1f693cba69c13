"""What the parser hands to the walker: tokens, each with what it means."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from warpforth.frontend.lexer import Token
from warpforth.frontend.summary import UserWord
from warpforth.ir.types import Array, Scalar
from warpforth.words.entry import Word


class Gap(Enum):
    """Stands for something that was reported, so that checking can go on past it."""

    VALUE = "pushes one value, of any kind"
    EFFECT = "may do anything to the stack"


@dataclass(eq=False, slots=True)
class Local:
    token: Token


@dataclass(eq=False, slots=True)
class Locals:
    """A `{ ... }` list."""

    names: list[Local]
    comment: list[Token]  # what follows `--`


@dataclass(eq=False, slots=True)
class Index:
    """`I`, `J` or `K`, of the loop that `opener` starts."""

    word: Word
    opener: Token


Binding = Scalar | Array | UserWord | Gap
Meaning = int | float | Word | Binding | Local | Locals | Index


class Step(NamedTuple):
    token: Token
    meaning: Meaning
