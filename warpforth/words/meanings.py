"""The shapes of meaning that many words share."""

from collections.abc import Callable

from warpforth.ir import opcodes
from warpforth.ir.nodes import Value
from warpforth.ir.opcodes import Opcode

Meaning = Callable[..., Value]


def operation(opcode: Opcode) -> Meaning:
    return lambda build, *inputs: build.op(opcode, *inputs)


def comparison(opcode: Opcode) -> Meaning:
    return lambda build, *inputs: build.op(opcodes.FLAG, build.op(opcode, *inputs))
