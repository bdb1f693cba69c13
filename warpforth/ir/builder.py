"""Appends operations to a body, folding those whose operands are constants."""

import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from warpforth.dtypes import to_f32
from warpforth.ir import opcodes
from warpforth.ir.attributes import Part
from warpforth.ir.nodes import Const, Node, Number, Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Precision, Type

_DOUBLE = Precision()
_IN_F32: dict[Opcode, Callable[..., Number]] = {
    opcodes.INT_TO_FLOAT: to_f32,
    opcodes.FLOAT_BITS: lambda number: int.from_bytes(struct.pack("<f", number), "little"),
    opcodes.BITS_FLOAT: lambda bits: float(struct.unpack("<f", struct.pack("<q", bits)[:4])[0]),
}


class Builder:
    """Appends operations to `body`, each at the current `site`.

    It folds floats only if it is given a precision. A float constant stands for its value rounded to that precision.
    """

    def __init__(self, precision: Precision | None = None) -> None:
        self.body: list[Node] = []
        self.site: Any = None
        self.precision = precision
        self.size = 0  # the operations made so far

    def op(
        self, opcode: Opcode, *operands: Value | Number, attribute: Hashable = None, type: Type | None = None
    ) -> Value:
        """Appends an operation, or folds it. `type` is needed only where the opcode does not settle it."""
        args = [operand if isinstance(operand, Value) else Const(operand) for operand in operands]
        return self.op_on(opcode, args, attribute, type or opcode.result)

    def op_on(self, opcode: Opcode, args: list[Value], attribute: Hashable, result: Type) -> Value:
        """As `op`, but quicker, for a caller that has a new list of values."""
        if (not args or type(args[0]) is Const) and (folded := fold(opcode, args, self.precision)):
            return folded
        node = Op(opcode, args, result, attribute, self.site)
        self.body.append(node)
        self.size += 1
        return node

    def parts(self, whole: Value, count: int) -> list[Value]:
        """The several results of the operation that has just been made."""
        return [self.op(opcodes.PART, whole, attribute=Part(number), type=whole.type) for number in range(count)]


def fold(opcode: Opcode, args: list[Value], precision: Precision | None) -> Const | None:
    """The constant that an operation gives, or None if it must be left to run."""
    if opcode.fold is None or (args and not isinstance(args[0], Const)):
        return None
    numbers = []
    for arg, wanted in zip(args, opcode.operands, strict=True):
        if not isinstance(arg, Const) or arg.type is not wanted:
            return None
        numbers.append(arg.value)
    if precision is None and opcodes.FLOAT in (opcode.result, *opcode.operands):
        return None
    value = apply(opcode, opcode.fold, numbers, precision or _DOUBLE)
    # A Python float does not keep all of an f32 NaN's bits.
    is_lossy = value != value and opcode is opcodes.BITS_FLOAT
    return None if value is None or is_lossy else Const(value)


def apply(
    opcode: Opcode, in_f64: Callable[..., Number | None], numbers: Sequence[Number], precision: Precision
) -> Number | None:
    """Computes an operation on the host in the kernel's precision, with `in_f64` as its meaning on doubles.

    A double has over twice an f32's digits, so rounding a sum, a product, a quotient or a root again is harmless.
    """
    if not precision.is_single:
        return in_f64(*numbers)
    result = _IN_F32.get(opcode, in_f64)(*(to_f32(each) if isinstance(each, float) else each for each in numbers))
    return to_f32(result) if isinstance(result, float) else result
