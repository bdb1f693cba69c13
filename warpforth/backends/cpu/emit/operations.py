"""Writes a warp's operations, each in the cheapest form that its shape allows."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import Cause, Print, Trap
from warpforth.backends.cpu.analysis import opcodes as cpu_opcodes
from warpforth.backends.cpu.analysis.block_tiles import opcodes as tile_opcodes
from warpforth.backends.cpu.analysis.shapes import Forms
from warpforth.backends.cpu.emit import host_calls, prefetch
from warpforth.backends.cpu.emit.block_tiles.operations import BlockTiles
from warpforth.backends.cpu.emit.bounds import BoundsChecker, Request
from warpforth.backends.cpu.emit.checks import Checks
from warpforth.backends.cpu.emit.division import Division
from warpforth.backends.cpu.emit.elements import Elements
from warpforth.backends.cpu.emit.memory import Memory
from warpforth.backends.cpu.emit.narrowing import Narrowing
from warpforth.backends.cpu.emit.private_arrays import PrivateVectors
from warpforth.backends.cpu.emit.shuffles import Shuffles
from warpforth.backends.cpu.emit.tiles import Tiles
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.cpu.math import exponentials, extremes, hypotenuses, libmvec, library_calls, remainders
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.printing import line_format
from warpforth.backends.llvm.text import I64, Operand, constant
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.analysis.widths import LOW_HALF
from warpforth.ir.attributes import Fault, Notation, Part, Printout
from warpforth.ir.nodes import Op, Value
from warpforth.ir.types import Basic, Precision

_EXPONENTIALS = (opcodes.FEXP, opcodes.FEXP2)


class Operations:
    """Writes arithmetic itself, and passes every other operation to the class for its kind."""

    def __init__(
        self,
        warp: Warp,
        shapes: Forms,
        ranges: Ranges,
        arithmetic: Arithmetic,
        narrowing: Narrowing,
        options: Options,
        precision: Precision,
        vectors: Operand,
    ) -> None:
        self._warp = warp
        self._code = warp.code
        self._shapes = shapes
        self._ranges = ranges
        self._arithmetic = arithmetic
        self._file = options.file
        self._precision = precision
        self._checks_bounds = options.bounds_check
        self._processor = options.processor
        self._has_fma = options.processor.has_fma
        self._library = libmvec.functions(options.processor)
        elements = Elements(arithmetic.float, options.processor)
        self._bounds = BoundsChecker(warp, ranges, checked=options.bounds_check)
        self._memory = Memory(warp, ranges, elements, self._bounds, options.processor)
        self._private = PrivateVectors(warp, elements, vectors)
        self._tiles = Tiles(warp, elements, has_fma=self._has_fma)
        self._block_tiles = BlockTiles(warp, elements, options)
        self._checks = Checks(warp, ranges)
        self._narrowing = narrowing
        self._division = Division(warp, ranges, arithmetic)
        self._shuffles = Shuffles(warp)
        self._parts: dict[Value, list[Form]] = {}

    def emit(self, op: Op, args: Sequence[Form]) -> Form | None:
        """Writes an operation, and returns its result if it has one."""
        code, opcode = self._code, op.opcode
        match opcode:
            case opcodes.LOAD:
                self._parts[op] = self._memory.load(op, args)
                return next(iter(self._parts[op]), None)
            case opcodes.MMA:
                self._parts[op] = self._tiles.multiply(op.attribute_as(DType), args)
                return self._parts[op][0]
            case cpu_opcodes.DISTRIBUTE:
                self._parts[op] = self._tiles.distribute(self._bounds.staging, transposes=op.attribute_as(bool))
                return self._parts[op][0]
            case _ if opcode in tile_opcodes.EVERY_OPCODE:
                return self._block_tiles.emit(op, args)
            case opcodes.PART:
                return self._parts[op.args[0]][op.attribute_as(Part).number]
            case opcodes.STORE:
                self._memory.store(op, args)
            case _ if opcode in opcodes.ATOMICS:
                old = self._memory.update(op, args)
                if op.type is Basic.VOID:
                    return None
                return code.lane(old.vector, 0) if self._shapes.is_uniform(op) else old
            case cpu_opcodes.VECTOR_LOAD:
                element = self._private.load(op, *args)
                return code.lane(element.vector, 0) if self._shapes.is_uniform(op) else element
            case cpu_opcodes.VECTOR_STORE:
                self._private.store(op, args)
            case cpu_opcodes.CHECK:
                self._bounds.check(Request(op, *args))
            case opcodes.PREFETCH:
                prefetch.as_asked(self._warp, *args)
            case opcodes.FENCE:
                code.do("fence seq_cst")
            case opcodes.BOUNDED:
                if self._checks_bounds:
                    self._checks.index(op, *args)
                return args[0]
            case opcodes.FAULT_IF:
                self._checks.fault_if(Trap(Cause(op.attribute_as(Fault)), op.site), args[0], {Report.detail: args[1]})
            case opcodes.ASSERT:
                fails = self._warp.apply(lambda holds: code.binary("xor", holds, True), args[0])
                self._checks.fault_if(Trap(Cause.ASSERTION, op.site), fails, {})
            case opcodes.ASSERT_WITH_TEXT:
                fails = self._warp.apply(lambda holds: code.binary("xor", holds, True), args[0])
                trap = Trap(Cause.ASSERTION, op.site, op.attribute_as(Printout).text)
                self._checks.fault_if(trap, fails, {Report.detail: args[1]})
            case opcodes.PRINT:
                format = line_format(op, self._file, self._precision, width="")
                are_floats = tuple(arg.type is Basic.FLOAT for arg in op.args)
                is_signed = op.attribute_as(Printout).notation is Notation.SIGNED
                host_calls.call_host(self._warp, Print(format, are_floats, is_signed), args)
            case opcodes.BALLOT:
                return self._shuffles.ballot(op, *args)
            case opcodes.MATCH_ANY:
                return self._shuffles.match_any(*args)
            case _ if opcode in opcodes.SHUFFLES:
                return self._shuffles.shuffle(op, *args)
            case opcodes.WARP_SYNC | opcodes.FULL_WARP | opcodes.COPY_COMMIT | opcodes.COPY_WAIT:
                pass  # the lanes are in step already, and copies are made at once
            case _:
                return self._calculate(op, args)
        return None

    def _calculate(self, op: Op, args: Sequence[Form]) -> Form:
        """Writes a pure operation once, once for each row, or on vectors, as its shape requires."""
        warp = self._warp
        if self._shapes.is_uniform(op):
            return self._compute(op, [warp.firsts(arg)[0] for arg in args])
        if (stride := self._shapes.stride(op)) is not None:
            rows = zip(*map(warp.firsts, args), strict=True)
            return Rows(tuple(self._compute(op, row) for row in rows), stride)
        widths = self._narrowing.widths  # an address needs every bit, and only an address gains from an addend
        if widths.demanded(op) > LOW_HALF and (kept_apart := self._keep_addend_apart(op, args)):
            return kept_apart
        if narrowed := self._narrowing.compute(op, args):
            return Lanes(narrowed)
        vectors = [warp.vector(arg) for arg in args]
        if op.opcode in opcodes.DIVISIONS:
            return Lanes(self._division.compute(op, vectors))
        if op.opcode in opcodes.MATHS and op.opcode not in _EXPONENTIALS:
            vectors = [warp.fill_inactive(each, 1.0) for each in vectors]  # inactive lanes stay off the slow path
        return Lanes(self._compute(op, vectors))

    def _compute(self, op: Op, args: Sequence[Operand]) -> Operand:
        """Writes a pure operation on operands that are all scalars or all vectors."""
        if op.opcode in _EXPONENTIALS:
            power = exponentials.call_power if self._warp.omits_fast_paths else exponentials.power
            return power(self._code, *args, is_natural=op.opcode is opcodes.FEXP, has_fma=self._has_fma)
        if extremes.has_instruction(op, args[0], self._processor):
            return extremes.extreme(self._code, op, *args)
        if op.opcode is opcodes.FHYPOT:
            return hypotenuses.hypotenuse(self._code, self._library, *args)
        if op.opcode is opcodes.FMOD:
            return remainders.remainder(self._code, *args)
        if op.opcode in opcodes.MATHS:
            name = f"{op.opcode.name}f" if args[0].type.element == "float" else op.opcode.name
            return library_calls.apply(self._code, self._library, name, *args)
        if op.opcode is opcodes.PACK:
            return self._tiles.pack(op.attribute_as(DType), *args)
        return self._arithmetic.compute(op, args)

    def _keep_addend_apart(self, op: Op, args: Sequence[Form]) -> Lanes | None:
        """Adds, subtracts or scales without mixing a scalar addend into its vector. Returns None if there is none."""
        warp, zero = self._warp, constant(I64, 0)
        if op.opcode is opcodes.ADD or op.opcode is opcodes.SUB:
            if not any(isinstance(arg, Operand) or (isinstance(arg, Lanes) and arg.addend) for arg in args):
                return None
            vectors, addends = [], []
            for arg in args:
                if isinstance(arg, Lanes):
                    vectors.append(arg.vector)
                    addends.append(arg.addend or zero)
                else:
                    vectors.append(warp.vector(zero if isinstance(arg, Operand) else arg))
                    addends.append(arg if isinstance(arg, Operand) else zero)
            return Lanes(self._compute(op, vectors), self._compute(op, addends))
        if op.opcode is opcodes.MUL or op.opcode is opcodes.SHL:
            scaled, factor = reversed(args) if op.opcode is opcodes.MUL and isinstance(args[0], Operand) else args
            if isinstance(scaled, Lanes) and scaled.addend and isinstance(factor, Operand):
                vector = self._compute(op, [scaled.vector, warp.vector(factor)])
                return Lanes(vector, self._compute(op, [scaled.addend, factor]))
        return None
