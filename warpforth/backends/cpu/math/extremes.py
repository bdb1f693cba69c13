"""`FMAX` and `FMIN` by AVX-512's `vrange`, in half the instructions that LLVM takes."""

from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm.text import I32, Code, Operand, constant, integer
from warpforth.ir import opcodes
from warpforth.ir.nodes import Const, Op

# The instruction's immediate, with the sign of the operand that it chooses. So -0 is below +0.
_CHOICES = {opcodes.FMIN: 0b0100, opcodes.FMAX: 0b0101}
_REGISTERS = {"float": ("ps", 16), "double": ("pd", 8)}  # the instruction's suffix, and its lanes
_CURRENT_ROUNDING = 4


def has_instruction(op: Op, operand: Operand, processor: Processor) -> bool:
    """Whether `extreme` applies. Against a constant, LLVM's own code is short."""
    if op.opcode not in _CHOICES or any(isinstance(arg, Const) for arg in op.args):
        return False
    return operand.type.lanes >= _REGISTERS[operand.type.element][1] and processor.has("avx512dq")


def extreme(code: Code, op: Op, left: Operand, right: Operand) -> Operand:
    suffix, lanes = _REGISTERS[left.type.element]
    choice, rounding = constant(I32, _CHOICES[op.opcode]), constant(I32, _CURRENT_ROUNDING)
    name, every_lane, parts = f"llvm.x86.avx512.mask.range.{suffix}.512", constant(integer(lanes // 8), -1), []
    for start in range(0, left.type.lanes, lanes):
        a, b = code.slice(left, start, lanes), code.slice(right, start, lanes)
        chosen = code.call(a.type, name, a, b, choice, a, every_lane, rounding)
        parts.append(code.select(code.compare("uno", a, b), code.binary("fadd", a, b), chosen))  # it passes over NaNs
    return code.concatenate(parts)
