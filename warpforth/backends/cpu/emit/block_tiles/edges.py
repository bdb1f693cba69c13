"""Spares packing and products the zeros that a window has past the ends of its matrix.

Leaving out a zero changes nothing unless it would meet an infinity or a NaN, and then it is multiplied after all.
"""

from typing import NamedTuple

from warpforth.backends.cpu.abi.block_tiles import Finiteness, PackedRecord
from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, Multiplication, Packing
from warpforth.backends.cpu.emit.block_tiles.functions import advanced, call, ceiling, clamped, name_of, rolled
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.llvm.text import FLOAT, I1, I32, I64, Code, Operand, constant
from warpforth.ir.block_tiles import SIDE_STEP

_RUN = FLOAT.times(SIDE_STEP)
_RUN_BYTES = SIDE_STEP * ELEMENT_BYTES


class Axis(NamedTuple):
    """Where a window starts along one axis of a matrix."""

    first: Operand
    extent: Operand
    stride: Operand  # in elements


def lies_across(code: Code, down: Axis, along: Axis) -> Operand:
    """Whether neighbours in the matrix go to neighbouring lines of the panel."""
    return code.binary("and", code.compare("ne", along.stride, 1), code.compare("eq", down.stride, 1))


class PackedOperand:
    """A packed panel. Only the elements before its empty ends are in memory, rounded up to whole runs both ways."""

    def __init__(self, code: Code, shape: Packing, address: Operand) -> None:
        self._code = code
        self._shape = shape
        self._record = TableRef(code, address)
        self.first = code.offset(address, PackedRecord.SIZE)

    def note_window(self, down: Axis, along: Axis) -> tuple[Operand, Operand]:
        """Records where a window leaves its matrix. Returns the lines that must be packed, and their length."""
        code, shape = self._code, self._shape
        sides = (PackedRecord.empty_lines, down, shape.lines), (PackedRecord.empty_elements, along, shape.length)
        for field, axis, size in sides:
            inside = clamped(code, code.binary("sub", axis.extent, axis.first), 1, size)
            self._record[field] = code.binary("sub", constant(I64, size), inside)
        return self._in_memory()

    def extents(self) -> tuple[Operand, Operand]:
        """What lies before the empty ends: the rows of a left operand or the columns of a right, and the terms."""
        lines, length = self._lines_and_length()
        return (lines, length) if self._shape.has_terms_in_lines else (length, lines)

    def is_trimmed(self) -> Operand:
        """Whether it has fewer rows, as a left operand, or columns, as a right one, than its panel."""
        has_terms_in_lines = self._shape.has_terms_in_lines
        return self._record.is_set(PackedRecord.empty_lines if has_terms_in_lines else PackedRecord.empty_elements)

    def is_finite(self) -> Operand:
        """The first product to ask finds out."""
        shape = self._shape

        def write(code: Code, address: Operand) -> Operand:
            panel, record = PackedOperand(code, shape, address), TableRef(code, address)
            with code.when(code.compare("eq", record[PackedRecord.finiteness], int(Finiteness.UNKNOWN))):
                (lines, length), seen = panel._in_memory(), code.variable(I32.times(SIDE_STEP), 0)
                with rolled(code, lines) as line, rolled(code, code.binary("udiv", length, SIDE_STEP)) as run:
                    elements = code.load(_RUN, panel._run(line, run))
                    zeros_or_nans = code.cast("bitcast", code.binary("fsub", elements, elements), I32)
                    code.set(seen, code.binary("or", code.get(seen), zeros_or_nans))
                has_nans, finite = code.any(code.compare("ne", code.get(seen), 0)), constant(I64, Finiteness.FINITE)
                record[PackedRecord.finiteness] = code.select(has_nans, int(Finiteness.NOT_FINITE), finite)
            return code.compare("eq", record[PackedRecord.finiteness], int(Finiteness.FINITE))

        return call(self._code, name_of("is_finite", shape[1:4]), write, [self._record.address], I1)

    def complete(self) -> None:
        """Writes the zeros that are not yet in memory, so that no end counts as empty."""
        shape = self._shape

        def write(code: Code, address: Operand) -> None:
            panel = PackedOperand(code, shape, address)
            lines, length = panel._in_memory()
            with rolled(code, shape.lines) as line:
                kept = code.select(code.compare("ult", line, lines), length, constant(I64, 0))
                first, runs = code.binary("udiv", kept, SIDE_STEP), shape.length // SIDE_STEP
                with code.when(code.compare("ne", first, runs)), code.counting(first, runs, unrolls=False) as run:
                    code.store(constant(_RUN, 0), panel._run(line, run))
            panel._record[PackedRecord.empty_lines] = panel._record[PackedRecord.empty_elements] = 0

        call(self._code, name_of("complete", shape[1:4]), write, [self._record.address])

    def _lines_and_length(self) -> tuple[Operand, Operand]:
        code, record, shape = self._code, self._record, self._shape
        return (
            code.binary("sub", constant(I64, shape.lines), record[PackedRecord.empty_lines]),
            code.binary("sub", constant(I64, shape.length), record[PackedRecord.empty_elements]),
        )

    def _in_memory(self) -> tuple[Operand, Operand]:
        code = self._code
        lines, length = (code.binary("mul", ceiling(code, n, SIDE_STEP), SIDE_STEP) for n in self._lines_and_length())
        return lines, length

    def _run(self, line: Operand, number: Operand) -> Operand:
        return advanced(self._code, advanced(self._code, self.first, line, self._shape.pitch), number, _RUN_BYTES)


class Extents(NamedTuple):
    """The part of a product that is not known to be zeros."""

    rows: Operand  # of the whole left operand
    columns: Operand
    terms: Operand


def trim(code: Code, shape: Multiplication, left_address: Operand, right_address: Operand) -> Extents:
    """Finds the part of a product that must be computed, and sees that all its factors are in memory."""
    right = PackedOperand(code, shape.right, right_address)
    if shape.is_left_a_sum:
        with code.when(
            code.binary("or", right.is_trimmed(), code.compare("ne", right.extents()[1], shape.right.lines))
        ):
            right.complete()
        return Extents(*(constant(I64, each) for each in (shape.left.lines, shape.right.length, shape.right.lines)))
    left = PackedOperand(code, shape.left, left_address)
    for one, other in () if shape.is_integer else ((left, right), (right, left)):
        with code.when(one.is_trimmed()), code.when(code.binary("xor", other.is_finite(), True), expected=False):
            left.complete()
            right.complete()
    with code.when(code.compare("ne", left.extents()[1], right.extents()[1]), expected=False):
        left.complete()
        right.complete()
    return Extents(left.extents()[0], *right.extents())
