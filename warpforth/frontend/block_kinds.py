"""The kinds of block tiles' values, and how their words make one kind from others.

In a definition, such a kind may follow from the word's inputs. There are only so many of those generic kinds, however
many words are applied, so inference ends on a loop too.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType, Tile
from warpforth.frontend.base_kinds import BaseKind, Input
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import Panel, PanelView, Pipe, PipeEnd, WideSum
from warpforth.ir.opcodes import Opcode


class PendingSum(NamedTuple):
    """The kind of a sum that a product is still computing."""

    sum: WideSum


class PartOf(NamedTuple):
    """The kind of a stage or a panel that comes from an input, by the steps that are given."""

    source: Input
    acquired_by: Opcode | None = None  # `RESERVE` or `RECEIVE`, if the input is a pipe
    panel: Panel | None = None
    is_transposed: bool = False

    @property
    def noun(self) -> str:
        return "panel" if self.panel or self.is_transposed else "stage"


class NumberIn(NamedTuple):
    """The kind of an element of a panel or a sum that comes from an input: an integer or a float."""

    source: Input | PartOf


class SumLike(NamedTuple):
    """The kind of a sum that depends on the inputs. A side is a number, or the panel or the sum that has that side."""

    element: Any  # the kind of an element, as one alternative
    rows: int | Input | PartOf
    columns: int | Input | PartOf
    is_pending: bool = False


BlockKind = Pipe | PipeEnd | PanelView | WideSum | PendingSum
GenericBlockKind = PartOf | SumLike
Derived = BlockKind | GenericBlockKind | NumberIn | Input | BaseKind


def sum_in(kind: object) -> WideSum | None:
    """The sum that a value of this kind is, or will be."""
    return kind.sum if isinstance(kind, PendingSum) else kind if isinstance(kind, WideSum) else None


def product_of(left: PanelView | WideSum, right: PanelView) -> WideSum:
    return WideSum(dtypes.F32 if right.panel.dtype.is_float else dtypes.I32, left.shape[0], right.shape[1])


def derived(opcode: Opcode, attribute: Hashable, operand: object) -> Derived:
    """The kind that an operation makes of its deciding operand's. It is unknown if that operand is wrong."""
    if opcode in (*opcodes.TAKING_A_STAGE, opcodes.PANEL, opcodes.TRANSPOSED):
        return _part(opcode, attribute, operand) or BaseKind.UNKNOWN
    if opcode is opcodes.PANEL_LOAD or opcode is opcodes.ELEMENT:
        return _number_in(operand)
    columns = 1 if opcode is opcodes.ROW_MAX or opcode is opcodes.ROW_SUM else _side(operand, 1)
    return sum_of(_number_in(operand), _side(operand, 0), columns, is_pending=opcode is opcodes.MULTIPLY_ADD)


def product(left: object, right: object) -> Derived:
    return sum_of(_number_in(right), _side(left, 0), _side(right, 1), is_pending=True)


def mapped(sum: object, element: object) -> Derived:
    """The kind that `EACH` makes of a sum, if its code gives this kind of element."""
    return sum_of(element, _side(sum, 0), _side(sum, 1))


def sum_of(
    element: object, rows: int | Input | PartOf | None, columns: int | Input | PartOf | None, is_pending: bool = False
) -> Derived:
    if not rows or not columns or element in (BaseKind.UNKNOWN, BaseKind.BITS) or isinstance(element, _NOT_A_NUMBER):
        return BaseKind.UNKNOWN
    if isinstance(element, BaseKind) and isinstance(rows, int) and isinstance(columns, int):
        sum = WideSum(dtypes.F32 if element is BaseKind.FLOAT else dtypes.I32, rows, columns)
        return PendingSum(sum) if is_pending else sum
    return SumLike(element, rows, columns, is_pending)


def substituted(
    generic: GenericBlockKind | NumberIn, resolve: Callable[[Any], Iterable[object]], as_element: Callable[[Any], Any]
) -> Iterator[Derived]:
    """Rewrites a generic kind for a caller.

    `resolve` does that for the alternatives that it refers to. `as_element` picks those of a sum's elements.
    """

    def sides(side: int | Input | PartOf, axis: int) -> list[int | Input | PartOf | None]:
        return [side] if isinstance(side, int) else [_side(each, axis) for each in resolve(side)]

    if isinstance(generic, SumLike):
        choices = as_element(resolve(generic.element)), sides(generic.rows, 0), sides(generic.columns, 1)
        for element, rows, columns in itertools.product(*choices):
            yield sum_of(element, rows, columns, generic.is_pending)
    elif isinstance(generic, NumberIn):
        yield from map(_number_in, resolve(generic.source))
    else:
        steps = [generic.acquired_by, generic.panel and opcodes.PANEL, *[opcodes.TRANSPOSED] * generic.is_transposed]
        for each in resolve(generic.source):
            for opcode in filter(None, steps):
                each = derived(opcode, generic.panel, each)
            assert isinstance(each, Derived)
            yield each


def _part(opcode: Opcode, attribute: Hashable, operand: object) -> Derived | None:
    if isinstance(operand, Input):
        operand = PartOf(operand)
    if opcode is opcodes.TRANSPOSED:
        if not isinstance(operand, (PanelView, PartOf)):
            return None
        turned = operand._replace(is_transposed=not operand.is_transposed)
        return turned.source if isinstance(turned, PartOf) and not any(turned[1:]) else turned
    if opcode in opcodes.TAKING_A_STAGE:
        if isinstance(operand, PartOf) and not any(operand[1:]):
            return operand._replace(acquired_by=opcode)
        return PipeEnd(operand, opcode is opcodes.RESERVE) if isinstance(operand, Pipe) else None
    assert isinstance(attribute, Panel)
    if isinstance(operand, PartOf) and operand.noun == "stage":
        return operand._replace(panel=attribute)
    is_its_stage = isinstance(operand, PipeEnd) and attribute in operand.pipe.panels
    return PanelView(attribute, operand.is_sending) if is_its_stage and isinstance(operand, PipeEnd) else None


def _number_in(matrix: object) -> Derived:
    """The kind of an element of a panel or a sum."""
    dtype: DType
    if isinstance(matrix, (PanelView, PartOf)) and matrix.panel:
        dtype = matrix.panel.dtype
    elif sum := sum_in(matrix):
        dtype = sum.dtype
    elif isinstance(matrix, SumLike):
        element: Derived = matrix.element
        return element
    else:
        return NumberIn(matrix) if isinstance(matrix, (Input, PartOf)) else BaseKind.UNKNOWN
    return BaseKind.FLOAT if dtype.is_float else BaseKind.INT


def _side(matrix: object, axis: int) -> int | Input | PartOf | None:
    """The rows of a panel or a sum, or with an axis of 1 its columns."""
    if isinstance(matrix, (PanelView, PartOf)) and matrix.panel:
        return PanelView(matrix.panel, False, matrix.is_transposed).shape[axis]
    if isinstance(matrix, SumLike):
        return matrix.columns if axis else matrix.rows
    if sum := sum_in(matrix):
        return sum.shape[axis]
    return matrix if isinstance(matrix, (Input, PartOf)) else None


_NOT_A_NUMBER = BlockKind | GenericBlockKind | Tile
