"""Expands the operations that fill, read and send a stage's panels."""

from contextlib import nullcontext
from typing import NamedTuple

from warpforth import dtypes
from warpforth.backends.cpu.abi.block_tiles import PackedRecord
from warpforth.backends.cpu.analysis.block_tiles import opcodes as own
from warpforth.backends.cpu.analysis.block_tiles.builder import Integer, TileBuilder
from warpforth.backends.cpu.analysis.block_tiles.windows import Matrix, matrix_of
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, PanelFill, Register, RegisterKind
from warpforth.ir.block_tiles import BAND_ROWS, Panel, Pipe
from warpforth.ir.nodes import Const, Op, Value
from warpforth.ir.types import Basic, Space

# A fill moves bits, since a float that is loaded and stored again may change.
_BITS = {dtype.size: dtype for dtype in (dtypes.U8, dtypes.U16, dtypes.U32)}
_EVERY_BAND: Value = Const(-1)


class _Rows(NamedTuple):
    """The part of a panel that one load fills."""

    top: Integer
    height: int


class Panels:
    """With `shows_loads`, every element that a fill reads is also an ordinary load, which the sanitizer can see."""

    def __init__(self, build: TileBuilder, *, shows_loads: bool) -> None:
        self._build = build
        self._layouts = build.layout.panels
        self._shows_loads = shows_loads

    def fill(self, old: Op, is_first: Value, operands_hash: Value) -> None:
        """The first warp to come packs the panel, or its band. If `PANEL@` reads it, all the warps copy that too."""
        build, (panel, _, is_band) = self._build, old.attribute_as(PanelFill)
        layout, slot, matrix = self._layouts[panel], build.value(old.args[0]), matrix_of(build, old)
        part, bands = _Rows(0, panel.rows), _EVERY_BAND
        if is_band:
            slot, band = (build.op(each, slot, panel.bands) for each in (opcodes.UDIV, opcodes.UREM))
            part, bands = _Rows(build.op(opcodes.MUL, band, BAND_ROWS), BAND_ROWS), build.op(opcodes.SHL, 1, band)
        with build.when(is_first):
            build.op(own.NOTE_LOAD, build.address(layout.records, slot), bands, attribute=panel)
            if layout.pair_record and not is_band:
                window = build.op(opcodes.XOR, operands_hash, build.op(opcodes.ADDRESS_BITS, matrix.start))
                build.op(own.NOTE_PAIRED, build.address(layout.pair_record), window, attribute=panel)
            self._pack(panel, slot, matrix, part)
        if layout.has_loads or self._shows_loads:
            self._copy(panel, slot, matrix, part)

    def access(self, old: Op) -> Value:
        """Expands `PANEL@` or `PANEL!`."""
        build, panel = self._build, old.attribute_as(Panel)
        *stored, row, column, slot = map(build.value, old.args)
        layout, address = self._layouts[panel], self._element(panel, slot, row, column)
        access = Access(panel.element, Space.SHARED)
        if not stored:
            return build.op(opcodes.LOAD, address, attribute=access, type=old.type)
        assert layout.marks
        mark = build.add(build.address(layout.marks, slot), build.scaled(column, row, panel.columns))
        build.op(own.NOTE_STORE, build.address(layout.records, slot), mark, attribute=panel)
        return build.op(opcodes.STORE, *stored, address, attribute=access)

    def send(self, pipe: Pipe, slot: Value) -> None:
        """The last warp to send a stage checks its panels, and packs those that `PANEL!` has filled."""
        build = self._build
        senders = build.address(build.layout.senders[pipe], slot)
        with build.when(build.op(own.LAST_TO_SEND, senders, attribute=pipe.sender)):
            for panel in pipe.panels:
                layout = self._layouts[panel]
                marks = build.address(layout.marks, slot) if layout.marks else 0
                record = build.address(layout.records, slot)
                has_stores = build.op(own.CHECK_FILLED, record, marks, attribute=panel)
                if layout.marks:
                    with build.when(has_stores):
                        self._pack(panel, slot, self._own_elements(panel, slot), _Rows(0, panel.rows))

    def check_pairs(self, pipes: list[Pipe], is_first: Value) -> None:
        """Compares what the two blocks of a pair have loaded. Only a grid whose width is even has pairs."""
        build, numbers = self._build, {panel: number for number, panel in enumerate(self._layouts)}
        if not (paired := [panel for pipe in pipes for panel in pipe.panels if panel.is_paired]):
            return
        blocks, extents = (
            [build.op(opcodes.REGISTER, attribute=Register(kind, axis)) for axis in range(3)]
            for kind in (RegisterKind.BID, RegisterKind.GDIM)
        )
        is_even = build.op(opcodes.EQ, build.op(opcodes.AND, extents[0], 1), 0)
        with build.when(build.op(opcodes.BOOL_AND, is_first, is_even)):
            block = build.scaled(blocks[0], build.scaled(blocks[1], blocks[2], extents[1]), extents[0])
            for panel in paired:
                record = self._layouts[panel].pair_record
                assert record
                key = build.scaled(numbers[panel], build.op(opcodes.SHR, block, 1), len(numbers))
                build.op(own.CHECK_PAIRED, build.address(record), key, attribute=panel)

    def _element(self, panel: Panel, slot: Value, row: Integer, column: Integer) -> Value:
        build, elements = self._build, self._layouts[panel].elements
        assert elements
        position = build.scaled(column, build.scaled(row, slot, panel.rows), panel.columns)
        return build.element_at(build.start_of(elements), position, elements.dtype.size)

    def _own_elements(self, panel: Panel, slot: Value) -> Matrix:
        extents, strides = (Const(panel.rows), Const(panel.columns)), (Const(panel.columns), Const(1))
        return Matrix(self._element(panel, slot, 0, 0), panel.element, (Const(0), Const(0)), extents, strides)

    def _pack(self, panel: Panel, slot: Value, matrix: Matrix, part: _Rows) -> None:
        build, axes = self._build, list(zip(matrix.corner, matrix.extents, matrix.strides, strict=True))
        for packed in self._layouts[panel].packed:
            lines, elements = reversed(axes) if packed.is_transposed else axes
            if packed.is_transposed:
                packing, row_bytes = packed.packing._replace(length=part.height), own.ELEMENT_BYTES
            else:
                packing, row_bytes = packed.packing._replace(lines=part.height), packed.packing.pitch
            record = build.address(packed.stages, slot)
            target = build.scaled(build.add(record, PackedRecord.SIZE), part.top, row_bytes)
            source = build.op(opcodes.ADDRESS_BITS, matrix.start)
            fill = own.Fill(packing, matrix.dtype, is_band=part.height < panel.rows)
            build.op(own.PACK_PANEL, record, target, source, *lines, *elements, attribute=fill)

    def _copy(self, panel: Panel, slot: Value, matrix: Matrix, part: _Rows) -> None:
        """Each warp loads every so many rows, and stores them if `PANEL@` reads the panel."""
        build, bits, warps = self._build, _BITS[panel.element.size], len(self._build.role.warps)
        with build.each_run(-(-part.height // warps), panel.columns) as (_, turn, column):
            row = build.scaled(build.warp_in_role(), turn, warps)

            def store(element: Integer, dtype: DType = bits) -> None:
                if self._layouts[panel].has_loads:
                    address = self._element(panel, slot, build.add(part.top, row), column)
                    build.op(opcodes.STORE, element, address, attribute=Access(dtype, Space.SHARED))

            with build.below(row, part.height) if part.height % warps else nullcontext():
                store(0)
                with matrix.element_if_inside(build, row, column) as address:
                    if matrix.dtype == panel.element:
                        store(build.op(opcodes.LOAD, address, attribute=Access(bits), type=Basic.INT))
                    else:
                        widened = build.op(opcodes.LOAD, address, attribute=Access(matrix.dtype), type=Basic.FLOAT)
                        store(widened, panel.element)
