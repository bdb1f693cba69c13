"""Works out a role's traffic: the order in which it uses the pipes, and how often, as polynomials.

A polynomial's variables are terms: the trips of a loop, or a condition as 1 or 0. Every loop is taken to run at least
once, so each variable counts code that runs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpforth.frontend.checks.protocol.expansion import Expansion, skips_a_loop
from warpforth.frontend.checks.protocol.terms import Terms
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import Counter as LoopCounter
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.block_tiles import PipeEnd
from warpforth.ir.nodes import Block, Branch, Call, Exit, Loop, Node, Op, integer_of, walk
from warpforth.meter import ExhaustedError

Polynomial = dict[tuple[int, ...], int]  # each product of variables, in order, with its coefficient
ONE: Polynomial = {(): 1}
_MOST_PRODUCTS = 64
_ON_A_PIPE = (opcodes.RESERVE, opcodes.RECEIVE, opcodes.SEND, opcodes.RELEASE)


def added(left: Polynomial, right: Polynomial, factor: int = 1) -> Polynomial:
    total = Counter(left)
    total.update({product: coefficient * factor for product, coefficient in right.items()})
    if len(total) > _MOST_PRODUCTS:
        raise ExhaustedError
    return {product: coefficient for product, coefficient in total.items() if coefficient}


def multiplied(left: Polynomial, right: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for product, coefficient in left.items():
        total = added(total, {tuple(sorted(product + other)): each for other, each in right.items()}, coefficient)
    return total


class Event(NamedTuple):
    """An operation on a pipe or, with no `end`, a barrier."""

    node: Op | Call
    end: PipeEnd | None

    @property
    def waits(self) -> bool:
        return isinstance(self.node, Op) and self.node.opcode in opcodes.TAKING_A_STAGE


class Item(NamedTuple):
    """An event, or the body of a loop, with how often it runs each time that the code around it does."""

    times: Polynomial
    what: "Event | list[Item]"


class Variables:
    """What is known of the variables, which all roles share."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.least: dict[int, int] = {}  # of those that count trips, if every loop runs
        self.linear: dict[int, Polynomial] = {}  # those that are sums of other terms
        self.conditions: dict[int, int] = {}  # each with its opposite
        self.uneven: set[int] = set()  # the conditions that may change from one iteration to the next


def events_in(items: Sequence[Item], times: Polynomial = ONE) -> Iterator[tuple[Event, Polynomial]]:
    """Yields each event, with how often it runs in all."""
    for item in items:
        total = multiplied(times, item.times)
        yield from [(item.what, total)] if isinstance(item.what, Event) else events_in(item.what, total)


def traffic_of(expansion: Expansion, variables: Variables) -> list[Item]:
    """Raises `ExhaustedError` if it cannot be told."""
    items: list[Item] = []
    _Tracer(expansion, variables).trace(expansion.graph.body, ONE, items)
    return items


class _Tracer:
    def __init__(self, expansion: Expansion, variables: Variables) -> None:
        self._expansion = expansion
        self._variables = variables
        self._terms = variables.terms
        self._arriving: dict[Block | Loop | None, Polynomial] = {}  # how often each open target is jumped to
        self._loops = 0

    def trace(self, body: Sequence[Node], times: Polynomial, items: list[Item]) -> None:
        """Adds the events of a body that starts so many `times`."""
        for node in body:
            if isinstance(node, (Op, Call)):
                items += [Item(times, event) for event in self._events(node)]
            elif isinstance(node, Block):
                outer, self._arriving = self._arriving, {}
                self.trace(node.body, times, items)
                arriving = self._arriving.pop(node, {})
                times = arriving if self._arriving else times
                self._join(outer)
            elif isinstance(node, Loop):
                self._trace_loop(node, times, items)
            elif isinstance(node, Exit):
                self._arrive(None, times)
            elif node.condition is None:
                self._arrive(node.target, times)
            elif not skips_a_loop(node):
                term, holds = self._terms.of_condition(node.condition)
                taken, passed = (self._terms.named("is", term, each) for each in (holds, not holds))
                self._variables.conditions |= {taken: passed, passed: taken}
                self._variables.uneven.update((taken, passed) if self._loops else ())
                self._arrive(node.target, multiplied(times, {(taken,): 1}))
                times = multiplied(times, {(passed,): 1})

    def _arrive(self, target: Block | Loop | None, times: Polynomial) -> None:
        self._arriving[target] = added(self._arriving.get(target, {}), times)

    def _join(self, outer: dict[Block | Loop | None, Polynomial]) -> None:
        inner, self._arriving = self._arriving, outer
        for target, times in inner.items():
            self._arrive(target, times)

    def _events(self, node: Op | Call) -> list[Event]:
        if isinstance(node, Call):
            return [] if node.callee.summary.barrier is None else [Event(node, None)]
        if node.opcode not in _ON_A_PIPE:
            return [Event(node, None)] if node.opcode is opcodes.BARRIER else []
        end, *others = self._expansion.kinds.of(node if node.opcode.result is not opcodes.VOID else node.args[0])
        if others or not isinstance(end, PipeEnd):
            raise ExhaustedError
        return [Event(node, end)]

    def _trace_loop(self, loop: Loop, times: Polynomial, items: list[Item]) -> None:
        if loop.back_edge is None:
            return self.trace(loop.body, times, items)
        inside = {node for node in walk([loop]) if isinstance(node, (Block, Loop))}
        jumps = (node for node in walk(loop.body) if isinstance(node, (Branch, Exit)))
        exits = [jump for jump in jumps if isinstance(jump, Exit) or jump.target not in inside]
        self._expansion.graph.cost.spend(len(loop.body))
        test = exits[0] if len(exits) == 1 and isinstance(exits[0], Branch) and exits[0] in loop.body else None
        position = loop.body.index(test) if test else len(loop.body)
        before: list[Item] = []
        after: list[Item] = []
        outer, self._arriving, self._loops = self._arriving, {}, self._loops + 1
        self.trace(loop.body[:position], ONE, before)
        self.trace(loop.body[position + 1 :], ONE, after)
        self._arriving, self._loops = outer, self._loops - 1
        if test and test.condition and not (before and after):
            counter = counter_of(loop)
            trips = (
                self._trips(counter) if counter else self._count(self._terms.of_condition(test.condition), not after)
            )
        else:
            trips = self._count(loop)
            self._variables.uneven.update(*trips)
        if before or after:
            items.append(Item(multiplied(times, trips), before + after))
        targets = {None if isinstance(jump, Exit) else jump.target: jump for jump in exits}
        for target, jump in targets.items():
            self._arrive(target, times if len(targets) == 1 else multiplied(times, self._count(jump)))
        return None

    def _count(self, *description: object, offset: int = 0) -> Polynomial:
        """The trips of a loop, as a variable plus a constant."""
        variable, least = self._terms.named("trips", *description), self._variables.least
        least[variable] = max(least.get(variable, 1 - offset), 1 - offset)
        return added({(variable,): 1}, ONE, offset)

    def _trips(self, counter: LoopCounter) -> Polynomial:
        forms, step = self._expansion.forms, integer_of(counter.step) or 0
        span = forms.of(counter.limit).plus(forms.of(counter.start), -1)
        terms = {self._terms.of(term): factor for term, factor in span.terms.items()}
        if step <= 0 or (not terms and span.constant <= 0):
            return self._count(frozenset(terms.items()), span.constant, self._terms.of(counter.step))
        if any(factor % step for factor in terms.values()):
            whole, rest = divmod(span.constant, step)
            return self._count(frozenset(terms.items()), rest, self._terms.of(counter.step), offset=whole)
        constant = -(-span.constant // step)
        if not terms:
            return {(): constant}
        linear: Polynomial = {(term,): factor // step for term, factor in terms.items()}
        trips = self._count(frozenset(linear.items()), offset=constant)
        self._variables.linear[max(trips)[0]] = linear
        return trips
