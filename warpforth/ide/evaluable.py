"""Finds the word that a debugger should evaluate for a hover."""

from warpforth.diagnostics.source import Region
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Constant, Local, LoopIndex, NamedAddress, NamedValue
from warpforth.ide.file import File
from warpforth.ir.types import Array, Scalar
from warpforth.words.word import Primitive

_NAMED_VALUES = (Local, LoopIndex, Constant, NamedAddress, NamedValue, Scalar, Array)


def evaluable_word(file: File, offset: int) -> Region | None:
    """Returns the word at an offset if it gives a value and takes none, as the stack may be another word's."""
    token = file.token_at(offset)
    if token is None:
        return None
    meaning = file.meaning_of(token)
    effect = meaning.summary if isinstance(meaning, UserWord) else meaning if isinstance(meaning, Primitive) else None
    gives_a_value = isinstance(meaning, _NAMED_VALUES) or (effect and effect.outputs and not effect.inputs)
    return file.region(token) if gives_a_value else None
