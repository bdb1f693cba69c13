"""The kinds of block tiles' values, and the rules by which their words give and combine them."""

from collections.abc import Hashable
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import MOST_COLUMNS, Panel, PanelView, Pipe, PipeEnd, WideSum
from warpforth.ir.opcodes import Opcode


class PendingSum(NamedTuple):
    """The kind of a sum that a product is still computing."""

    sum: WideSum


BlockKind = Pipe | PipeEnd | PanelView | WideSum | PendingSum


def sum_in(kind: object) -> WideSum | None:
    """The sum that a value of this kind is, or will be."""
    return kind.sum if isinstance(kind, PendingSum) else kind if isinstance(kind, WideSum) else None


def sum_type(operand: DType) -> DType:
    """The type in which products of this type are summed."""
    return dtypes.F32 if operand.is_float else dtypes.I32


def derived(opcode: Opcode, attribute: Hashable, operand: object) -> BlockKind | DType | None:
    """The kind that an operation makes of its deciding operand's: a `DType` for an element, or None if it is wrong."""
    if isinstance(operand, Pipe) and opcode in (opcodes.RESERVE, opcodes.RECEIVE):
        return PipeEnd(operand, opcode is opcodes.RESERVE)
    if isinstance(operand, PipeEnd) and isinstance(attribute, Panel) and attribute in operand.pipe.panels:
        return PanelView(attribute, operand.is_sending)
    if isinstance(operand, PanelView) and opcode is opcodes.TRANSPOSED:
        return operand._replace(is_transposed=not operand.is_transposed)
    if isinstance(operand, PanelView) and opcode is opcodes.PANEL_LOAD:
        return operand.panel.dtype
    if (sum := sum_in(operand)) is None:
        return None
    results: dict[Opcode, BlockKind | DType] = {
        opcodes.MULTIPLY_ADD: PendingSum(sum),
        opcodes.SETTLE: sum,
        opcodes.EACH: sum,
        opcodes.ROW_MAX: sum._replace(columns=1),
        opcodes.ROW_SUM: sum._replace(columns=1),
        opcodes.ELEMENT: sum.dtype,
    }
    return results.get(opcode)


def product_of(left: PanelView | WideSum, right: PanelView) -> WideSum:
    return WideSum(sum_type(right.panel.dtype), left.shape[0], right.shape[1])


def why_not_a_product(left: PanelView | WideSum, right: PanelView) -> str | None:
    """Says what is wrong with a product's operands, in words that follow the name of the word that multiplies."""
    dtype = right.panel.dtype
    if isinstance(left, WideSum):
        if not (left.dtype.is_float and dtype.is_float):
            return f"can round a sum only from f32 to a panel's floats, and not from {left.dtype} to {dtype}"
    elif left.panel.dtype != dtype and not any({left.panel.dtype, dtype} == {*pair} for pair in _MIXED_PAIRS):
        return f"cannot multiply {left.panel.dtype} by {dtype}"
    if left.shape[1] != right.shape[0]:
        return f"cannot multiply {_shape(left)} by {_shape(right)}: the left's columns must be the right's rows"
    if right.shape[1] > MOST_COLUMNS:
        return f"would make a sum of {right.shape[1]} columns, and the most is {MOST_COLUMNS}"
    return None


def _shape(operand: PanelView | WideSum) -> str:
    return "[{},{}]".format(*operand.shape)


_MIXED_PAIRS = (dtypes.F8_TYPES, dtypes.BYTES)
