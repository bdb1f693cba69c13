"""Emits the maths words for a GPU: libdevice's, or under `precision f32 fast` the hardware's approximations."""

import math
from collections.abc import Callable, Sequence

from warpforth.backends.llvm.text import DOUBLE, FLOAT, I64, Code, Operand
from warpforth.backends.nvptx import inline_asm, libdevice
from warpforth.ir import opcodes
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Precision


def _instruction(name: str) -> Callable[..., Operand]:
    """Emits an f32 instruction as assembly, because LLVM's intrinsics for these are renamed between releases."""
    return lambda code, *args: inline_asm.instruction(code, FLOAT, f"{name}.f32", *args)


_exp2, _log2 = _instruction("ex2.approx.ftz"), _instruction("lg2.approx.ftz")
_APPROXIMATIONS: dict[Opcode, Callable[..., Operand]] = {
    opcodes.FEXP2: _exp2,
    opcodes.FLOG2: _log2,
    opcodes.FEXP: lambda code, x: _exp2(code, code.binary("fmul", x, 1 / math.log(2))),
    opcodes.FLOG: lambda code, x: code.binary("fmul", _log2(code, x), math.log(2)),
    opcodes.FSIN: _instruction("sin.approx.ftz"),
    opcodes.FCOS: _instruction("cos.approx.ftz"),
    opcodes.FTANH: _instruction("tanh.approx"),
    opcodes.FDIV: _instruction("div.approx.ftz"),
    opcodes.FSQRT: _instruction("sqrt.approx.ftz"),
    opcodes.FRSQRT: _instruction("rsqrt.approx.ftz"),
}


def apply(
    code: Code, opcode: Opcode, args: Sequence[Operand], precision: Precision, *, inlines: bool
) -> Operand | None:
    """Emits a maths operation, or returns None for one that `Arithmetic` emits well enough."""
    if precision.is_fast and opcode in _APPROXIMATIONS:
        return _APPROXIMATIONS[opcode](code, *args)
    if opcode in opcodes.MATHS:
        name = libdevice.PREFIX + opcode.name + ("f" if precision.is_single else "")
        return code.call(args[0].type, name, *args, attributes="" if inlines else "noinline")
    if opcode in (opcodes.FMAX, opcodes.FMIN) and args[0].type == DOUBLE:
        return _extreme(code, *args, is_greatest=opcode is opcodes.FMAX)
    return None


def _extreme(code: Code, a: Operand, b: Operand, *, is_greatest: bool) -> Operand:
    """The maximum or minimum of two doubles, passing a NaN on.

    No instruction does this, and LLVM's sequence is twice as long. The greater is negative only if both are, and the
    lesser if either is, which also orders the two zeros.
    """
    keeps_a = code.binary("or", code.compare("ogt" if is_greatest else "olt", a, b), code.compare("uno", a, a))
    signs = code.binary("and" if is_greatest else "or", *(code.cast("bitcast", each, I64) for each in (a, b)))
    return code.intrinsic("copysign", code.select(keeps_a, a, b), code.cast("bitcast", signs, DOUBLE))
