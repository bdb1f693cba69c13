"""Computes products of f32 with FMAs, in a loop that takes 8 or 16 terms of each element at a time.

Each element that a lane loads serves an FMA for each of its rows, or of its columns. The lanes of a quad load the same
elements of the left operand, and the quads of a warp the same of the right.
"""

from collections.abc import Iterator

from warpforth.backends.nvptx.block_tiles.control import carry
from warpforth.backends.nvptx.block_tiles.sums.layouts import WIDEST_RUN, Layout
from warpforth.backends.nvptx.block_tiles.sums.panel_cursor import PanelCursor
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane, Registers, of_row, shuffle
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import PanelView, Product
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value

_TERMS = 8
_MOST_FMAS = 1024  # in an iteration that takes twice as many, so that it computes half the addresses
_HELD = Layout(_TERMS)  # of the terms that one iteration takes from a left operand in registers


def multiply(
    build: Builder, lane: Lane, product: Product, left: Value | Registers, right: Value, added: Registers
) -> Registers:
    """Adds a product, whose panels are given by their addresses, to a sum."""
    lane, layout = lane.pinned(build), lane.layout
    step = 2 * _TERMS if layout.abreast > 1 and 2 * _TERMS * len(added) <= _MOST_FMAS else _TERMS

    def add_terms(inner: Value, carried: list[Value]) -> list[Value]:
        sums, held = carried[: len(added)], carried[len(added) :]
        rights = _cursor(build, product.right, right, inner, lane.first_column(build))
        for first in range(0, step, WIDEST_RUN):
            terms = range(first, first + WIDEST_RUN)
            if isinstance(product.left, PanelView) and isinstance(left, Value):
                lefts = _cursor(build, product.left, left, lane.first_row(build), inner)
                rows = [_left_row(lefts, product.left, down, terms) for down in layout.downs]
            else:
                pairs = (of_row(held, _HELD, down) for down in layout.downs)
                rows = [[shuffle(build, pair[n % 2], lane.in_quad(build, n // 2)) for n in terms] for pair in pairs]
            for term, across, element in _right_elements(rights, product.right, layout, terms):
                for down, row in zip(layout.downs, rows, strict=True):
                    own = layout.register(down, across)
                    sums[own] = build.op(opcodes.FMA, row[term - first], element, sums[own])
        # Registers have no indices, so those of a left operand move up for the next iteration.
        return sums + held[_HELD.group_registers :] + held[-_HELD.group_registers :]

    inits = added + (left if isinstance(left, list) else [])
    return carry(build, range(0, product.right.shape[0], step), inits, add_terms)[: len(added)]


def _cursor(build: Builder, view: PanelView, start: Value, row: Value, column: Value) -> PanelCursor:
    """A cursor at an operand's element."""
    return PanelCursor(build, view.panel, start, *((column, row) if view.is_transposed else (row, column)))


def _left_row(cursor: PanelCursor, view: PanelView, down: int, terms: range) -> list[Value]:
    if view.is_transposed:
        return [cursor.load(term, down)[0] for term in terms]
    return cursor.load(down, terms.start, len(terms))


def _right_elements(
    cursor: PanelCursor, view: PanelView, layout: Layout, terms: range
) -> Iterator[tuple[int, int, Value]]:
    """Loads the lane's columns. Each element comes after its term, and its distance from the lane's first column."""
    if view.is_transposed:
        for across in layout.acrosses:
            for term, element in zip(terms, cursor.load(across, terms.start, len(terms)), strict=True):
                yield term, across, element
    else:
        for term, group in ((term, group) for term in terms for group in layout.groups):
            for across, element in enumerate(cursor.load(term, group, layout.run), group):
                yield term, across, element
