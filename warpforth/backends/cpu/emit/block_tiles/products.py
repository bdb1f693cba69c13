"""The microkernel: a product of packed matrices, a block of registers at a time."""

import functools

from warpforth.backends.cpu.abi.block_tiles import PackedRecord
from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, ROWS_OF_A_WARP, Multiplication
from warpforth.backends.cpu.emit.block_tiles import edges, lookahead
from warpforth.backends.cpu.emit.block_tiles.functions import (
    VectorUnit,
    advanced,
    call,
    ceiling,
    clamped,
    name_of,
    rolled,
)
from warpforth.backends.cpu.math.multiply_add import multiply_add
from warpforth.backends.llvm.text import FLOAT, I32, I64, Code, Operand, Variable, constant

# Bytes are multiplied as floats. So many of their products add up to less than 2^24, and so add up exactly.
_EXACT_TERMS = 256
_TERMS_IN_A_STEP = 2


def multiply(caller: Code, unit: VectorUnit, shape: Multiplication, *args: Operand, fma: bool) -> None:
    """`args` are those of `PRODUCT`."""
    call(caller, name_of("product", shape), _Microkernel(unit, shape, fma=fma).write, args)


class _Microkernel:
    """Takes the right operand in strips of columns. Each stays in the nearest cache while the rows pass over it."""

    def __init__(self, unit: VectorUnit, shape: Multiplication, *, fma: bool) -> None:
        self._shape = shape
        self._fma = fma
        self._vector = FLOAT.times(unit.lanes)
        self._vector_bytes = unit.lanes * ELEMENT_BYTES
        # The sums take three quarters of the registers, or half if each product needs one of its own.
        self._rows, self._widest_strip = unit.registers // 4, min(3 if fma else 2, shape.right.length // unit.lanes)
        steps = shape.left.pitch, ELEMENT_BYTES
        self._row_step, self._term_step = steps if shape.left.has_terms_in_lines else steps[::-1]  # in the left

    def write(
        self, code: Code, result: Operand, addend: Operand, left: Operand, right: Operand, first_row: Operand
    ) -> None:
        shape, extents = self._shape, edges.trim(code, self._shape, left, right)
        rows = clamped(code, code.binary("sub", extents.rows, first_row), 0, ROWS_OF_A_WARP)
        groups, vectors = ceiling(code, rows, self._rows), ceiling(code, extents.columns, self._vector.lanes)
        self._fill_the_rest(code, result, addend, groups, vectors)
        with code.leaving_if(code.compare("eq", rows, 0)):
            code.do("ret void")
        panels = [right] if shape.is_left_a_sum else [left, right]
        lefts = left if shape.is_left_a_sum else code.offset(left, PackedRecord.SIZE)
        lefts, rights = advanced(code, lefts, first_row, self._row_step), code.offset(right, PackedRecord.SIZE)
        done, head = code.variable(I64, 0), code.label("strip")
        code.continue_at(head)
        first = code.get(done)
        width = self._width_of_strip(code, code.binary("sub", vectors, first))
        along = code.binary("mul", first, self._vector_bytes)
        with rolled(code, groups) as group:
            for panel in panels:
                lookahead.prefetch_next_window(code, panel)
            corner = code.binary("add", code.binary("mul", group, self._rows * shape.sum_pitch), along)
            sums = code.offset(result, corner), code.offset(addend, corner)
            factors = advanced(code, lefts, group, self._rows * self._row_step), code.offset(rights, along)
            for each in range(self._widest_strip, 0, -1):
                with code.when(code.compare("eq", width, each)):
                    self._multiply_block(code, each, *sums, *factors, extents.terms)
        code.set(done, code.binary("add", first, width))
        with code.back_edge(unrolls=False):
            code.jump_if(code.compare("ult", code.get(done), vectors), head)

    def _fill_the_rest(self, code: Code, result: Operand, addend: Operand, groups: Operand, vectors: Operand) -> None:
        """Where some of the product is left out, the result starts as the addend or as zeros."""
        shape, size = self._shape, ROWS_OF_A_WARP * self._shape.sum_pitch
        is_short = code.compare("ult", groups, ROWS_OF_A_WARP // self._rows)
        is_narrow = code.compare("ult", vectors, shape.right.length // self._vector.lanes)
        with code.when(code.binary("or", is_short, is_narrow)):
            if shape.adds:
                with code.when(code.compare("ne", result, addend)):
                    code.copy(addend, result, size)
            else:
                code.fill(result, size)

    def _width_of_strip(self, code: Code, vectors: Operand) -> Operand:
        """The vectors across the next strip, if so many are left. One has too few sums to keep the multipliers busy."""
        widest = code.intrinsic("umin", vectors, self._widest_strip)
        return code.select(code.compare("eq", vectors, 4), min(self._widest_strip, 2), widest)

    def _multiply_block(
        self, code: Code, width: int, result: Operand, addend: Operand, left: Operand, right: Operand, terms: Operand
    ) -> None:
        shape = self._shape
        most_terms = _EXACT_TERMS if shape.is_integer else shape.right.lines
        for first in range(0, shape.right.lines, most_terms):
            adds = shape.adds or first > 0
            distances = self._row_step, self._term_step, shape.right.pitch, shape.sum_pitch
            name = name_of("block", (width, distances, adds, shape.is_integer))
            factors = code.offset(left, first * self._term_step), code.offset(right, first * shape.right.pitch)
            steps = ceiling(code, clamped(code, code.binary("sub", terms, first), 0, most_terms), _TERMS_IN_A_STEP)
            with code.when(code.compare("ne", steps, 0), expected=True):
                write = functools.partial(self._write_block, width, adds)
                call(code, name, write, [result, result if first else addend, *factors, steps])

    def _write_block(
        self,
        width: int,
        adds: bool,
        code: Code,
        result: Operand,
        addend: Operand,
        left: Operand,
        right: Operand,
        steps: Operand,
    ) -> None:
        shape = self._shape
        places = [(row, number) for row in range(self._rows) for number in range(width)]
        offsets = {(row, number): row * shape.sum_pitch + number * self._vector_bytes for row, number in places}
        sums = {place: code.variable(self._vector) for place in places}
        for place, sum in sums.items():
            starts_from_addend = adds and not shape.is_integer
            code.set(sum, code.load(self._vector, code.offset(addend, offsets[place])) if starts_from_addend else 0.0)
        with rolled(code, steps) as step:
            lefts = advanced(code, left, step, _TERMS_IN_A_STEP * self._term_step)
            rights = advanced(code, right, step, _TERMS_IN_A_STEP * shape.right.pitch)
            for term in range(_TERMS_IN_A_STEP):
                column, row = code.offset(lefts, term * self._term_step), code.offset(rights, term * shape.right.pitch)
                self._add_outer_product(code, sums, width, column, row)
        for place, sum in sums.items():
            total = code.get(sum)
            if shape.is_integer:
                total = code.cast("fptosi", total, I32)
                earlier = code.load(total.type, code.offset(addend, offsets[place])) if adds else None
                total = code.binary("add", total, earlier or constant(total.type, 0))
            code.store(total, code.offset(result, offsets[place]))

    def _add_outer_product(
        self, code: Code, sums: dict[tuple[int, int], Variable], width: int, column: Operand, row: Operand
    ) -> None:
        vectors = [code.load(self._vector, code.offset(row, number * self._vector_bytes)) for number in range(width)]
        for position in range(self._rows):
            element = code.load(FLOAT, code.offset(column, position * self._row_step), ELEMENT_BYTES)
            factor = code.splat(element, self._vector.lanes)
            for number, vector in enumerate(vectors):
                sum = sums[position, number]
                code.set(sum, multiply_add(code, factor, vector, code.get(sum), fuses=self._fma))
