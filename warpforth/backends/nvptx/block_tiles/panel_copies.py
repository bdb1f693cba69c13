"""Fills a panel from a window: by the copy engine, or by threads that move chunks, words or single elements."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends.nvptx.block_tiles import tensor_maps
from warpforth.backends.nvptx.block_tiles.control import either, for_each, when
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.panel_layout import CHUNK_BYTES, PanelLayout
from warpforth.backends.nvptx.hidden_params import MOST_BOX_SIDE, Box
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range
from warpforth.ir.attributes import Access, Instruction
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Value, integer_of
from warpforth.ir.types import Array, Space
from warpforth.ir.windows import Window

_SWIZZLE_ROWS = 8  # the period of every swizzle
# How many loads a thread has in flight depends on its registers, of which it needs so many for all else.
_OTHER_REGISTERS = 42
_MOST_ELEMENTS_IN_FLIGHT, _MOST_CHUNKS_IN_FLIGHT = 16, 8
_WORD = 4  # bytes, which is also the least that `cp.async` copies
_WORDS = CHUNK_BYTES // _WORD
_UNSIGNED = {1: dtypes.U8, 2: dtypes.U16}
_WIDEN_F16 = "{\n.reg .b16 half, rest;\nmov.b32 {half, rest}, $1;\ncvt.f32.f16 $0, half;\n}"

# Takes the first word's address, the bytes of it before the chunk, and the chunk's length. It loads each word that has
# any of the chunk's bytes.
_LOAD_WORDS = Instruction(
    "{\n.reg .pred is_needed;\n.reg .b32 end;\nadd.u32 end, $6, $7;\n"
    + "".join(
        f"setp.gt.u32 is_needed, end, {n * _WORD or '$6'};\n"
        f"mov.b32 ${n}, 0;\n@is_needed ld.global.b32 ${n}, [$5+{n * _WORD}];\n"
        for n in range(_WORDS + 1)
    )
    + "}",
    inputs=tuple("lrr"),
    outputs=tuple("r" * (_WORDS + 1)),
)
# Takes the chunk's place in the panel, those two counts and the words. It stores zeros past the chunk's length.
_STORE_WORDS = (
    f"{{\n.reg .b32 shift, mask, word<{_WORDS}>;\nshl.b32 shift, $1, 3;\n"
    + "".join(
        f"shf.r.wrap.b32 word{n}, ${3 + n}, ${4 + n}, shift;\n"
        f"mad.lo.s32 mask, $2, -8, {32 * (n + 1)};\nmax.s32 mask, mask, 0;\nshr.u32 mask, 0xffffffff, mask;\n"
        f"and.b32 word{n}, word{n}, mask;\n"
        for n in range(_WORDS)
    )
    + "st.shared.v4.b32 [$0], {word0, word1, word2, word3};\n}"
)


class _Chunk(NamedTuple):
    """16 bytes of a panel, of which the first `length` come from the array and the rest are zeros."""

    target: Value
    source: Value
    length: Value
    is_in_panel: Value  # false in the threads that are left over at its last rows


def defers_elements(array: Array) -> bool:
    """Whether `PanelCopy.unaligned` copies from this array with `cp.async`."""
    return array.dtype.size >= _WORD


def _moved(build: Builder, address: Value, distance: Value | int) -> Value:
    return build.op(opcodes.OFFSET, address, distance, type=address.type)


class PanelCopy(NamedTuple):
    """Appends the copy of one window to the panel at `target`. `ranges` are those of the window's indices."""

    build: Builder
    layout: PanelLayout
    target: Value
    window: Window
    ranges: Sequence[Range]
    registers: int  # that each thread has, beside its sums

    def by_the_engine(self, barrier: Value, half: Value | None) -> None:
        """One thread runs this. With `half`, which is 0 or 1, it fetches only that half, but for both of a pair."""
        build, layout, target = self.build, self.layout, self.target
        rows, strips = layout.panel.rows, layout.strips
        corner = tensor_maps.coordinates(build, self.window, self.ranges)
        if half is not None:
            rows, strips = (rows // 2, strips) if strips % 2 else (rows, strips // 2)
            down, across = layout.panel.rows - rows, layout.strips - strips  # from the first half to the second
            shifts = (down, across * layout.strip_columns, down * layout.swizzle + across * layout.strip_bytes)
            row, column, distance = (build.op(opcodes.MUL, half, each) for each in shifts)
            corner, target = tensor_maps.moved(build, corner, row, column), _moved(build, target, distance)
        height = max(each for each in range(_SWIZZLE_ROWS, MOST_BOX_SIDE + 1, _SWIZZLE_ROWS) if rows % each == 0)
        box = Box(height, layout.strip_columns, layout.swizzle)
        for strip in range(strips):
            for top in range(0, rows, height):
                place = tensor_maps.moved(build, corner, top, strip * box.columns)
                address = _moved(build, target, strip * layout.strip_bytes + top * layout.swizzle)
                tensor_maps.load(build, self.window.array, box, place, address, barrier, for_both=half is not None)

    def by_chunks(self, thread: Value, threads: int) -> None:
        """Each of so many threads runs this, with its number. The window's rows must start on 16 bytes."""
        build, panel = self.build, self.layout.panel
        corner = tensor_maps.narrow_corner(build, self.window, self.ranges)

        def copy(*, is_whole: bool) -> None:
            text = f"cp.async.cg.shared.global [$0], [$1], {CHUNK_BYTES}{'' if is_whole else ', $2'};"
            for chunk in self._chunks(thread, threads, *corner):
                operands = (chunk.target, chunk.source) if is_whole else (chunk.target, chunk.source, chunk.length)
                with when(build, chunk.is_in_panel):
                    instruction(build, text, "rlr"[: len(operands)], *operands)

        # Most windows cross no edge, and their chunks need no lengths.
        is_inside: Value = Const(True)
        for index, extent, side in zip(corner, self.window.extents[-2:], (panel.rows, panel.columns), strict=True):
            for test in (
                build.op(opcodes.GE, index, 0),
                build.op(opcodes.LE, index, build.op(opcodes.SUB, extent, side)),
            ):
                is_inside = build.op(opcodes.BOOL_AND, is_inside, test)
        either(build, is_inside, functools.partial(copy, is_whole=True), functools.partial(copy, is_whole=False))

    def unaligned(self, thread: Value, threads: int) -> None:
        """Each of so many threads runs this, with its number. It takes any window."""
        build, window = self.build, self.window
        by_elements = functools.partial(self._by_elements, thread, threads)
        if defers_elements(window.array) or self._widens or integer_of(window.strides[-1]) != 1:
            return by_elements()
        starts_inside = Const(True) if self.ranges[-1].low >= 0 else build.op(opcodes.GE, window.indices[-1], 0)
        return either(build, starts_inside, functools.partial(self._by_words, thread, threads), by_elements)

    @property
    def _widens(self) -> bool:
        return self.window.array.dtype != self.layout.panel.element

    def _chunks(self, thread: Value, threads: int, top: Value, left: Value) -> Iterator[_Chunk]:
        """One thread's chunks of the panel. None may straddle the array's left edge."""
        build, layout, size = self.build, self.layout, self.window.array.dtype.size
        row, column, step = self._first_place(thread, threads, CHUNK_BYTES // size)
        # A step is a multiple of the swizzle's period, so each of a thread's chunks is a constant distance from this.
        target = _moved(build, self.target, layout.offset(build, row, column))
        first_row, first_column = build.op(opcodes.ADD, top, row), build.op(opcodes.ADD, left, column)
        source = self._address_of(first_row, first_column, 1)
        stride = build.op(opcodes.MUL, self.window.strides[-2], step * size)
        starts = range(0, layout.panel.columns, layout.strip_columns)
        widths = [self._bytes_inside(build.op(opcodes.ADD, first_column, start)) for start in starts]
        for down in range(0, layout.panel.rows, step):
            is_inside = build.op(opcodes.ULT, build.op(opcodes.ADD, first_row, down), self.window.extents[-2])
            for strip, width in enumerate(widths):
                yield _Chunk(
                    target=_moved(build, target, strip * layout.strip_bytes + down * layout.swizzle),
                    source=_moved(build, source, strip * layout.swizzle),
                    length=build.op(opcodes.SELECT, is_inside, width, 0),
                    is_in_panel=self._is_in_panel(row, down, step),
                )
            source = _moved(build, source, stride)

    def _by_words(self, thread: Value, threads: int) -> None:
        """For contiguous rows of narrow elements. It loads the aligned words that hold each chunk, and shifts them."""
        build, chunks = self.build, self._chunks(thread, threads, *self.window.indices[-2:])
        batch = min(max((self.registers - _OTHER_REGISTERS) // (_WORDS + 1), 1), _MOST_CHUNKS_IN_FLIGHT)
        lead = None  # from a word's start to a chunk's, which is the same for all of a thread's chunks
        while True:
            loaded = []
            for chunk in itertools.islice(chunks, batch):
                lead = lead or build.op(opcodes.AND, build.op(opcodes.ADDRESS_BITS, chunk.source), _WORD - 1)
                operands = _moved(build, chunk.source, build.op(opcodes.SUB, 0, lead)), lead, chunk.length
                words = build.op(opcodes.INSTRUCTION, *operands, attribute=_LOAD_WORDS, type=opcodes.INT)
                loaded.append((chunk, (lead, chunk.length, *build.parts(words, _WORDS + 1))))
            if not loaded:
                return
            for chunk, held in loaded:
                with when(build, chunk.is_in_panel):
                    instruction(build, _STORE_WORDS, "r" * (1 + len(held)), chunk.target, *held)

    def _by_elements(self, thread: Value, threads: int) -> None:
        build, layout, window = self.build, self.layout, self.window
        rows, size = layout.panel.rows, window.array.dtype.size
        first_row, first_column, step = self._first_place(thread, threads, 1)
        is_short = self.registers < _OTHER_REGISTERS + _MOST_ELEMENTS_IN_FLIGHT
        loads = _MOST_ELEMENTS_IN_FLIGHT // 4 if is_short else _MOST_ELEMENTS_IN_FLIGHT
        batch = math.gcd(-(-rows // step), loads) * step  # the rows whose loads come before their stores
        stride = build.op(opcodes.MUL, window.strides[-2], step * size)
        with (
            for_each(build, range(0, layout.panel.columns, layout.strip_columns)) as across,
            for_each(build, range(0, rows, batch)) as down,
        ):
            row, column = build.op(opcodes.ADD, first_row, down), build.op(opcodes.ADD, first_column, across)
            top, left = (build.op(opcodes.ADD, *pair) for pair in zip(window.indices[-2:], (row, column), strict=True))
            height = build.op(opcodes.SELECT, build.op(opcodes.ULT, left, window.extents[-1]), window.extents[-2], 0)
            source, loaded = self._address_of(top, left, window.strides[-1]), []
            for below in range(0, batch, step):
                is_inside = build.op(opcodes.ULT, build.op(opcodes.ADD, top, below), height)
                own = source, is_inside
                loaded.append(
                    (build.op(opcodes.ADD, row, below), own if defers_elements(window.array) else self._load(*own))
                )
                source = _moved(build, source, stride)
            for own_row, element in loaded:
                with when(build, build.op(opcodes.LT, own_row, rows) if rows % step else Const(True)):
                    self._store(element, _moved(build, self.target, layout.offset(build, own_row, column)))

    def _load(self, source: Value, is_inside: Value) -> Value:
        text = f"mov.b32 $0, 0;\n@$2 ld.global.u{8 * self.window.array.dtype.size} $0, [$1];"
        return instruction(self.build, text, "lb", source, is_inside, output="r")

    def _store(self, element: Value | tuple[Value, Value], target: Value) -> None:
        """Stores an element that has been loaded, or starts to copy one, given its address and whether it exists."""
        build, size = self.build, self.window.array.dtype.size
        if isinstance(element, Value) and self._widens:
            text = _WIDEN_F16 if self.window.array.dtype == dtypes.F16 else "shl.b32 $0, $1, 16;"
            widened = instruction(build, text, "r", element, output="r")
            build.op(opcodes.STORE, widened, target, attribute=Access(dtypes.U32, Space.SHARED))
        elif isinstance(element, Value):
            build.op(opcodes.STORE, element, target, attribute=Access(_UNSIGNED[size], Space.SHARED))
        else:
            source, length = element[0], build.op(opcodes.SELECT, element[1], size, 0)
            instruction(build, f"cp.async.ca.shared.global [$0], [$1], {size}, $2;", "rlr", target, source, length)

    def _first_place(self, thread: Value, threads: int, elements: int) -> tuple[Value, Value, int]:
        """A thread's first row and column in a strip, if each takes so many elements, and the step to its next row."""
        build, abreast = self.build, self.layout.strip_columns // elements
        row = build.op(opcodes.SHR, thread, abreast.bit_length() - 1)
        return row, build.op(opcodes.MUL, build.op(opcodes.AND, thread, abreast - 1), elements), threads // abreast

    def _is_in_panel(self, row: Value, down: int, step: int) -> Value:
        left = self.layout.panel.rows - down
        return Const(True) if left >= step else self.build.op(opcodes.LT, row, left)

    def _address_of(self, row: Value, column: Value, last_stride: Value | int) -> Value:
        """The address of an element of the window's matrix, which need not be within the array."""
        build, window = self.build, self.window
        position = build.op(opcodes.MUL, column, last_stride)
        for index, stride in zip((*window.indices[:-2], row), window.strides, strict=False):
            position = build.op(opcodes.ADD, position, build.op(opcodes.MUL, index, stride))
        return _moved(build, window.start, build.op(opcodes.MUL, position, window.array.dtype.size))

    def _bytes_inside(self, column: Value) -> Value:
        """How much of the chunk that starts at a column is within the array's rows."""
        build, size, width = self.build, self.window.array.dtype.size, self.window.extents[-1]
        elements = build.op(opcodes.MIN, build.op(opcodes.SUB, width, column), CHUNK_BYTES // size)
        return build.op(opcodes.SELECT, build.op(opcodes.ULT, column, width), build.op(opcodes.MUL, elements, size), 0)
