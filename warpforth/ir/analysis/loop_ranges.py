"""Tightens the ranges of the integers that loops carry, and of all that is computed from them.

`Ranges` visits a loop once, and so knows little of its params but the index. Two arguments bound the others. A value
that each iteration changes by a bounded amount, as a count or a score, is bounded by the number of iterations. And a
range that holds on entry and that no iteration leaves, as that of a masked hash, holds by induction.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpforth.dtypes import CELL_MAX, CELL_MIN, I32
from warpforth.ir import opcodes
from warpforth.ir.analysis.dataflow import settle
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import Range, Ranges, clipped
from warpforth.ir.nodes import Branch, Loop, Node, Op, Value, loops_in, walk

# A range that keeps growing is widened to the next of these.
_LOWS = (0, -(2**16), -(2**30), -(2**31), CELL_MIN)
_HIGHS = (2**16, 2**30, 2**31 - 1, 2**32 - 1, CELL_MAX)
_CHANGES_BEFORE_WIDENING = 2
_MOST_ROUNDS = 4
_VISITS_FOR_A_NODE = 24  # on average, after which the induction gives up
MOST_PARAMS_FOR_GROWTH = 128
_CHOOSING = {opcodes.MIN: 0, opcodes.MAX: 0, opcodes.SELECT: 1}  # each gives one of its operands, from this one on
_EXTREMES, _ORDERINGS = {opcodes.MIN, opcodes.MAX}, {opcodes.LT, opcodes.LE, opcodes.GT, opcodes.GE}
_NO_CHANGE = Range(0, 0)


def tighten_loops(body: Sequence[Node], ranges: Ranges) -> None:
    """Tightens `ranges`, which are those of the typed graph `body`."""
    every_loop = loops_in(body)
    loops = {loop: carried for loop in every_loop if (carried := carried_integers(loop))}
    if not loops:
        return
    indices = {counter.variable for loop in every_loop if (counter := counter_of(loop))}
    visits = _VISITS_FOR_A_NODE * len(list(walk(body)))
    carried_by_any = {param for carried in loops.values() for param in carried}
    # A loop may start from what an earlier one leaves, which a round of induction must first bring to it.
    for done in range(min(len(loops), _MOST_ROUNDS)):
        if not _bound_growth(loops, ranges) and done:
            return
        induction = _Induction(ranges, carried_by_any, indices, visits)
        try:
            settle(body, induction.visit, induction.join, induction.found.get)
        except _TooManyVisitsError:
            return
        ranges.tighten(induction.found)


def _bound_growth(loops: Mapping[Loop, Sequence[Value]], ranges: Ranges) -> bool:
    """Bounds the params by their loops' lengths, and returns whether that made any fit in 32 bits."""
    gains = False
    for loop, carried in loops.items():
        wide = [param for param in carried if not ranges.of(param).within(I32.integers)]
        if wide and len(carried) <= MOST_PARAMS_FOR_GROWTH and (trips := _most_trips(loop, ranges)):
            ranges.tighten(Growth(loop, carried, ranges).after(trips))
            gains |= any(ranges.of(param).within(I32.integers) for param in wide)
    return gains


def carried_integers(loop: Loop) -> list[Value]:
    """A loop's integer params, other than its index."""
    index = (counter := counter_of(loop)) and counter.variable
    return [param for param in loop.params if param.type is opcodes.INT and param is not index]


def _most_trips(loop: Loop, ranges: Ranges) -> int | None:
    if (counter := counter_of(loop)) is None:
        return None
    indices, steps = ranges.of(counter.variable), ranges.of(counter.step)
    if ranges.counts_up(counter.variable) and steps.low > 0:
        return (indices.high - indices.low) // steps.low + 1
    return counter.trips()


class _Derived(NamedTuple):
    """A value that is one of `params` or a number in `fixed`, plus a number in `change`."""

    params: frozenset[Value]
    fixed: Range | None
    change: Range

    def join(self, other: "_Derived") -> "_Derived":
        fixed = self.fixed.join(other.fixed) if self.fixed and other.fixed else self.fixed or other.fixed
        return _Derived(self.params | other.params, fixed, self.change.join(other.change))

    def plus(self, low: int, high: int) -> "_Derived":
        return _Derived(self.params, self.fixed, Range(self.change.low + low, self.change.high + high))


class Growth:
    """Finds how far one iteration can move each of a loop's params from the values that the params had."""

    def __init__(self, loop: Loop, carried: Sequence[Value], ranges: Ranges) -> None:
        self.addends: list[Value] = []  # what the loop adds to values that come from its params
        self.compares_sums = False  # whether it chooses between such sums
        self._ranges = ranges
        self._derived = {param: _Derived(frozenset({param}), None, _NO_CHANGE) for param in carried}
        self._following: dict[Value, _Derived] = {}  # each param's value in the next iteration, or in the first
        arriving: dict[Value, _Derived] = {}
        for node in walk(loop.body):
            if isinstance(node, Op) and not self._derived.keys().isdisjoint(node.args):
                sources = [self._derived[arg] for arg in node.args if arg in self._derived]
                if node.opcode in _EXTREMES or (node.opcode in _ORDERINGS and len(sources) == 2):
                    self.compares_sums |= any(each.change != _NO_CHANGE for each in sources)
                if derived := self._through(node):
                    self._derived[node] = derived
            elif isinstance(node, Branch) and not isinstance(node.target, Loop):
                for result, arg in zip(node.bound, map(self._of, node.args), strict=True):
                    arriving[result] = joined = arg.join(arriving.get(result, arg))
                    if joined.params:
                        self._derived[result] = joined
        repeated = loop.back_edge.args if loop.back_edge else loop.params
        for param, init, last in zip(loop.params, loop.inits, repeated, strict=True):
            if param in carried:
                self._following[param] = self._of(last).join(_Derived(frozenset(), ranges.of(init), _NO_CHANGE))

    def after(self, trips: int) -> dict[Value, Range]:
        """The ranges of the params, after at most `trips` iterations. Those that could wrap are left out."""
        found = {}
        for param, whole in self._following.items():
            seen = {param}
            while unseen := whole.params - seen:
                seen |= unseen
                for other in unseen:
                    whole = whole.join(self._following[other])
            assert whole.fixed
            low, high = whole.fixed.low + trips * whole.change.low, whole.fixed.high + trips * whole.change.high
            if low > CELL_MIN // 2 and high < CELL_MAX // 2:
                found[param] = Range(low, high)
        return found

    def _of(self, value: Value) -> _Derived:
        return self._derived.get(value) or _Derived(frozenset(), self._ranges.of(value), _NO_CHANGE)

    def _through(self, op: Op) -> _Derived | None:
        opcode, first = op.opcode, self._of(op.args[0])
        if opcode in _CHOOSING:
            return self._of(op.args[_CHOOSING[opcode]]).join(self._of(op.args[-1]))
        if opcode in opcodes.SHUFFLES and self._ranges.trusts_shuffles:
            return first if first.params else None
        if opcode is not opcodes.ADD and opcode is not opcodes.SUB:
            return None
        left, right = self._ranges.of_operands(op)
        if op.args[1] not in self._derived:
            self.addends.append(op.args[1])
            return first.plus(right.low, right.high) if opcode is opcodes.ADD else first.plus(-right.high, -right.low)
        if opcode is opcodes.ADD and not first.params:
            self.addends.append(op.args[0])
            return self._of(op.args[1]).plus(left.low, left.high)
        return None


class _TooManyVisitsError(Exception):
    pass


class _Induction:
    """Starts each carried integer at the range that it has on entry, and widens that until no iteration leaves it.

    Every range is kept within what `ranges` says already.
    """

    def __init__(self, ranges: Ranges, carried: set[Value], indices: set[Value], visits: int) -> None:
        self.found: dict[Value, Range] = {}
        self._ranges = ranges
        self._carried = carried
        self._indices = indices  # which keep their ranges
        self._changes: defaultdict[Value, int] = defaultdict(int)
        self._visits_left = visits

    def visit(self, node: Node) -> None:
        if isinstance(node, Op) and node.type is opcodes.INT and not self.found.keys().isdisjoint(node.args):
            self._visits_left -= 1
            if self._visits_left < 0:
                raise _TooManyVisitsError
            operands = list(map(self._within, self._ranges.of_operands(node), node.args))
            self._include(node, self._ranges.result(node, operands))

    def join(self, bound: Sequence[Value], args: Sequence[Value]) -> bool:
        changed = False
        for value, arg in zip(bound, args, strict=True):
            if value.type is opcodes.INT and value not in self._indices:
                changed |= self._include(value, self._within(self._ranges.of(arg), arg))
        return changed

    def _within(self, bounds: Range, value: Value) -> Range:
        found = self.found.get(value)
        return clipped(bounds, found.low, found.high) if found else bounds

    def _include(self, value: Value, bounds: Range) -> bool:
        """Makes a value's range cover `bounds`, and returns whether that changed it."""
        known, before = self._ranges.of(value), self.found.get(value)
        low, high, _ = bounds = clipped(known, bounds.low, bounds.high)
        if before:
            if before.low <= low and high <= before.high:
                return False
            self._changes[value] += 1
            if value in self._carried and self._changes[value] > _CHANGES_BEFORE_WIDENING:
                low = low if low >= before.low else next(each for each in _LOWS if each <= low)
                high = high if high <= before.high else next(each for each in _HIGHS if each >= high)
            bounds = clipped(known, min(low, before.low), max(high, before.high))
        self.found[value] = bounds
        return True
