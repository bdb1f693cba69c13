"""An operation that is PTX text, by which the passes here write the instructions that the IR has no opcode for."""

from collections.abc import Sequence

from warpforth.backends.llvm.text import FLOAT, I1, I16, I32, I64, Code, Operand, Type
from warpforth.backends.nvptx.inline_asm import call_with_outputs, escaped
from warpforth.ir import opcodes
from warpforth.ir.attributes import Instruction
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Number, Op, Value
from warpforth.ir.types import Basic

_REGISTERS = {"b": I1, "h": I16, "r": I32, "l": I64, "f": FLOAT}
_VALUES = {"b": Basic.BOOL, "f": Basic.FLOAT}  # any other register holds an integer


def instruction(build: Builder, text: str, inputs: str = "", *operands: Value | Number, output: str = "") -> Value:
    """Appends PTX that stays in its place among the kernel's accesses and its other such instructions.

    `inputs` has the letter of each operand's register, and `output` that of the result, if there is one.
    """
    attribute = Instruction(text, tuple(inputs), tuple(output))
    type = _VALUES.get(output, Basic.INT) if output else Basic.VOID
    return build.op(opcodes.INSTRUCTION, *operands, attribute=attribute, type=type)


def floats_from(build: Builder, ptx: Instruction, *operands: Value) -> list[Value]:
    """Appends PTX that has several outputs, which are floats."""
    return build.parts(build.op(opcodes.INSTRUCTION, *operands, attribute=ptx, type=Basic.FLOAT), len(ptx.outputs))


def emit(code: Code, op: Op, args: Sequence[Operand]) -> list[Operand]:
    """Emits an `INSTRUCTION` as inline assembly, and returns its results."""
    ptx = op.attribute_as(Instruction)
    types = [_REGISTERS[letter] for letter in ptx.outputs]
    wanted = (_REGISTERS[letter] for letter in ptx.registers)
    inputs = ", ".join(str(_to_register(code, *pair)) for pair in zip(args, wanted, strict=True))
    constraints = ",".join([*(f"={letter}" for letter in ptx.outputs), *ptx.inputs, "~{memory}"])
    text = escaped(ptx.text.replace("\n", "\n\t")).replace("$$", "$")
    outputs = call_with_outputs(code, types, f'asm sideeffect "{text}", "{constraints}"({inputs}) nounwind convergent')
    return [code.cast("sext", each, I64) if each.type in (I16, I32) else each for each in outputs]


def _to_register(code: Code, value: Operand, type: Type) -> Operand:
    return code.cast("ptrtoint" if value.type.element.startswith("ptr") else "trunc", value, type)
