"""Finds the integers that can be held in 32 bits: those whose ranges fit, and those whose high halves nothing reads.

The second kind comes from a demanded-bits analysis, which runs backwards from each use. A back end may leave anything
in the bits of a value that are not demanded, so such a value may lie outside its range. Every bit of a value that fits
is taken to be demanded, which keeps it exact and lets a back end rely on its range.
"""

from collections import defaultdict
from collections.abc import Sequence

from warpforth import dtypes
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range, Ranges
from warpforth.ir.attributes import Access, Instruction
from warpforth.ir.nodes import Branch, Const, Loop, Node, Op, Value, integer_of, walk

LOW_HALF, EVERY_BIT = 2**32 - 1, 2**64 - 1
SIGNED, UNSIGNED = dtypes.I32.integers, dtypes.U32.integers
_SIGNS = 2**63 | 2**31
_CARRYING = {opcodes.ADD, opcodes.SUB, opcodes.MUL}
_BITWISE = {opcodes.OR, opcodes.XOR, opcodes.SELECT}
_ON_LOW_HALVES = {opcodes.DOT4, opcodes.ROTL32, opcodes.ROTR32}
_TRUNCATING = {dtypes.I8, dtypes.U8, dtypes.I16, dtypes.U16, dtypes.I32, dtypes.U32}


def fits_in_32_bits(bounds: Range) -> bool:
    low, high, _ = bounds
    return high < UNSIGNED.stop if low >= 0 else low >= SIGNED.start and high < SIGNED.stop


def kept_by(element: dtypes.DType) -> int:
    """The bits of a cell that matter when it is stored as such an element."""
    return (1 << 8 * element.size) - 1 if element in _TRUNCATING else EVERY_BIT


def _up_to(mask: int) -> int:
    """A mask's highest bit and all those below it."""
    return (1 << mask.bit_length()) - 1


class Widths:
    """The demanded bits of every integer in a typed graph."""

    def __init__(self, body: Sequence[Node], ranges: Ranges) -> None:
        self._ranges = ranges
        self._demanded: dict[Value, int] = {}
        self._passed: dict[Value, list[Value]] = defaultdict(list)  # what the edges pass to each result or param
        self._loop_params: set[Value] = set()
        self._fitting: set[Value] = set()
        self._pending: dict[Value, None] = {}  # a stack without repeats, whose top is last in the source
        for node in walk(body):
            if isinstance(node, Op):
                self._add(node)
            elif isinstance(node, (Branch, Loop)):
                pairs = (node.params, node.inits) if isinstance(node, Loop) else (node.bound, node.args)
                self._loop_params.update(node.params if isinstance(node, Loop) else ())
                for bound, arg in zip(*pairs, strict=True):
                    self._passed[bound].append(arg)
                    self._add(bound)
        wide = self._demanded.keys()
        while self._pending:
            value, _ = self._pending.popitem()
            if not isinstance(value, Op):
                for arg in self._passed[value]:
                    self._demand(arg, self.demanded(value))
            elif not wide.isdisjoint(value.args):
                masks = self._of_operands(value, self.demanded(value))
                for position, arg in enumerate(value.args):
                    if arg in wide:
                        self._demand(arg, masks[position] & EVERY_BIT if position < len(masks) else EVERY_BIT)

    def demanded(self, value: Value) -> int:
        """The mask of the bits that can affect what the kernel does."""
        return self._demanded.get(value, EVERY_BIT)

    def fits(self, value: Value) -> bool:
        """Whether the value is an integer whose range fits in 32 bits, signed or unsigned."""
        return value in self._fitting

    def is_narrow(self, value: Value) -> bool:
        """Whether the value is an integer of which 32 bits need be kept."""
        return value in self._fitting or self.demanded(value) <= LOW_HALF

    def stored_bits(self, op: Op) -> Sequence[int]:
        """If the operation writes to memory, the bits that it keeps of each value. Those are its first operands."""
        if op.opcode is opcodes.STORE:
            access = op.attribute_as(Access)
            return [kept_by(access.element_type)] * access.values_stored
        return [kept_by(op.attribute_as(Access).element_type)] if op.opcode is opcodes.ATOMIC_ADD else ()

    def _add(self, value: Value) -> None:
        self._pending[value] = None
        if value.type is opcodes.INT:
            if fits_in_32_bits(self._ranges.of(value)):
                self._fitting.add(value)
            else:
                self._demanded[value] = 0

    def _demand(self, value: Value, mask: int) -> None:
        if mask & ~(before := self.demanded(value)):
            if value in self._loop_params:  # or a shift in the loop would add one bit at a time
                mask = LOW_HALF if mask <= LOW_HALF else EVERY_BIT
            self._demanded[value] = before | mask
            self._pending.setdefault(value)

    def _of_operands(self, op: Op, wanted: int) -> Sequence[int]:
        """The bits that an operation needs of its first operands. It needs every bit of the rest."""
        opcode = op.opcode
        if opcode in _CARRYING:
            return [_up_to(wanted)] * 2
        if opcode in _BITWISE:
            return [wanted] * len(op.args)
        if opcode is opcodes.AND:
            return [wanted & self._possible_bits(other) for other in reversed(op.args)]
        if opcode is opcodes.SHL:
            count = integer_of(op.args[1])
            return [wanted >> count if count is not None and 0 <= count < 64 else _up_to(wanted)]
        if opcode is opcodes.SHR or opcode is opcodes.ASHR:
            return [self.shifted_in(op)]
        if opcode in opcodes.SHUFFLES:
            return [wanted]
        if opcode is opcodes.INSTRUCTION:
            return [EVERY_BIT if letter == "l" else LOW_HALF for letter in op.attribute_as(Instruction).registers]
        return [LOW_HALF] * 2 if opcode in _ON_LOW_HALVES else self.stored_bits(op)

    def shifted_in(self, shift: Op) -> int:
        """The bits of its operand that a right shift moves to where they are demanded."""
        wanted, counts = self.demanded(shift), self._ranges.of(shift.args[1])
        if not counts.within(range(64)):
            return EVERY_BIT
        moved = wanted << counts.high if counts.low == counts.high else _up_to(wanted << counts.high)
        if moved > LOW_HALF and shift.opcode is opcodes.ASHR:  # it may copy the sign of either half
            moved |= _SIGNS
        return moved & EVERY_BIT

    def _possible_bits(self, value: Value) -> int:
        """The bits that may be set in a value. Only the range of one that is exact can tell."""
        bounds = self._ranges.of(value)
        if isinstance(value, Const):
            return dtypes.unsigned(bounds.low)
        return _up_to(bounds.high) if value in self._fitting and bounds.low >= 0 else EVERY_BIT
