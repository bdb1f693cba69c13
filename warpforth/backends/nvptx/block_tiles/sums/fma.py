"""Computes products of f32 with FMAs, in a loop that takes 8 terms of each element at a time.

A lane has two rows, so each element of the right operand that it loads serves two FMAs. The quads of a warp load the
same elements, which costs one access.
"""

from collections.abc import Iterator

from warpforth.backends.nvptx.block_tiles.control import carry
from warpforth.backends.nvptx.block_tiles.sums.panel_cursor import PanelCursor
from warpforth.backends.nvptx.block_tiles.sums.registers import (
    GROUP_COLUMNS,
    GROUP_REGISTERS,
    Lane,
    Registers,
    of_row,
    shuffle,
)
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import PanelView, Product
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value

_TERMS = GROUP_COLUMNS
_WIDEST = 4  # elements in one load


def multiply(
    build: Builder, lane: Lane, product: Product, left: Value | Registers, right: Value, added: Registers
) -> Registers:
    """Adds a product, whose panels are given by their addresses, to a sum."""
    lane = lane.pinned(build)

    def add_terms(inner: Value, carried: list[Value]) -> list[Value]:
        sums, held = carried[: len(added)], carried[len(added) :]
        if isinstance(product.left, PanelView) and isinstance(left, Value):
            rows = _left_rows(build, lane, product.left, left, inner)
        else:
            pairs = (of_row(held[:GROUP_REGISTERS], half) for half in (0, 1))
            rows = [[shuffle(build, pair[n % 2], lane.in_quad(build, n // 2)) for n in range(_TERMS)] for pair in pairs]
        for term, upper, element in _right_elements(build, lane, product.right, right, inner):
            for register, row in zip((upper, upper + 2), rows, strict=True):
                sums[register] = build.op(opcodes.FMA, row[term], element, sums[register])
        # Registers have no indices, so those of a left operand move up for the next iteration.
        return sums + held[GROUP_REGISTERS:] + held[-GROUP_REGISTERS:]

    inits = added + (left if isinstance(left, list) else [])
    return carry(build, range(0, product.right.shape[0], _TERMS), inits, add_terms)[: len(added)]


def _left_rows(build: Builder, lane: Lane, view: PanelView, start: Value, inner: Value) -> list[list[Value]]:
    """The terms of the lane's two rows."""
    upper = lane.rows(build)[0]
    if view.is_transposed:
        cursor = PanelCursor(build, view.panel, start, inner, upper)
        return [[cursor.load(term, below)[0] for term in range(_TERMS)] for below in (0, 8)]
    cursor = PanelCursor(build, view.panel, start, upper, inner)
    return [[*cursor.load(below, 0, _WIDEST), *cursor.load(below, _WIDEST, _WIDEST)] for below in (0, 8)]


def _right_elements(
    build: Builder, lane: Lane, view: PanelView, start: Value, inner: Value
) -> Iterator[tuple[int, int, Value]]:
    """Loads the lane's columns. Each element comes after its term, and its column's register in the upper row."""
    groups, own = range(view.shape[1] // GROUP_COLUMNS), lane.first_column(build)
    if view.is_transposed:
        cursor = PanelCursor(build, view.panel, start, own, inner)
        for first, group, column in ((t, g, c) for t in range(0, _TERMS, _WIDEST) for g in groups for c in (0, 1)):
            for term, element in enumerate(cursor.load(group * GROUP_COLUMNS + column, first, _WIDEST), first):
                yield term, group * GROUP_REGISTERS + column, element
    else:
        cursor = PanelCursor(build, view.panel, start, inner, own)
        for term, group in ((t, g) for t in range(_TERMS) for g in groups):
            for column, element in enumerate(cursor.load(term, group * GROUP_COLUMNS, 2)):
                yield term, group * GROUP_REGISTERS + column, element
