"""Emits reads of the special registers, and the operations that a warp or a block executes together."""

from warpforth.backends.llvm.text import I1, I32, I64, VOID, Code, Operand, Type, constant
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.analysis.widths import fits_in_32_bits
from warpforth.ir.attributes import LANE, WARP_ID, BarrierKind, Register, RegisterKind
from warpforth.ir.nodes import Function, Op, group_size
from warpforth.limits import WARP

_REGISTERS = {
    RegisterKind.TID: "tid",
    RegisterKind.BID: "ctaid",
    RegisterKind.BDIM: "ntid",
    RegisterKind.GDIM: "nctaid",
}
_MODES = {opcodes.SHFL: "idx", opcodes.SHFL_UP: "up", opcodes.SHFL_DOWN: "down", opcodes.SHFL_XOR: "bfly"}
_SOURCES = {opcodes.SHFL_UP: "sub", opcodes.SHFL_DOWN: "add", opcodes.SHFL_XOR: "xor"}
# The hardware does not wait for lanes that have ended, or that were never launched.
_EVERY_LANE = constant(I32, -1)


def collective(code: Code, result: Type, name: str, *args: Operand) -> Operand:
    """Calls an intrinsic that a warp or a block executes together, which LLVM must not move under a condition."""
    return code.call(result, f"llvm.nvvm.{name}", *args, attributes="convergent")


class Threads:
    """Emits one kernel's register reads, barriers, votes and shuffles."""

    def __init__(self, code: Code, function: Function, ranges: Ranges) -> None:
        self._code = code
        self._may_end = function.threads_may_end
        self._ranges = ranges

    def read(self, register: Register) -> Operand:
        return self._code.cast("zext", self._read(register), I64)

    def _read(self, register: Register) -> Operand:
        code, bounds = self._code, self._ranges.of_register(register)
        if bounds.low == bounds.high:
            return constant(I32, bounds.low)
        if register == WARP_ID:
            rank = self._read(Register(RegisterKind.TID, 2))
            for axis in (1, 0):
                rank = code.binary("mul nuw nsw", rank, self._read(Register(RegisterKind.BDIM, axis)))
                rank = code.binary("add nuw nsw", rank, self._read(Register(RegisterKind.TID, axis)))
            return code.binary("udiv", rank, WARP)
        name = "laneid" if register == LANE else f"{_REGISTERS[register.kind]}.{'xyz'[register.axis]}"
        name = f"llvm.nvvm.read.ptx.sreg.{name}"
        code.module.declarations[name] = f"declare i32 @{name}()"
        return code.value(I32, f"call range(i32 {bounds.low}, {bounds.high + 1}) i32 @{name}()")

    def barrier(self, op: Op) -> None:
        # `bar.sync` promises that all of a warp's threads are there; `barrier.sync` does not.
        is_aligned = op.attribute is BarrierKind.FULL or not self._may_end
        name = "barrier.cta.sync.aligned.all" if is_aligned else "barrier.cta.sync.all"
        collective(self._code, VOID, name, constant(I32, 0))

    def sync_warp(self) -> None:
        collective(self._code, VOID, "bar.warp.sync", _EVERY_LANE)

    def _first_of_group(self, size: int) -> Operand:
        return self._code.binary("and", self._read(LANE), -size)

    def _members(self, size: int) -> Operand:
        """The member mask of this lane's aligned group of `size` lanes."""
        if size == WARP:
            return _EVERY_LANE
        return self._code.binary("shl", constant(I32, 2**size - 1), self._first_of_group(size))

    def ballot(self, op: Op, vote: Operand) -> Operand:
        code, size = self._code, group_size(op)
        votes = collective(code, I32, "vote.ballot.sync", self._members(size), vote)
        if size < WARP:
            votes = code.binary("and", code.binary("lshr", votes, self._first_of_group(size)), 2**size - 1)
        return code.cast("zext", votes, I64)

    def any(self, vote: Operand) -> Operand:
        return collective(self._code, I1, "vote.any.sync", _EVERY_LANE, vote)

    def match_any(self, op: Op, value: Operand) -> Operand:
        code = self._code
        if fits_in_32_bits(self._ranges.of(op.args[0])):
            value = code.cast("trunc", value, I32)
        return code.cast("zext", collective(code, I32, f"match.any.sync.{value.type}", _EVERY_LANE, value), I64)

    def shuffle(self, op: Op, value: Operand, selector: Operand) -> Operand:
        code, mode, size = self._code, _MODES[op.opcode], group_size(op)
        if not self._ranges.of(op.args[1]).within(range(size)):  # the instruction would read only its low bits
            own = self.read(LANE) if size == WARP else code.binary("and", self.read(LANE), size - 1)
            source = code.binary(_SOURCES[op.opcode], own, selector) if op.opcode in _SOURCES else selector
            mode, selector = "idx", code.select(code.compare("ult", source, size), source, own)
        # The bounds have the bits of a lane's number that name its group, above the last lane that may be read.
        bounds = (WARP - size) << 8 | (0 if mode == "up" else WARP - 1)
        members, rest = self._members(size), (code.cast("trunc", selector, I32), constant(I32, bounds))

        def move(word: Operand) -> Operand:
            return collective(code, word.type, f"shfl.sync.{mode}.{word.type.suffix}", members, word, *rest)

        if value.type.element in ("float", "i32"):
            return move(value)
        words = code.value(I32.times(2), f"bitcast {value} to {I32.times(2)}")
        moved = code.pack([move(code.lane(words, n)) for n in range(2)])
        return code.value(value.type, f"bitcast {moved} to {value.type}")
