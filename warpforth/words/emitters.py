"""The shapes of meaning that many words share."""

from collections.abc import Callable
from dataclasses import replace

from warpforth.ir import opcodes
from warpforth.ir.nodes import Const, Value
from warpforth.ir.opcodes import Opcode
from warpforth.words.word import Primitive

Meaning = Callable[..., Value]


def operation(opcode: Opcode) -> Meaning:
    return lambda build, *inputs: build.op(opcode, *inputs)


def comparison(opcode: Opcode) -> Meaning:
    return lambda build, *inputs: build.op(opcodes.FLAG, build.op(opcode, *inputs))


def with_operand(meaning: Meaning, number: int | float) -> Meaning:
    """As if `number` had been pushed first: `1+` is `1 +`."""
    return lambda build, value: meaning(build, value, number)


def constant(number: int | float) -> Meaning:
    return lambda build: Const(number)


def alias(name: str, word: Primitive) -> Primitive:
    return replace(word, name=name, description=f"Another name for `{word.name}`.")
