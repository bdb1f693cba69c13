"""Range analysis: the bounds and alignment of each integer, which let a back end drop checks and narrow values."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.dtypes import BOOL, CELL_MAX, CELL_MIN, I32, TILES, U32, U64, DType
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.attributes import LANE, WARP_ID, Access, Register, RegisterKind
from warpforth.ir.nodes import Branch, Const, Loop, Node, Op, Value, group_size, walk
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Scalar
from warpforth.target import LARGEST_LAUNCH, LaunchLimits

_DEEPEST_STEP = 6  # the depth of operations to which a loop's step is looked into


class Range(NamedTuple):
    """What is known of an integer: it lies in `low..high`, and is a multiple of `2 ** zeros`."""

    low: int
    high: int
    zeros: int = 0

    def join(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high), min(self.zeros, other.zeros))

    def within(self, integers: range) -> bool:
        return integers.start <= self.low and self.high < integers.stop


ANY = Range(CELL_MIN, CELL_MAX)


def clipped(bounds: Range, low: int, high: int) -> Range:
    """Narrows a range to `low..high`. If nothing would be left the code cannot run, and any range will do."""
    least, greatest, zeros = bounds
    if low <= least and greatest <= high:
        return bounds
    low, high = max(least, low), min(greatest, high)
    return Range(low, high, zeros) if low <= high else bounds


@functools.lru_cache(1024)
def exactly(number: int) -> Range:
    return Range(number, number, (number & -number).bit_length() - 1 if number else 64)


@functools.lru_cache(256)
def _register_range(register: Register, block: limits.Dim3 | None, launch: LaunchLimits) -> Range:
    if register in (LANE, WARP_ID):
        last = (math.prod(block) if block else launch.threads) - 1
        return Range(0, min(last, limits.WARP - 1) if register == LANE else last // limits.WARP)
    if register.kind is RegisterKind.BDIM and block:
        return exactly(block[register.axis])
    extents = launch.grid if register.kind in (RegisterKind.BID, RegisterKind.GDIM) else block or launch.block
    extent = extents[register.axis]
    return Range(1, extent) if register.is_extent else Range(0, extent - 1)


@functools.lru_cache(64)
def range_of_type(dtype: DType) -> Range:
    """The range of the cells that loading an element can give. The upper half of u64 wraps to negative cells."""
    if dtype.is_float or dtype.is_record or dtype in TILES or dtype == U64:
        return ANY
    return Range(-1, 0) if dtype == BOOL else Range(dtype.integers[0], dtype.integers[-1])


def _spanning(corners: Sequence[int], zeros: int) -> Range:
    """The range that holds all the corners. If they overflow a cell, only the alignment is known."""
    low, high, zeros = min(corners), max(corners), min(zeros, 64)
    return Range(low, high, zeros) if low >= CELL_MIN and high <= CELL_MAX else Range(CELL_MIN, CELL_MAX, zeros)


def _add(a: Range, b: Range) -> Range:
    low, high, zeros = a.low + b.low, a.high + b.high, min(a.zeros, b.zeros)
    return Range(low, high, zeros) if low >= CELL_MIN and high <= CELL_MAX else Range(CELL_MIN, CELL_MAX, zeros)


def _multiply(a: Range, b: Range) -> Range:
    return _spanning((a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high), a.zeros + b.zeros)


def _high_product(a: Range, b: Range) -> Range:
    return _spanning([x * y >> 64 for x in (a.low, a.high) for y in (b.low, b.high)], 0)


def _unsigned_high_product(a: Range, b: Range) -> Range:
    largest = math.prod(side.high if side.low >= 0 else 2**64 - 1 for side in (a, b))
    return _spanning([0, largest >> 64], 0)


def _divide(a: Range, b: Range) -> Range:
    return Range(a.low // b.high, a.high // b.low) if a.low >= 0 < b.low else ANY


def _divide_unsigned(a: Range, b: Range) -> Range:
    return _spanning([0, (a.high if a.low >= 0 else 2**64 - 1) // max(b.low, 1)], 0)


def _divide_wide(low: Range, high: Range, b: Range) -> Range:
    return _divide(low, b) if high.within(range(1)) else ANY


def _below(divisor: Range, dividend: Range) -> Range:
    """The range of a remainder that is below its divisor and at most its dividend, all taken as unsigned."""
    return _unsigned_min(dividend, Range(0, divisor.high - 1) if divisor.low > 0 else ANY)._replace(zeros=0)


def _remainder(low: Range, quotient: Range, b: Range) -> Range:
    if b.low <= 0:
        return ANY
    return Range(0 if min(low.low, quotient.low) >= 0 else 1 - b.high, b.high - 1)


def _and(a: Range, b: Range) -> Range:
    highs = [side.high for side in (a, b) if side.low >= 0]
    return _spanning([0, min(highs)] if highs else [CELL_MIN, CELL_MAX], max(a.zeros, b.zeros))


def _merge_bits(a: Range, b: Range) -> Range:
    """The range of an OR or an XOR, whose result has no more bits than the longer operand."""
    bits = max(~a.low, a.high, ~b.low, b.high).bit_length()
    return Range(0 if min(a.low, b.low) >= 0 else -(1 << bits), (1 << bits) - 1, min(a.zeros, b.zeros))


def _shift_left(a: Range, by: Range) -> Range:
    return _multiply(a, Range(1 << by.low, 1 << by.high, by.low)) if by.low >= 0 and by.high < 63 else ANY


def _shift_right(a: Range, by: Range) -> Range:
    if a.low >= 0:
        return Range(0, a.high >> max(by.low, 0))
    return Range(0, (2**64 - 1) >> by.low) if by.low > 0 else ANY


def _shift_right_signed(a: Range, by: Range) -> Range:
    least = min(max(by.low, 0), 63)
    return Range(min(a.low >> least, 0), max(a.high >> least, -1))


def _unsigned_min(a: Range, b: Range) -> Range:
    highs = [side.high for side in (a, b) if side.low >= 0]
    return Range(max(min(a.low, b.low), 0), min(highs), min(a.zeros, b.zeros)) if highs else a.join(b)


RULES: dict[Opcode, Callable[..., Range]] = {
    opcodes.ADD: _add,
    opcodes.SUB: lambda a, b: _spanning([a.low - b.high, a.high - b.low], min(a.zeros, b.zeros)),
    opcodes.MUL: _multiply,
    opcodes.MULHI: _high_product,
    opcodes.UMULHI: _unsigned_high_product,
    opcodes.DIV: _divide,
    opcodes.UDIV: _divide_unsigned,
    opcodes.UREM: lambda a, b: _below(b, a),
    opcodes.WIDE_UDIV: lambda low, high, b: _divide_unsigned(low, b) if high.within(range(1)) else ANY,
    opcodes.WIDE_DIV: _divide_wide,
    opcodes.WIDE_FLOOR_DIV: _divide_wide,
    opcodes.REMAINDER: _remainder,
    opcodes.MODULUS: lambda _low, _quotient, b: _below(b, ANY),
    opcodes.REM: lambda a, b: Range(0, min(a.high, b.high - 1)) if a.low >= 0 < b.low else ANY,
    opcodes.AND: _and,
    opcodes.OR: _merge_bits,
    opcodes.XOR: _merge_bits,
    opcodes.ASHR: _shift_right_signed,
    opcodes.ABS: lambda a: ANY if a.low == CELL_MIN else Range(max(a.low, -a.high, 0), max(-a.low, a.high)),
    opcodes.ROTL32: lambda *_: range_of_type(U32),
    opcodes.ROTR32: lambda *_: range_of_type(U32),
    opcodes.POPCOUNT: lambda _: Range(0, 64),
    opcodes.CLZ: lambda _: Range(0, 64),
    opcodes.DOT4: lambda *_: Range(-(2**16), 2**16),
    opcodes.SHL: _shift_left,
    opcodes.SHR: _shift_right,
    opcodes.MIN: lambda a, b: Range(min(a.low, b.low), min(a.high, b.high), min(a.zeros, b.zeros)),
    opcodes.MAX: lambda a, b: Range(max(a.low, b.low), max(a.high, b.high), min(a.zeros, b.zeros)),
    opcodes.UMIN: _unsigned_min,
    opcodes.UMAX: Range.join,
    opcodes.FLAG: lambda _: Range(-1, 0),
    opcodes.SELECT: lambda _, a, b: a.join(b),
    opcodes.BOUNDED: lambda a, extent: Range(0, max(min(a.high, extent.high - 1), 0), a.zeros),
    opcodes.PACK: lambda *_: range_of_type(I32),
    opcodes.MATCH_ANY: lambda _: Range(0, 2**limits.WARP - 1),
    opcodes.LENGTH: lambda: Range(0, CELL_MAX // 16),
}


class Ranges:
    """The range of every integer in a graph. It ignores conditions, so a range holds wherever the value is used."""

    def __init__(
        self,
        body: Sequence[Node],
        block: limits.Dim3 | None = None,
        launch_limits: LaunchLimits = LARGEST_LAUNCH,
        *,
        trusts_shuffles: bool = False,
    ) -> None:
        """`block` is the block's shape, if that is known. The default `launch_limits` hold for every target.

        With `trusts_shuffles` a shuffle has the range of its operand. One from an absent lane may give anything, so no
        check that keeps memory safe can rely on that.
        """
        self._launch_limits = launch_limits
        self._block = block
        self.trusts_shuffles = trusts_shuffles
        self._known: dict[Value, Range] = {}
        self._counting_up: set[Value] = set()
        self._analyse(body)

    def of(self, value: Value) -> Range:
        if known := self._known.get(value):
            return known
        if isinstance(value, Const):
            return exactly(int(value.value)) if value.type is opcodes.INT else ANY
        if isinstance(value, Op) and value.opcode is opcodes.REGISTER:
            return self.of_register(value.attribute_as(Register))
        return ANY

    def of_operands(self, op: Op) -> Sequence[Range]:
        """The ranges of an operation's operands, where it runs."""
        return list(map(self.of, op.args))

    def tighten(self, found: Mapping[Value, Range]) -> None:
        """Takes in bounds that another analysis has proved."""
        for value, bounds in found.items():
            self._known[value] = clipped(self.of(value), bounds.low, bounds.high)

    def of_register(self, register: Register) -> Range:
        return _register_range(register, self._block, self._launch_limits)

    def counts_up(self, value: Value) -> bool:
        """Whether the value is a loop's index that starts below its limit, and never steps down."""
        return value in self._counting_up

    def _analyse(self, body: Sequence[Node]) -> None:
        for node in walk(body):
            self._visit(node)

    def _forget(self) -> None:
        self._known.clear()
        self._counting_up.clear()

    def _here(self, value: Value) -> Range:
        """The range of a value at the node being visited."""
        return self.of(value)

    def _visit(self, node: Node) -> None:
        if isinstance(node, Op):
            self._known[node] = self.result(node, list(map(self._here, node.args)))
        elif isinstance(node, Loop):
            self._visit_loop(node)
        elif isinstance(node, Branch) and not isinstance(node.target, Loop):
            for result, arg in zip(node.bound, map(self._here, node.args), strict=True):
                self._known[result] = arg.join(self._known.get(result, arg))

    def result(self, op: Op, operands: Sequence[Range]) -> Range:
        """The range of an operation, given those of its operands."""
        if op.opcode in RULES:
            return RULES[op.opcode](*operands)
        if op.opcode is opcodes.REGISTER:
            return self.of_register(op.attribute_as(Register))
        if op.opcode is opcodes.PARAM:
            param = op.attribute_as(Scalar)
            return Range(0, limits.DIMENSION) if param.is_dimension else range_of_type(param.dtype)
        if op.opcode is opcodes.BALLOT:
            return Range(0, 2 ** group_size(op) - 1)
        if op.opcode is opcodes.LOAD or op.opcode in opcodes.MATRIX_LOADS:
            return range_of_type(op.attribute_as(Access).element_type)
        if op.opcode is opcodes.PART or (self.trusts_shuffles and op.opcode in opcodes.SHUFFLES):
            return operands[0]
        return ANY

    def _ahead(self, value: Value, depth: int = _DEEPEST_STEP) -> Range:
        """The range of a value that may not have been visited yet, such as a loop's step."""
        if isinstance(value, Op) and value not in self._known and depth:
            return self.result(value, [self._ahead(arg, depth - 1) for arg in value.args])
        return self._here(value)

    def _visit_loop(self, loop: Loop) -> None:
        counter = counter_of(loop)
        if counter is None:
            return
        start, limit, step = map(self._ahead, (counter.start, counter.limit, counter.step))
        zeros = min(start.zeros, step.zeros)
        if step.low >= 0 and (start.high < limit.low or loop.starts_below_limit):
            self._known[counter.variable] = Range(start.low, max(limit.high - 1, start.low), zeros)
            self._counting_up.add(counter.variable)
        elif step.high <= 0 and start.low >= limit.high:
            self._known[counter.variable] = Range(limit.low, start.high, zeros)
        else:
            self._known[counter.variable] = Range(CELL_MIN, CELL_MAX, zeros)
