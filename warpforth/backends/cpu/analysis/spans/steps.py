"""Finds the values that go up by a fixed step from each thread to the next along x, for as long as a span lasts.

A *span* is a run of threads along x, through any number of blocks, that take the same branches, and whose addresses
are evenly spaced. A value is *regular* if its first thread's value gives all the others'. So a comparison of regular
values is regular, with a step of 0, and ends the span where its result changes. A clamp, a remainder or a select has
the step that it has away from the edges, and a thread at an edge is a span by itself. All other values are *data*.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.analysis.shapes import is_dense
from warpforth.backends.cpu.analysis.spans.simplify import simplify
from warpforth.backends.llvm.arithmetic import INTEGER_TESTS
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, Register, RegisterKind
from warpforth.ir.nodes import Block, Branch, Const, Exit, Loop, Node, Op, Value, integer_of, is_op, passed_along, walk
from warpforth.ir.types import Space
from warpforth.limits import WARP, Dim3

_MOST_NODES = 600  # which bounds the time that spans add to compiling
_FEWEST_ELEMENTS = 2048  # of an array that is worth that time
# With more operations on vectors, a warp's own cost is small beside them, and its many lanes hide their latency.
_MOST_WORK, _MOST_WORK_FOR_AN_ACCESS, _WORK_OF_MATHS = 48, 8, 20
_LARGEST_STEP = 2**20
_SHORTEST_PERIOD = 32  # of a remainder or a quotient. A shorter one is cheaper as data.

FAULTS = frozenset({opcodes.FAULT_IF, *opcodes.ASSERTIONS})
EXTREMES = frozenset({opcodes.MIN, opcodes.MAX, opcodes.UMIN, opcodes.UMAX})
QUOTIENTS, REMAINDERS = frozenset({opcodes.DIV, opcodes.UDIV}), frozenset({opcodes.REM, opcodes.UREM})
RIGHT_SHIFTS = frozenset({opcodes.SHR, opcodes.ASHR})
_WITH_EFFECTS = {opcodes.LOAD, opcodes.STORE, opcodes.BOUNDED, *opcodes.DIVISIONS, *FAULTS}
_ROW_INDICES = (Register(RegisterKind.TID, 1), Register(RegisterKind.TID, 2))
_NEVER_REGULAR = {*opcodes.MATHS, opcodes.PART, opcodes.PACK}


class _IrregularError(Exception):
    """A branch, a check or an address depends on data, or spans would be too short to pay."""


class _Slope(NamedTuple):
    """How a value changes with `TID-X`, and with `BID-X`."""

    per_thread: int
    per_block: int


_FLAT = _Slope(0, 0)


def find_spans(body: Sequence[Node], block: Dim3) -> "Steps | None":
    """Analyses a flat graph, or returns None if its threads cannot run in spans or would not gain."""
    nodes = list(walk(body))
    if len(nodes) > _MOST_NODES or not all(map(_is_independent, nodes)) or not any(map(_may_store_much, nodes)):
        return None
    try:
        steps = Steps(simplify(body, block), block)
    except _IrregularError:
        return None
    data = (node for node in walk(steps.body) if isinstance(node, Op) and not steps.is_uniform(node))
    work = sum(_WORK_OF_MATHS if op.opcode in opcodes.MATHS else 1 for op in data if not steps.is_regular(op))
    is_light = work <= _MOST_WORK + _MOST_WORK_FOR_AN_ACCESS * len(steps.accesses)
    return steps if is_light and any(is_op(access, opcodes.STORE) for access in steps.accesses) else None


def _may_store_much(node: Node) -> bool:
    if not (isinstance(node, Op) and node.opcode is opcodes.STORE):
        return False
    size = integer_of(node.args[-2])
    return size is None or size >= _FEWEST_ELEMENTS * node.attribute_as(ArrayAccess).width


def _is_independent(node: Node) -> bool:
    """Whether a node runs at most once in a thread, and needs nothing of its warp or its block."""
    if not isinstance(node, Op):
        return not isinstance(node, Loop)
    if isinstance(access := node.attribute, ArrayAccess) and (access.space is not Space.GLOBAL or access.is_staged):
        return False
    if isinstance(node.attribute, Register):
        return node.attribute not in (LANE, WARP_ID)
    return node.opcode.pure or node.opcode in _WITH_EFFECTS


def linear_factors(op: Op) -> list[int]:
    """What an operation multiplies each of its two operands by before it adds them, or none if it is not linear."""
    match op.opcode, list(map(integer_of, op.args)):
        case opcodes.ADD, _:
            return [1, 1]
        case opcodes.SUB, _:
            return [1, -1]
        case opcodes.MUL, [_, int(number)]:
            return [number, 0]
        case opcodes.MUL, [int(number), _]:
            return [0, number]
        case opcodes.SHL, [_, int(number)] if 0 <= number < 64:
            return [1 << number, 0]
    return []


def _decided_branches(body: Sequence[Node]) -> dict[Node, bool]:
    """Whether each guard round all the stores is taken, by a thread that stores."""
    positions = {node: position for position, node in enumerate(walk(body))}
    stores = [position for node, position in positions.items() if is_op(node, opcodes.STORE)] or [0]
    decided: dict[Node, bool] = {}
    for node, position in positions.items():
        if isinstance(node, Branch) and node.condition and position < stores[0]:
            end = positions[node.target] + len(list(walk(node.target.body)))
            if stores[-1] <= end:
                decided[node] = False
            elif node is node.target.body[0] and isinstance(node.target.body[1], Exit):
                decided[node] = True
    return decided


class Steps:
    """The step of each regular value in `body`, and which data are the same all along a span."""

    def __init__(self, body: list[Node], block: Dim3) -> None:
        self.body = body
        self.block = block
        self.accesses: list[Op] = []  # those that move data. A regular load is made as the span is planned.
        self.linear: set[Op] = set()  # sums and multiples, which never end a span
        self._slopes: dict[Value, _Slope] = {}
        self._varying_data: set[Value] = set()
        self._passed: dict[Value, list[Value]] = defaultdict(list)
        self._has_stored = False
        self._visit(body)
        self.decided = _decided_branches(body)

    def is_regular(self, value: Value) -> bool:
        return isinstance(value, Const) or value in self._slopes

    def step(self, value: Value) -> int:
        """The step of a regular value."""
        return self._slope(value).per_thread

    def jumps_between_blocks(self, value: Value) -> bool:
        """Whether a value keeps its step only as far as the end of a block, as `TID-X` does."""
        slope = self._slopes.get(value, _FLAT)
        return slope.per_block != slope.per_thread * self.block[0]

    def is_uniform(self, value: Value) -> bool:
        return not self.step(value) if self.is_regular(value) else value not in self._varying_data

    def guards_of_columns(self) -> set[Node]:
        """The branches that every thread which stores must pass, and that go the same way in each row of a block."""
        of_columns: set[Value] = set()
        guards: set[Node] = set()
        for node in walk(self.body):
            if isinstance(node, Op) and node.attribute not in _ROW_INDICES and node.opcode is not opcodes.LOAD:
                of_columns.update([node] if all(isinstance(a, Const) or a in of_columns for a in node.args) else [])
            elif isinstance(node, Branch) and self.decided.get(node) is False and node in node.target.body:
                guards.update([node] if node.condition in of_columns else [])
        return guards

    def _slope(self, value: Value) -> _Slope:
        return _FLAT if isinstance(value, Const) else self._slopes[value]

    def _visit(self, body: Sequence[Node]) -> None:
        for node in body:
            if isinstance(node, Op):
                self._visit_op(node)
            elif isinstance(node, Block):
                self._visit(node.body)
                for result in node.results:
                    args = self._passed[result]
                    self._define(result, args, self._usual_step(args) if all(map(self.is_regular, args)) else None)
            elif isinstance(node, Branch):
                if node.condition:
                    self._require_regular([node.condition])
                for result, arg in passed_along(node):
                    self._passed[result].append(arg)

    def _visit_op(self, op: Op) -> None:
        is_regular = all(map(self.is_regular, op.args)) and op.opcode not in _NEVER_REGULAR
        if op.opcode is opcodes.LOAD or op.opcode is opcodes.STORE:
            self._visit_access(op)
        elif op.opcode in FAULTS:
            self._require_regular(op.args[:1])
        elif op.opcode is opcodes.BOUNDED:
            self._require_regular(op.args)
            self._require(self.is_uniform(op.args[1]))
            self._define(op, op.args, self.step(op.args[0]))
        elif is_regular and (slope := self._linear_slope(op)) and abs(slope.per_thread) <= _LARGEST_STEP:
            self._slopes[op] = slope
            self.linear.add(op)
        else:
            self._define(op, op.args, self._step_of(op) if is_regular else None)

    def _visit_access(self, op: Op) -> None:
        access, (base, size, offset) = op.attribute_as(ArrayAccess), op.args[-3:]
        self._require_regular(op.args[-3:])
        self._require(self.is_uniform(base) and self.is_uniform(size))
        is_one_load = op.opcode is opcodes.LOAD and not self.step(offset)
        self._require(is_one_load or is_dense(access, self.step(offset)))
        self._has_stored |= op.opcode is opcodes.STORE
        # After a store, the thread may be reading back what it has stored.
        is_regular = is_one_load and access.elements == 1 and not self._has_stored
        self._define(op, op.args, 0 if is_regular else None)
        if not is_regular:
            self.accesses.append(op)

    def _define(self, value: Value, sources: Sequence[Value], step: int | None) -> None:
        self._require_long_spans(sources)
        if step is not None:
            self._slopes[value] = _Slope(step, step * self.block[0])
        elif not all(map(self.is_uniform, sources)):
            self._varying_data.add(value)

    def _require(self, condition: bool) -> None:
        if not condition:
            raise _IrregularError

    def _require_regular(self, values: Sequence[Value]) -> None:
        self._require(all(map(self.is_regular, values)))
        self._require_long_spans(values)

    def _require_long_spans(self, values: Sequence[Value]) -> None:
        self._require(self.block[0] >= WARP or not any(map(self.jumps_between_blocks, values)))

    def _linear_slope(self, op: Op) -> _Slope | None:
        if op.attribute == Register(RegisterKind.TID):
            return _Slope(1, 0)
        if op.attribute == Register(RegisterKind.BID):
            return _Slope(int(self.block[0] == 1), 1)
        if not (factors := linear_factors(op)):
            return None
        left_slope, right_slope = map(self._slope, op.args)
        return _Slope(*(factors[0] * a + factors[1] * b for a, b in zip(left_slope, right_slope, strict=True)))

    def _usual_step(self, choices: Sequence[Value]) -> int:
        return next(filter(None, map(self.step, choices)), 0)

    def _step_of(self, op: Op) -> int | None:
        """The step of an operation on regular values that is not linear, or None if its result is data."""
        opcode, steps = op.opcode, list(map(self.step, op.args))
        if not any(steps) or opcode in INTEGER_TESTS:
            return 0
        if opcode in EXTREMES or opcode is opcodes.SELECT or opcode is opcodes.ABS:
            return self._usual_step(op.args)
        if opcode is opcodes.REMAINDER or opcode is opcodes.MODULUS:
            return None if any(steps[1:]) else steps[0]
        if len(steps) != 2 or steps[0] < 0 or steps[1]:
            return None
        number = integer_of(op.args[1])
        if opcode in QUOTIENTS or opcode in REMAINDERS:
            period = number
        elif opcode in RIGHT_SHIFTS:
            period = None if number is None else 1 << number % 64
        elif opcode is opcodes.AND:
            period = None if number is None else (number + 1) & ~number
        else:
            return None
        if period is not None and period < _SHORTEST_PERIOD * steps[0]:
            return None
        return steps[0] if opcode in REMAINDERS or opcode is opcodes.AND else 0
