"""Packs a window of a matrix into a panel: widens its elements to f32, with zeros past the matrix's edges."""

from warpforth import dtypes
from warpforth.backends.cpu.abi.block_tiles import PackedRecord
from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, Fill, Packing
from warpforth.backends.cpu.emit import masking
from warpforth.backends.cpu.emit.block_tiles import lookahead
from warpforth.backends.cpu.emit.block_tiles.edges import Axis, PackedOperand, lies_across
from warpforth.backends.cpu.emit.block_tiles.functions import (
    VectorUnit,
    advanced,
    call,
    ceiling,
    name_of,
    rolled,
    shuffled,
)
from warpforth.backends.cpu.emit.elements import Elements, stored
from warpforth.backends.cpu.emit.lane_loops import is_inside
from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm.text import FLOAT, I32, I64, Code, Operand, Type, constant, vector
from warpforth.dtypes import DType
from warpforth.ir.block_tiles import SIDE_STEP

_RUN = SIDE_STEP  # the elements that are moved at once
_RUN_BYTES = _RUN * ELEMENT_BYTES
_LONGEST_TRANSPOSED = 128  # the elements of a line that wait in the buffer to be transposed
_TF32_BITS = -1 << 13


def _loaded_as(dtype: DType) -> Type:
    return FLOAT if dtype == dtypes.TF32 else stored(dtype)


def as_factor(code: Code, elements: Elements, bits: Operand, dtype: DType) -> Operand:
    """The f32 that a product takes a panel's element for."""
    if dtype == dtypes.TF32:
        return code.cast("bitcast", code.binary("and", code.cast("bitcast", bits, I32), _TF32_BITS), FLOAT)
    if dtype.is_float:
        return elements.decode(code, bits, dtype)
    return code.cast("sitofp", code.cast("zext" if dtype.is_unsigned else "sext", bits, I32), FLOAT)


class Packer:
    def __init__(self, processor: Processor, elements: Elements) -> None:
        self._processor = processor
        self._lanes = VectorUnit.of(processor).lanes
        self._elements = elements

    def pack(self, caller: Code, fill: Fill, *args: Operand) -> None:
        """`args` are those of `PACK_PANEL`. Of a whole panel, it packs only the runs that start before the edges."""
        shape, dtype = fill.packing, dtypes.TF32 if fill.packing.dtype == dtypes.TF32 else fill.source

        def write(code: Code, record: Operand, panel: Operand, matrix: Operand, *axes: Operand) -> None:
            down, along = Axis(*axes[:3]), Axis(*axes[3:])
            lines, length = constant(I64, shape.lines), constant(I64, shape.length)
            code.fill(record, PackedRecord.SIZE)
            if not fill.is_band:
                lines, length = PackedOperand(code, shape, record).note_window(down, along)
                lookahead.note_next_window(code, fill, record, matrix, down, along)
            with code.leaving_if(lies_across(code, down, along)):
                self._pack_transposed(code, dtype, shape, panel, matrix, lines, length, down, along)
                code.do("ret void")
            sizes = constant(I64, shape.pitch), lines, code.binary("udiv", length, _RUN)
            self._pack_lines(code, dtype, panel, matrix, *sizes, *axes)

        call(caller, name_of("pack", fill), write, args)

    def _pack_transposed(
        self,
        code: Code,
        dtype: DType,
        shape: Packing,
        panel: Operand,
        matrix: Operand,
        all_lines: Operand,
        length: Operand,
        down: Axis,
        along: Axis,
    ) -> None:
        """Packs the matrix's own lines into a buffer, a few at a time, and transposes that."""
        most = min(shape.lines, _LONGEST_TRANSPOSED)
        pitch = most * ELEMENT_BYTES
        buffer = code.variable(FLOAT.times(most * _RUN), alignment=_RUN_BYTES).address
        with (
            rolled(code, code.binary("udiv", length, _RUN)) as run,
            rolled(code, ceiling(code, all_lines, most)) as part,
        ):
            line = code.binary("mul", part, most)
            lines = code.intrinsic("umin", code.binary("sub", all_lines, line), most)
            sizes = constant(I64, pitch), constant(I64, _RUN), code.binary("udiv", lines, _RUN)
            moved_along = along._replace(first=code.binary("add", along.first, code.binary("mul", run, _RUN)))
            moved_down = down._replace(first=code.binary("add", down.first, line))
            self._pack_lines(code, dtype, buffer, matrix, *sizes, *moved_along, *moved_down)
            corner = advanced(code, advanced(code, panel, line, shape.pitch), run, _RUN_BYTES)
            self._transpose(code, buffer, pitch, corner, shape.pitch, lines)

    def _transpose(
        self, code: Code, source: Operand, pitch: int, target: Operand, to_pitch: int, length: Operand
    ) -> None:
        """Transposes `_RUN` lines of `length` elements, in squares that have a vector for each line."""
        lanes, half = self._lanes, self._lanes // 2
        type, vector_bytes = FLOAT.times(lanes), lanes * ELEMENT_BYTES
        interleavings = [[n + start + lanes * side for n in range(half) for side in (0, 1)] for start in (0, half)]
        with rolled(code, code.binary("udiv", length, lanes)) as along, rolled(code, _RUN // lanes) as down:
            first = advanced(code, advanced(code, source, along, vector_bytes), down, lanes * pitch)
            lines = [code.load(type, code.offset(first, line * pitch)) for line in range(lanes)]
            for _ in range(half.bit_length()):  # so many perfect shuffles make a transpose
                pairs = zip(lines[:half], lines[half:], strict=True)
                lines = [shuffled(code, low, high, order) for low, high in pairs for order in interleavings]
            first = advanced(code, advanced(code, target, down, vector_bytes), along, lanes * to_pitch)
            for line, each in enumerate(lines):
                code.store(each, code.offset(first, line * to_pitch))

    def _pack_lines(self, caller: Code, dtype: DType, *args: Operand) -> None:
        """`args` are the panel, the matrix, the pitch, the number of lines, the runs in a line, and the two axes."""
        type = _loaded_as(dtype).times(_RUN)

        def write(code: Code, panel: Operand, matrix: Operand, pitch: Operand, *rest: Operand) -> None:
            lines, runs, down, along = rest[0], rest[1], Axis(*rest[2:5]), Axis(*rest[5:])
            # The first runs of a line take one load each, as far as they lie inside the matrix.
            is_plain = code.binary("and", code.compare("eq", along.stride, 1), code.compare("sge", along.first, 0))
            inside = code.binary("udiv", code.intrinsic("usub.sat", along.extent, along.first), _RUN)
            plain_runs = code.select(is_plain, code.intrinsic("umin", inside, runs), constant(I64, 0))
            with rolled(code, lines) as number:
                line, target = code.binary("add", down.first, number), advanced(code, panel, number, pitch)
                source = advanced(code, matrix, code.binary("mul", line, down.stride), dtype.size)
                has_line = code.compare("ult", line, down.extent)
                plain, extent = (code.select(has_line, each, constant(I64, 0)) for each in (plain_runs, along.extent))

                def put(run: Operand, bits: Operand) -> None:
                    code.store(as_factor(code, self._elements, bits, dtype), advanced(code, target, run, _RUN_BYTES))

                first = advanced(code, source, along.first, dtype.size)
                with code.when(code.compare("ne", plain, 0)), rolled(code, plain) as run:
                    address = advanced(code, first, run, _RUN * dtype.size)
                    lookahead.prefetch_later_line(code, address, code.binary("mul", down.stride, dtype.size))
                    put(run, code.load(type, address, 1))
                with code.when(code.compare("ne", plain, runs)), code.counting(plain, runs, unrolls=False) as run:
                    index = code.binary("add", along.first, code.binary("mul", run, _RUN))
                    put(run, self._load_run(code, dtype, source, Axis(index, extent, along.stride)))

        call(caller, f"pack_lines.{dtype}", write, args)

    def _load_run(self, code: Code, dtype: DType, line: Operand, along: Axis) -> Operand:
        """Loads a run of elements that may have any stride, and may lie outside their line."""
        element = _loaded_as(dtype)
        run, done = code.variable(element.times(_RUN), 0), code.label("loaded")
        # It is this far from the lowest index at which a run touches the line.
        reach = code.binary("add", along.first, _RUN - 1)
        code.jump_if(code.compare("uge", reach, code.binary("add", along.extent, _RUN - 1)), done)
        code.jump_if(code.compare("eq", along.extent, 0), done)
        is_contiguous, first = code.compare("eq", along.stride, 1), advanced(code, line, along.first, dtype.size)
        with code.leaving_if(code.binary("and", is_contiguous, is_inside(code, along.first, _RUN, along.extent))):
            code.set(run, code.load(run.type, first, 1))
            code.jump(done)
        if masking.can_move(self._processor, dtype.size):
            with code.leaving_if(is_contiguous):
                indices = code.binary("add", code.splat(along.first, _RUN), vector(I64, range(_RUN)))
                mask = code.compare("ult", indices, code.splat(along.extent, _RUN))
                code.set(run, masking.load(code, element, first, mask))
                code.jump(done)
        singly = code.variable(run.type, 0)
        with rolled(code, _RUN) as number:
            index = code.binary("add", along.first, number)
            with code.when(code.compare("ult", index, along.extent)):
                address = advanced(code, line, code.binary("mul", index, along.stride), dtype.size)
                code.store(code.load(element, address, 1), advanced(code, singly.address, number, dtype.size), 1)
        code.set(run, code.get(singly))
        code.continue_at(done)
        return code.get(run)
