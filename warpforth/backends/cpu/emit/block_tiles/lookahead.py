"""Prefetches a panel's next window while products read this one, as a GPU's loader would fetch it meanwhile.

The next window is taken to lie further along the sums or, after their end, at their start beside this one.
"""

from warpforth.backends.cpu.abi.block_tiles import PackedRecord
from warpforth.backends.cpu.abi.table import CACHE_LINE
from warpforth.backends.cpu.analysis.block_tiles.opcodes import Fill
from warpforth.backends.cpu.emit.block_tiles.edges import Axis, lies_across
from warpforth.backends.cpu.emit.block_tiles.functions import advanced, call, clamped, rolled
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.llvm.text import I32, I64, VOID, Code, Operand, constant

_LINES_AHEAD, _ROWS_AT_ONCE = 8, 2
_FOR_READING_INTO_EVERY_CACHE = [constant(I32, each) for each in (0, 3, 1)]
_FOR_READING_INTO_THE_SECOND_CACHE = [constant(I32, each) for each in (0, 2, 1)]


def note_next_window(code: Code, fill: Fill, address: Operand, matrix: Operand, down: Axis, along: Axis) -> None:
    shape, size, zero = fill.packing, fill.source.size, constant(I64, 0)
    axes, sides = (down, along), (shape.lines, shape.length)
    inner = int(shape.has_terms_in_lines)
    firsts = [code.binary("add", axis.first, side) for axis, side in zip(axes, sides, strict=True)]
    goes_on = code.compare("slt", firsts[inner], axes[inner].extent)
    firsts[inner] = code.select(goes_on, firsts[inner], zero)
    firsts[1 - inner] = code.select(goes_on, axes[1 - inner].first, firsts[1 - inner])
    counts = []
    for axis, first, side in zip(axes, firsts, sides, strict=True):
        matrix = advanced(code, matrix, code.binary("mul", first, axis.stride), size)
        counts.append(clamped(code, code.binary("sub", axis.extent, first), 0, side))
    is_across, record = lies_across(code, down, along), TableRef(code, address)
    rows, length = code.select(is_across, counts[1], counts[0]), code.select(is_across, counts[0], counts[1])
    has_runs = code.binary("or", is_across, code.compare("eq", along.stride, 1))
    record[PackedRecord.next_row] = matrix
    record[PackedRecord.next_rows] = code.select(
        code.binary("and", has_runs, code.compare("ne", length, 0)), rows, zero
    )
    record[PackedRecord.row_stride] = code.binary("mul", code.select(is_across, along.stride, down.stride), size)
    record[PackedRecord.row_bytes] = code.binary("mul", length, size)


def prefetch_later_line(code: Code, address: Operand, stride: Operand) -> None:
    """For packing, whose lines are too short for the processor's own prefetcher."""
    code.call(VOID, "llvm.prefetch.p0", advanced(code, address, stride, _LINES_AHEAD), *_FOR_READING_INTO_EVERY_CACHE)


def prefetch_next_window(caller: Code, address: Operand) -> None:
    """Prefetches a few more rows of a panel's next window, if any are left. A product does so for each block."""
    with caller.when(TableRef(caller, address).is_set(PackedRecord.next_rows)):
        call(caller, "prefetch_rows", _prefetch_rows, [address])


def _prefetch_rows(code: Code, address: Operand) -> None:
    record = TableRef(code, address)
    first, stride, left = record[PackedRecord.next_row], record[PackedRecord.row_stride], record[PackedRecord.next_rows]
    rows = code.intrinsic("umin", left, _ROWS_AT_ONCE)
    lines = code.binary("add", code.binary("udiv", record[PackedRecord.row_bytes], CACHE_LINE), 1)
    with rolled(code, rows) as row, rolled(code, lines) as line:
        place = advanced(code, advanced(code, first, row, stride), line, CACHE_LINE)
        code.call(VOID, "llvm.prefetch.p0", place, *_FOR_READING_INTO_THE_SECOND_CACHE)
    record[PackedRecord.next_row] = advanced(code, first, rows, stride)
    record[PackedRecord.next_rows] = code.binary("sub", left, rows)
