"""A warp's operations, each in the cheapest form that its shape allows."""

from collections.abc import Sequence
from functools import cached_property

from warpforth.backends import arithmetic
from warpforth.backends.cpu import lane_loops, maths
from warpforth.backends.cpu.abi import Cause, Report, Trap
from warpforth.backends.cpu.memory import Memory
from warpforth.backends.cpu.options import Options
from warpforth.backends.cpu.shapes import Shapes
from warpforth.backends.cpu.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm_text import DOUBLE, I64, VOID, Operand, Variable, constant
from warpforth.ir import opcodes
from warpforth.ir.nodes import Op, integer_of
from warpforth.ir.ranges import Ranges

# Below this, a quotient of doubles truncates to the exact quotient of the integers.
_EXACT_IN_A_DOUBLE = 2**52


class Operations:
    def __init__(self, warp: Warp, shapes: Shapes, ranges: Ranges, options: Options) -> None:
        self._warp = warp
        self._code = warp.code
        self._shapes = shapes
        self._ranges = ranges
        self._fma = options.fma
        self._library = maths.vector_library(options.processor.features)
        self._memory = Memory(warp, ranges, checked=options.bounds_check)

    def emit(self, op: Op, args: Sequence[Form]) -> Form | None:
        warp = self._warp
        if op.opcode is opcodes.LOAD:
            return self._memory.load(op, *args)
        if op.opcode is opcodes.STORE:
            self._memory.store(op, *args)
            return None
        if op.opcode is opcodes.FAULT_IF:
            self._fault_if(op, *args)
            return None
        if self._shapes.is_uniform(op):
            return self._compute(op, [warp.firsts(arg)[0] for arg in args])
        if (stride := self._shapes.stride(op)) is not None:
            rows = zip(*map(warp.firsts, args), strict=True)
            return Rows(tuple(self._compute(op, row) for row in rows), stride)
        if kept_apart := self._keep_addend_apart(op, args):
            return kept_apart
        vectors = [warp.vector(arg) for arg in args]
        if op.opcode is opcodes.DIV or op.opcode is opcodes.REM:
            return Lanes(self._divide(op, *vectors))
        if op.opcode in opcodes.MATHS:
            vectors = [warp.or_else(each, 1.0) for each in vectors]  # idle lanes stay off the slow path
        return Lanes(self._compute(op, vectors))

    def _compute(self, op: Op, args: Sequence[Operand]) -> Operand:
        if op.opcode in opcodes.MATHS:
            return maths.apply(self._code, self._library, op.opcode.name, *args)
        return arithmetic.compute(self._code, op, args, fma=self._fma)

    def _keep_addend_apart(self, op: Op, args: Sequence[Form]) -> Lanes | None:
        warp, zero = self._warp, constant(I64, 0)
        if op.opcode is opcodes.ADD or op.opcode is opcodes.SUB:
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

    def _fault_if(self, op: Op, condition: Form, detail: Form) -> None:
        code, warp = self._code, self._warp
        if not isinstance(condition, Operand):
            condition = code.binary("and", warp.vector(condition), warp.mask)
        with warp.trap_if(condition, Trap(Cause(op.attribute), op.site)) as report:
            lane = warp.first_lane(condition if condition.type.lanes else warp.mask)
            report[Report.DETAIL] = code.lane(warp.vector(detail), lane)

    def _divide(self, op: Op, dividends: Operand, divisors: Operand) -> Operand:
        """No processor divides vectors of integers, but all divide vectors of doubles."""
        code, warp = self._code, self._warp
        number, known = integer_of(op.args[1]), self._ranges.of(op.args[0])
        if number is not None and number > 0 and number.bit_count() == 1:
            if known.low < 0:
                return self._compute(op, [dividends, divisors])
            if op.opcode is opcodes.REM:
                return code.binary("and", dividends, number - 1)
            return code.binary("lshr", dividends, number.bit_length() - 1)
        dividends, divisors = warp.or_else(dividends, 0), warp.or_else(divisors, 1)
        quotients, done = code.variable(dividends.type), code.label("divided")
        if max(-known.low, known.high) >= _EXACT_IN_A_DOUBLE:
            is_large = code.compare("uge", code.binary("add", dividends, _EXACT_IN_A_DOUBLE), 2 * _EXACT_IN_A_DOUBLE)
            with code.leaving_if(warp.any(is_large), expected=False):
                for table, vector in zip(self._tables, (dividends, divisors), strict=True):
                    code.set(table, vector)
                tables = (table.address for table in self._tables)
                code.call(VOID, lane_loops.divider(code.module), warp.bits(warp.mask), *tables)
                code.set(quotients, code.get(self._tables[0]))
                code.jump(done)
        ratios = code.binary("fdiv", *(code.cast("sitofp", each, DOUBLE) for each in (dividends, divisors)))
        code.set(quotients, code.cast("fptosi", ratios, I64))
        code.continue_at(done)
        if op.opcode is opcodes.DIV:
            return code.get(quotients)
        return code.binary("sub", dividends, code.binary("mul", code.get(quotients), divisors))

    @cached_property
    def _tables(self) -> list[Variable]:
        return [self._code.variable(I64.times(self._warp.gang.lanes)) for _ in range(2)]
