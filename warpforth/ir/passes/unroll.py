"""Unrolls the loops that ask for it with `UNROLL`: fully where the trip count is constant, and otherwise by four.

LLVM has a hint for this, but writes to standard error when it cannot follow it.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import TooLargeError, optimising_cost
from warpforth.ir.analysis.loops import Counter, closing_test, counter_of
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Op, Value, integer_of, loops_in, walk
from warpforth.ir.passes.rewrite import Rewriter

_PARTIAL_COPIES = 4


class Choice(Enum):
    """What is done with one loop."""

    ROLLED = auto()
    PARTLY = auto()
    FULLY = auto()


class Unrolled(NamedTuple):
    body: list[Node]
    choices: Sequence[Choice] = ()  # for each loop that was copied, in order. With none, the body is unchanged.


def unroll(body: list[Node], max_nodes: int, max_cost: int, unasked: Collection[Loop] = ()) -> list[Node]:
    """The body that `choose_and_unroll` gives."""
    return choose_and_unroll(body, max_nodes, max_cost, unasked).body


def unroll_as_chosen(body: list[Node], choices: Sequence[Choice]) -> list[Node]:
    """Repeats the choices that were made for a body with the same loops."""
    return _Repeater(choices).rewrite(body) if choices else body


def choose_and_unroll(body: list[Node], max_nodes: int, max_cost: int, unasked: Collection[Loop] = ()) -> Unrolled:
    """Unrolls each loop that asks for it, unless that loop and those inside it could grow past `max_nodes`.

    It also unrolls those in `unasked`, which must be innermost and sure to start below their limits.

    If the kernel's `optimising_cost` would then exceed `max_cost`, the pass tries again with a smaller budget.
    """
    asks = any(loop.unrolls for loop in loops_in(body))
    # A loop may cost less unrolled than as LLVM would copy it, since its tests fold and its invariants are shared.
    if not (asks or unasked) or optimising_cost(body, with_copies=False) > max_cost:
        return Unrolled(body)
    added = limits.UNROLLING
    while added:
        unroller = _Unroller(unasked, max_nodes, added)
        with suppress(TooLargeError):
            if optimising_cost(unrolled := unroller.rewrite(body)) <= max_cost:
                return Unrolled(unrolled, unroller.choices)
        added = min(added, unroller.size) // 3
    return Unrolled(body)


def _size(body: list[Node], outer_trips: int) -> int:
    """The nodes in a body once its inner loops are unrolled. One with unknown bounds is taken to make `outer_trips`."""
    size = len(body)
    for node in body:
        if isinstance(node, Loop) and node.unrolls and (counter := counter_of(node)):
            size += _size(node.body, outer_trips) * (counter.trips() or max(outer_trips, _PARTIAL_COPIES + 1))
        elif isinstance(node, (Block, Loop)):
            size += _size(node.body, outer_trips)
    return size


def _without_invariants(loop: Loop, body: list[Node]) -> list[Node]:
    """The nodes that each copy of a loop's body must repeat. The first copy computes the invariant ones."""
    changing: set[Value] = set(loop.params)
    kept = []
    for node in body:
        if isinstance(node, Op):
            if (node.opcode.pure or node.opcode is opcodes.BOUNDED) and changing.isdisjoint(node.args):
                continue
            changing.add(node)
        elif isinstance(node, Block):
            changing.update(node.results)
        kept.append(node)
    return kept


class _Unroller(Rewriter):
    def __init__(self, unasked: Collection[Loop], max_nodes: int, max_added: int) -> None:
        super().__init__()
        self.choices: list[Choice] = []
        self._unasked = unasked
        self._nodes_for_body = max_nodes  # the budget of the body that is being copied
        self._nodes_for_kernel = max_added  # what is left of the whole kernel's budget

    def copy_loop(self, old: Loop) -> None:
        counter, budget = self._counter(old), self._nodes_for_body
        self.choices.append(choice := self._choose(old, counter))
        if counter and choice is Choice.FULLY and (trips := counter.trips()):
            self._nodes_for_body //= trips
            self._unroll_fully(old, trips)
        elif counter and choice is Choice.PARTLY and (step := integer_of(counter.step)):
            self._nodes_for_body //= _PARTIAL_COPIES + 1
            self._unroll_partly(old, counter, step * _PARTIAL_COPIES)
        else:
            super().copy_loop(old)
        self._nodes_for_body = budget

    def _choose(self, old: Loop, counter: Counter | None) -> Choice:
        if counter is None:
            return Choice.ROLLED
        repeated = _size(_without_invariants(old, old.body), counter.trips() or 1)
        max_copies = min(self._nodes_for_body, self._nodes_for_kernel) // repeated
        if (trips := counter.trips()) and trips <= max(max_copies, 1):
            return Choice.FULLY
        counts_up = 0 < (integer_of(counter.step) or 0) <= limits.DIMENSION
        return Choice.PARTLY if counts_up and max_copies > _PARTIAL_COPIES else Choice.ROLLED

    def _counter(self, loop: Loop) -> Counter | None:
        """The counter of a loop to unroll. Its bounds and step are in the new graph, if made outside the loop."""
        if not (loop.unrolls or loop in self._unasked) or (counter := counter_of(loop)) is None:
            return None
        inside = {*loop.params, *walk(loop.body)}
        inside.update(result for node in walk(loop.body) if isinstance(node, Block) for result in node.results)
        if counter.limit in inside:  # as when it is an address or a float, which the test reinterprets
            return None
        step = counter.step if isinstance(counter.step, Const) or counter.step in inside else self.value(counter.step)
        return counter._replace(start=self.value(counter.start), limit=self.value(counter.limit), step=step)

    def _iterate(self, old: Loop, body: list[Node], args: list[Value], times: int) -> list[Value] | None:
        """Appends copies of a loop's body, and returns the params of the next iteration if control can reach it."""
        assert old.back_edge
        varying = _without_invariants(old, body)
        self._nodes_for_kernel -= (times - 1) * sum(1 for _ in walk(varying))
        for copy in range(times):
            self.values.update(zip(old.params, args, strict=True))
            if not self.copy(varying if copy else body):
                return None
            args = [self.value(arg) for arg in old.back_edge.args]
        return args

    def _unroll_fully(self, old: Loop, trips: int) -> None:
        """Appends every iteration. The closing test folds away in each but the last, where it leaves the loop."""
        self._iterate(old, old.body[:-1], [self.value(init) for init in old.inits], trips)

    def _unroll_partly(self, old: Loop, counter: Counter, stride: int) -> None:
        """Appends a loop that takes four iterations at a time, and then the old loop for the last one or more."""
        site, test, inits = self.site, closing_test(old), [self.value(init) for init in old.inits]
        is_long = self.op(opcodes.ULT, stride, self.op(opcodes.SUB, counter.limit, counter.start))
        is_short = self.op(
            opcodes.NOT, self.op(opcodes.BOOL_AND, self.op(opcodes.LT, counter.start, counter.limit), is_long)
        )
        limit = self.op(opcodes.SUB, counter.limit, stride)
        block = Block([Value(param.type) for param in old.params])
        loop = Loop([Value(param.type) for param in old.params], inits, site, starts_below_limit=True)
        block.body = [Branch(block, inits, is_short, site), loop]
        outer, self.body = self.body, loop.body
        args = self._iterate(old, [node for node in old.body[:-1] if node is not test], loop.params, _PARTIAL_COPIES)
        self.site = site
        if args is not None:
            is_last = self.op(opcodes.CROSSES_LIMIT, loop.params[old.params.index(counter.variable)], limit, stride)
            self.body += [Branch(block, args, is_last, site), Branch(loop, args, None, site)]
        self.body = outer
        self.body.append(block)
        self.copy_loop_from(old, [[result] for result in block.results])
        if old in self._unasked and isinstance(remainder := self.body[-1], Loop):
            remainder.starts_below_limit = True


class _Repeater(_Unroller):
    def __init__(self, choices: Sequence[Choice]) -> None:
        super().__init__((), 0, 0)
        self._given = iter(choices)

    def _choose(self, old: Loop, counter: Counter | None) -> Choice:
        return next(self._given, Choice.ROLLED)
