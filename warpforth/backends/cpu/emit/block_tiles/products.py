"""The microkernel: a product of packed matrices, a block of registers at a time."""

from collections.abc import Iterator

from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, ROWS_OF_A_WARP, Multiplication
from warpforth.backends.cpu.emit.block_tiles.functions import VectorUnit, advanced, call, name_of, rolled
from warpforth.backends.cpu.math.multiply_add import multiply_add
from warpforth.backends.llvm.text import FLOAT, I32, Code, Operand, Variable, constant

# Bytes are multiplied as floats. So many of their products add up to less than 2^24, and so add up exactly.
_EXACT_TERMS = 256
_TERMS_IN_A_STEP = 2


def multiply(caller: Code, unit: VectorUnit, shape: Multiplication, *addresses: Operand, fma: bool) -> None:
    """`addresses` are those of the result, the addend, the left operand and the right."""
    result, addend, left, right = addresses
    most_terms = _EXACT_TERMS if shape.is_integer else shape.depth
    for first in range(0, shape.depth, most_terms):
        part = shape._replace(depth=min(shape.depth - first, most_terms), adds=shape.adds or first > 0)
        operands = caller.offset(left, first * shape.left_step), caller.offset(right, first * shape.right_pitch)
        write = _Microkernel(unit, part, fma=fma).write
        call(caller, name_of("product", part), write, [result, result if first else addend, *operands])


class _Microkernel:
    """Takes the right operand in strips of columns. Each stays in the nearest cache while the rows pass over it."""

    def __init__(self, unit: VectorUnit, shape: Multiplication, *, fma: bool) -> None:
        self._shape = shape
        self._fma = fma
        self._vector = FLOAT.times(unit.lanes)
        self._vector_bytes = unit.lanes * ELEMENT_BYTES
        self._vectors = shape.columns // unit.lanes  # in a row
        # The sums take three quarters of the registers, or half if each product needs one of its own.
        self._rows, self._widest_strip = unit.registers // 4, 3 if fma else 2

    def write(self, code: Code, result: Operand, addend: Operand, left: Operand, right: Operand) -> None:
        shape = self._shape
        for first, width, count in self._strips():
            with rolled(code, count) as strip, rolled(code, ROWS_OF_A_WARP // self._rows) as group:
                vector = code.binary("add", code.binary("mul", strip, width), first)
                along = code.binary("mul", vector, self._vector_bytes)
                corner = code.binary("add", code.binary("mul", group, self._rows * shape.sum_pitch), along)
                rows, columns = advanced(code, left, group, self._rows * shape.left_pitch), code.offset(right, along)
                self._block(code, width, code.offset(result, corner), code.offset(addend, corner), rows, columns)

    def _strips(self) -> Iterator[tuple[int, int, int]]:
        """Each run of equal strips: its first vector, the vectors across each strip, and the number of strips."""
        widest = self._widest_strip
        count, rest = divmod(self._vectors, widest)
        runs = [(widest, count), (rest, 1)]
        if widest == 3 and rest == 1 and count:  # one vector has too few sums to keep the multipliers busy
            runs = [(3, count - 1), (2, 2)]
        first = 0
        for width, strips in runs:
            if width and strips:
                yield first, width, strips
                first += width * strips

    def _block(self, code: Code, width: int, result: Operand, addend: Operand, left: Operand, right: Operand) -> None:
        shape = self._shape
        places = [(row, number) for row in range(self._rows) for number in range(width)]
        offsets = {(row, number): row * shape.sum_pitch + number * self._vector_bytes for row, number in places}
        sums = {place: code.variable(self._vector) for place in places}
        for place, sum in sums.items():
            starts_from_addend = shape.adds and not shape.is_integer
            code.set(sum, code.load(self._vector, code.offset(addend, offsets[place])) if starts_from_addend else 0.0)
        with rolled(code, shape.depth // _TERMS_IN_A_STEP) as step:
            lefts = advanced(code, left, step, _TERMS_IN_A_STEP * shape.left_step)
            rights = advanced(code, right, step, _TERMS_IN_A_STEP * shape.right_pitch)
            for term in range(_TERMS_IN_A_STEP):
                column, row = code.offset(lefts, term * shape.left_step), code.offset(rights, term * shape.right_pitch)
                self._add_outer_product(code, sums, width, column, row)
        for place, sum in sums.items():
            total = code.get(sum)
            if shape.is_integer:
                total = code.cast("fptosi", total, I32)
                earlier = code.load(total.type, code.offset(addend, offsets[place])) if shape.adds else None
                total = code.binary("add", total, earlier or constant(total.type, 0))
            code.store(total, code.offset(result, offsets[place]))

    def _add_outer_product(
        self, code: Code, sums: dict[tuple[int, int], Variable], width: int, column: Operand, row: Operand
    ) -> None:
        vectors = [code.load(self._vector, code.offset(row, number * self._vector_bytes)) for number in range(width)]
        for position in range(self._rows):
            element = code.load(FLOAT, code.offset(column, position * self._shape.left_pitch), ELEMENT_BYTES)
            factor = code.splat(element, self._vector.lanes)
            for number, vector in enumerate(vectors):
                sum = sums[position, number]
                code.set(sum, multiply_add(code, factor, vector, code.get(sum), fuses=self._fma))
