"""Finds the values and loops that a barrier cuts through, and how many operations each loop can execute."""

from collections.abc import Collection, Sequence

from warpforth.backends.cpu.analysis.block_tiles.opcodes import hidden_work
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Block, Const, Loop, Node, Op, Value, is_op, operands

# These are read again at each use, and so are never saved across a barrier.
CONSTANT_FOR_A_THREAD = (opcodes.REGISTER, opcodes.PARAM, opcodes.ADDRESS, opcodes.LENGTH)
# A loop that does no more than this is over before anyone would notice that it did not stop.
_LONGEST_UNINTERRUPTED = 100_000
_DEEPEST_LIMIT = 3


def _own_work(body: Sequence[Node]) -> int:
    """The operations of a body, without those of the blocks and the loops in it."""
    return len(body) + sum(hidden_work(node) for node in body if isinstance(node, Op))


def _most_trips(loop: Loop, ranges: Ranges) -> int | None:
    if (counter := counter_of(loop)) is None:
        return None
    step = ranges.of(counter.step).low
    if trips := counter.trips():
        return trips
    if not ranges.counts_up(counter.variable) or step <= 0:
        return None
    return max(-(-_most_beyond(counter.limit, counter.start, ranges) // step), 1)


def _most_beyond(limit: Value, start: Value, ranges: Ranges, depth: int = _DEEPEST_LIMIT) -> int:
    """A bound on `limit - start`, which sees that a limit such as `start 32 + end MIN` is near its start."""
    bounds = [0 if limit is start else ranges.of(limit).high - ranges.of(start).low]
    if isinstance(limit, Op) and depth and limit.opcode is opcodes.MIN:
        bounds += [_most_beyond(arg, start, ranges, depth - 1) for arg in limit.args]
    elif isinstance(limit, Op) and depth and limit.opcode is opcodes.ADD:
        for base, addend in (limit.args, limit.args[::-1]):
            if (added := ranges.of(addend)).low >= 0:  # so if the sum wraps, it is the lower for that
                bounds.append(_most_beyond(base, start, ranges, depth - 1) + added.high)
    return min(bounds)


class Regions:
    """A region is the code from one barrier to the next, which a warp runs without returning.

    `waits` are the other nodes before which it may return. Here each of those counts as a barrier too.
    """

    def __init__(self, body: Sequence[Node], ranges: Ranges, waits: Collection[Node]) -> None:
        self._ranges = ranges
        self._waits = waits
        self.with_barrier: set[Block | Loop] = set()
        # Values that are made before a barrier and used after it.
        self.saved: set[Value] = set()
        # The operations that one thread executes at most, where that is known.
        self.work: dict[Block | Loop, int | None] = {}
        self.has_barrier, self.total_work = self._measure(body)
        self._region = 0
        self._made_in: dict[Value, int] = {}
        if self.has_barrier:
            self._find_saved(body)

    def is_polled(self, loop: Loop) -> bool:
        """Whether a loop may run so long that it must check for being told to stop."""
        work = self.work[loop]
        return work is None or work > _LONGEST_UNINTERRUPTED

    def unpolled_work(self, body: Sequence[Node]) -> int:
        """The operations of one pass through `body`, counting one iteration of each loop that polls for itself."""
        total = _own_work(body)
        for node in body:
            if isinstance(node, Block) or (isinstance(node, Loop) and self.is_polled(node)):
                total += self.unpolled_work(node.body)
            elif isinstance(node, Loop):
                total += self.work[node] or 0
        return total

    def _measure(self, body: Sequence[Node]) -> tuple[bool, int | None]:
        """Returns whether `body` has a barrier, and the most operations that it executes, if that is known."""
        has_barrier = False
        total: int | None = _own_work(body)
        for node in body:
            has_barrier |= node in self._waits
            if not isinstance(node, (Block, Loop)):
                has_barrier |= is_op(node, opcodes.BARRIER)
                continue
            inside, work = self._measure(node.body)
            if inside:
                has_barrier = True
                self.with_barrier.add(node)
            if isinstance(node, Loop) and node.back_edge:
                trips = _most_trips(node, self._ranges)
                work = work * trips if work and trips else None
            self.work[node] = work
            total = None if total is None or work is None else total + work
        return has_barrier, total

    def _find_saved(self, body: Sequence[Node]) -> None:
        for node in body:
            self._region += node in self._waits
            for value in operands(node):
                if not isinstance(value, Const) and self._made_in.get(value, self._region) != self._region:
                    self.saved.add(value)
            if isinstance(node, Op):
                self._region += node.opcode is opcodes.BARRIER
                if node.opcode not in CONSTANT_FOR_A_THREAD:
                    self._made_in[node] = self._region
            elif isinstance(node, Loop):
                self._region += node in self.with_barrier  # every iteration but the first follows one
                self._made_in.update(dict.fromkeys(node.params, self._region))
                self._find_saved(node.body)
            elif isinstance(node, Block):
                self._find_saved(node.body)
                self._made_in.update(dict.fromkeys(node.results, self._region))
