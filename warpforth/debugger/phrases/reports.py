"""Turns a phrase's inputs into loads, and what it prints and leaves into stores, and reads those back.

Each lane has a row of cells, with its inputs and results, and a log of what it has printed. A value that is known when
compiling takes no room in either, so a phrase that folds to constants needs no code.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth import dtypes
from warpforth.debugger.phrases.cells import Address, Cell, Input
from warpforth.dtypes import Tile, to_f32
from warpforth.frontend.kinds import arrays_of, is_float
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Printout, Register, RegisterKind
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Node, Op, Value, integer_of, is_op, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Precision, Space
from warpforth.lowering.kinds import KernelKinds
from warpforth.lowering.typer import UntypableError

LOGGED_CELLS = 1 << 18  # for all the lanes. What is printed after that is dropped.
_CELL = Access(dtypes.I64)


class Result(Printout):
    """Marks a `PRINT`, at the end of a phrase, whose one operand goes back to the caller."""

    __slots__ = ()


class Encoding(NamedTuple):
    """How one value is reported."""

    constant: Cell | None = None
    is_float: bool = False
    is_flag: bool = False
    arrays: tuple[Array, ...] = ()  # for an address, those that it may be in. It takes its offset from each.

    @property
    def width(self) -> int:
        return 0 if self.constant is not None else len(self.arrays) or 1

    def decode(self, cells: Iterator[int]) -> Cell:
        if self.constant is not None:
            return self.constant
        if self.arrays:
            return min((Address(array, next(cells)) for array in self.arrays), key=_distance)
        return opcodes.bits_float(next(cells)) if self.is_float else next(cells)


def _distance(address: Address) -> int:
    """How far outside its array an address is."""
    return max(-address.offset, address.offset - address.array.whole.size + 1, 0)


class Print(NamedTuple):
    """One place that prints."""

    printout: Printout
    operands: list[Encoding]


class Reporter(Rewriter):
    """Rewrites an inlined body so that it has no `Input` and no `PRINT`."""

    stage = Stage.INLINED

    def __init__(self, body: Sequence[Node], precision: Precision, lanes: int, blocks: int = 1) -> None:
        super().__init__(precision)
        self._kinds, self._lanes, self._is_single = KernelKinds(body), lanes, precision.is_single
        self._blocks = blocks
        ops = [node for node in walk(body) if isinstance(node, Op)]
        self.inputs = list(dict.fromkeys(op.attribute for op in ops if isinstance(op.attribute, Input)))
        self._encodings = {op: [self._encoding(op, arg) for arg in op.args] for op in ops if is_op(op, opcodes.PRINT)}
        self.results = [each[0] for op, each in self._encodings.items() if isinstance(op.attribute, Result)]
        printing = [op for op in self._encodings if not isinstance(op.attribute, Result)]
        self.prints = [Print(op.attribute_as(Printout), self._encodings[op]) for op in printing]
        self._print_numbers = {op: number for number, op in enumerate(printing)}
        self.needs_code = not all(map(self._is_settled, body))
        self._slots = {each: slot for slot, each in enumerate(self.inputs)}
        self._next_slot = len(self.inputs)
        self.row_length = len(self.inputs) + sum(each.width for each in self.results) or 1
        self.rows = Array("the stack", dtypes.I64, (blocks * lanes, self.row_length), Space.GLOBAL)
        # A lane's log starts with its length. Entries past the limit all go to one place, after it.
        self.log_limit = LOGGED_CELLS // (blocks * lanes) if printing else 0
        longest = max((sum(operand.width for operand in each.operands) for each in self.prints), default=0)
        self.log_length = self.log_limit + longest + 2
        self.logs = Array("the output", dtypes.I64, (blocks * lanes, self.log_length), Space.GLOBAL)

    def _is_settled(self, node: Node) -> bool:
        if isinstance(node, Op) and node in self._encodings:
            return not any(each.width for each in self._encodings[node])
        return isinstance(node, Op) and node.opcode.pure

    def _encoding(self, op: Op, value: Value) -> Encoding:
        if isinstance(value, Const):
            is_rounded = self._is_single and isinstance(value.value, float)
            return Encoding(to_f32(value.value) if is_rounded else value.value)
        if address := _constant_address(value):
            return Encoding(address)
        kind = self._kinds.of(value)
        if any(isinstance(each, Tile) for each in kind):
            raise UntypableError("tile-mismatch", op.site, "leaves or prints a tile", "store it, and load its elements")
        arrays = tuple(sorted(arrays_of(kind), key=str))
        return Encoding(is_float=is_float(kind), is_flag=is_op(value, opcodes.FLAG), arrays=arrays)

    def rewrite_op(self, old: Op) -> Value:
        if isinstance(old.attribute, Input):
            return self.op(opcodes.LOAD, self._cell(self.rows, self._slots[old.attribute]), attribute=_access(old))
        if old.opcode is not opcodes.PRINT:
            return super().rewrite_op(old)
        cells = [
            cell for arg, each in zip(old.args, self._encodings[old], strict=True) for cell in self._encode(arg, each)
        ]
        if isinstance(old.attribute, Result):
            self._store(cells, self.rows, Const(self._next_slot))
            self._next_slot += len(cells)
        else:
            self._log([(Const(self._print_numbers[old]), _CELL), *cells])
        return Const(0)  # which nothing uses

    def _encode(self, old: Value, encoding: Encoding) -> list[tuple[Value, Access]]:
        if not encoding.width:
            return []
        starts = [self.op(opcodes.ADDRESS, attribute=array.whole) for array in encoding.arrays]
        offsets = [(self.op(opcodes.SUB, self.value(old), start), _CELL) for start in starts]
        return offsets or [(self.value(old), Access(dtypes.F64) if encoding.is_float else _CELL)]

    def _log(self, cells: Sequence[tuple[Value, Access]]) -> None:
        length = self.op(opcodes.LOAD, self._cell(self.logs, 0), attribute=_CELL)
        self._store(cells, self.logs, self.op(opcodes.ADD, self.op(opcodes.UMIN, length, self.log_limit), 1))
        self._store([(self.op(opcodes.ADD, length, len(cells)), _CELL)], self.logs, Const(0))

    def _store(self, cells: Sequence[tuple[Value, Access]], array: Array, first: Value) -> None:
        for number, (value, access) in enumerate(cells):
            self.op(opcodes.STORE, value, self._cell(array, self.op(opcodes.ADD, first, number)), attribute=access)

    def _cell(self, array: Array, column: Value | int) -> Value:
        row = own_lane(self, self._lanes)
        if self._blocks > 1:
            block = self.op(opcodes.REGISTER, attribute=Register(RegisterKind.BID))
            row = self.op(opcodes.ADD, self.op(opcodes.MUL, block, self._lanes), row)
        return self.op(opcodes.INDEX, row, column, attribute=array)


def own_lane(build: Builder, lanes: int) -> Value:
    return build.op(opcodes.REGISTER, attribute=Register(RegisterKind.TID)) if lanes > 1 else Const(0)


def _access(param: Op) -> Access:
    return Access(param.attribute_as(Input).dtype)


def _constant_address(value: Value) -> Address | None:
    offset = 0
    while isinstance(value, Op) and value.opcode is opcodes.ADD and (step := integer_of(value.args[1])) is not None:
        value, offset = value.args[0], dtypes.wrap(offset + step)
    return (
        Address(value.attribute_as(Array), offset) if isinstance(value, Op) and is_op(value, opcodes.ADDRESS) else None
    )
