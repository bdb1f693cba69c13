"""Makes the `emit` functions that many primitives have in common."""

from collections.abc import Callable
from dataclasses import replace

from warpforth.ir import opcodes
from warpforth.ir.nodes import Const, Value
from warpforth.ir.opcodes import Opcode
from warpforth.words.word import Primitive

Emitter = Callable[..., Value]


def operation(opcode: Opcode) -> Emitter:
    """Emits one operation on the word's inputs."""
    return lambda build, *inputs: build.op(opcode, *inputs)


def comparison(opcode: Opcode) -> Emitter:
    """Emits a comparison, and converts its result to a Forth flag."""
    return lambda build, *inputs: build.op(opcodes.FLAG, build.op(opcode, *inputs))


def with_operand(emit: Emitter, number: int | float) -> Emitter:
    """Supplies a constant as the last input: `1+` is `+` with the operand 1."""
    return lambda build, value: emit(build, value, number)


def constant(number: int | float) -> Emitter:
    return lambda build: Const(number)


def alias(name: str, word: Primitive) -> Primitive:
    return replace(word, name=name, description=f"Another name for `{word.name}`.")
