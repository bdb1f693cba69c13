"""Finds where a warpgroup must wait for its `wgmma` products, and how many of the latest it may leave running.

Products finish in the order of their starting. So a forward dataflow analysis gives an age to each stage, pending sum
and rounded sum: the fewest products that can have started since the last one that uses it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.block_tiles import PipeEnd, WideSum
from warpforth.ir.nodes import Block, Branch, Loop, Node, Op, Value, passed_along, walk

_FINISHED = math.inf  # the age of what no running product uses
# The age of a sum that a loop has carried while its product ran. ptxas loses count there, and serialises every product
# in the kernel if the sum is read after a wait that leaves any running.
_CARRIED = -math.inf
_OUT_OF_SCOPE = Value()  # stands for the rounded sums that products may still be reading, and that no code can name


class Wait(NamedTuple):
    """A wait that leaves the `running` latest products running."""

    running: int
    freed: tuple[Value, ...]  # the rounded sums whose registers must be kept until then


@dataclass
class _State:
    """What may hold at one point."""

    operands: dict[Value, float] = field(default_factory=dict)  # the age of each stage or rounded sum that is in use
    sums: dict[Value, float] = field(default_factory=dict)  # and of each pending sum
    aliases: set[tuple[Value, Value]] = field(default_factory=set)  # the operands that may be the same, both ways round

    def copy(self) -> "_State":
        return _State(dict(self.operands), dict(self.sums), set(self.aliases))

    def join(self, other: "_State") -> "_State":
        return _State(
            _youngest(self.operands, other.operands), _youngest(self.sums, other.sums), self.aliases | other.aliases
        )

    def names_of(self, value: Value) -> list[Value]:
        return [value, *(second for first, second in self.aliases if first is value)]


def _youngest(ages: dict[Value, float], others: dict[Value, float]) -> dict[Value, float]:
    return ages | {value: min(age, ages.get(value, age)) for value, age in others.items()}


class Waits:
    """The analysis of a body. `is_asynchronous` tells the products that `wgmma` computes from the others."""

    def __init__(self, body: Sequence[Node], is_asynchronous: Callable[[Op], bool]) -> None:
        self.before: dict[Node, Wait] = {}
        self.pending: set[Value] = set()  # the sums that `wgmma` may have made, and that nothing has settled
        self._is_asynchronous = is_asynchronous
        self._operands = _operands_in(body)
        self._scopes: dict[Block | Loop, set[Value]] = {}
        self._entries: dict[Block | Loop, _State] = {}  # at the end of each block, and at the start of each loop
        # Sums that an edge or a product joins share their registers, unless two of them are pending at once. Those must
        # be moved, which is allowed only once their products have finished.
        self._sharing: dict[Value, Value] = {}
        self._moved: set[Value] = set()
        while True:
            known = len(self._sharing), len(self._moved)
            self._visit(body, _State())
            if known == (len(self._sharing), len(self._moved)):
                break

    def _visit(self, body: Sequence[Node], state: _State) -> None:
        for node in body:
            if isinstance(node, Op):
                self._visit_op(node, state)
            elif isinstance(node, Block):
                self._entries.pop(node, None)
                self._visit(node.body, state)
                if node not in self._entries:
                    return
                state = self._entries[node]
            elif isinstance(node, Loop):
                self._enter(node, self._cross(node, node, node.params, node.inits, state))
                start = None
                while start != self._entries[node]:
                    start = self._entries[node]
                    self._visit(node.body, start.copy())
            elif isinstance(node, Branch):
                self._enter(node.target, self._cross(node, node.target, node.bound, node.args, state))

    def _enter(self, target: Block | Loop, state: _State) -> None:
        self._entries[target] = self._entries[target].join(state) if target in self._entries else state

    def _visit_op(self, op: Op, state: _State) -> None:
        if op.opcode in opcodes.PRODUCTS and self._is_asynchronous(op):
            self._start(op, state)
        elif op.opcode is opcodes.SETTLE or op.opcode is opcodes.MULTIPLY_ADD:
            self._wait(op, state, [state.sums.pop(op.args[0], _FINISHED)])
        elif op.opcode is opcodes.PIPE_ARRIVE and not op.attribute_as(PipeEnd).is_sending:
            self._wait(op, state, [state.operands.get(op.args[0], _FINISHED)])
        elif op.opcode is opcodes.ROLE_END:
            self._wait(op, state, state.operands.values())

    def _start(self, product: Op, state: _State) -> None:
        *added, left, right = product.args
        self._wait(product, state, self._ages_of_moved(added, state))
        if added and state.sums.pop(added[0], None) is not None:
            self._share(added[0], product)
        state.operands = {value: age + 1 for value, age in state.operands.items()}
        state.operands.update(dict.fromkeys([*state.names_of(left), *state.names_of(right)], 0))
        state.sums = {value: age + 1 for value, age in state.sums.items()}
        self._add_sum(product, 0, state)

    def _ages_of_moved(self, values: Sequence[Value], state: _State) -> list[float]:
        return [state.sums[each] for each in values if each in state.sums and self._root(each) in self._moved]

    def _add_sum(self, sum: Value, age: float, state: _State) -> None:
        if any(self._root(other) is self._root(sum) for other in state.sums if other is not sum):
            self._moved.add(self._root(sum))
        state.sums[sum] = age
        self.pending.add(sum)

    def _wait(self, node: Node, state: _State, ages: Iterable[float]) -> None:
        """Waits, before `node`, for the products of these ages."""
        if (running := max(min(ages, default=_FINISHED), 0)) == _FINISHED:
            self.before.pop(node, None)
            return
        done = [value for value, age in state.operands.items() if age >= running]
        self.before[node] = Wait(int(running), tuple(each for each in done if isinstance(each.type, WideSum)))
        state.operands = {value: age for value, age in state.operands.items() if age < running}
        state.sums = {value: age if max(age, 0) < running else _FINISHED for value, age in state.sums.items()}

    def _cross(
        self, edge: Branch | Loop, target: Block | Loop, bound: Sequence[Value], args: Sequence[Value], state: _State
    ) -> _State:
        """The state on the far side of an edge. A wait that the edge needs comes first, and changes `state`."""
        ended = set() if edge is target else self._scope(target)
        is_back_edge = isinstance(target, Loop) and edge is not target
        needed = self._ages_of_moved(args, state)
        if is_back_edge and any(_is_rounded(value, ended) for value in self._operands):
            # The next iteration rewrites the registers of the loop's rounded sums.
            needed += (age for value, age in state.operands.items() if _is_rounded(value, ended))
        self._wait(edge, state, needed)

        after = _State(
            {value: age for value, age in state.operands.items() if value not in ended},
            {value: age for value, age in state.sums.items() if value not in ended and value not in args},
        )
        if hidden := [age for value, age in state.operands.items() if _is_rounded(value, ended)]:
            after.operands[_OUT_OF_SCOPE] = min(hidden)
        passed = [(new, arg) for new, arg in zip(bound, args, strict=True) if new in self._operands]
        for new, arg in passed:
            after.operands |= _renamed(state.operands, arg, new)
        after.aliases = _aliases_after(state, passed, ended)
        for new, arg in zip(bound, args, strict=True):
            if arg in state.sums:
                self._share(arg, new)
                self._add_sum(new, _CARRIED if is_back_edge and state.sums[arg] < _FINISHED else state.sums[arg], after)
        return after

    def _scope(self, structure: Block | Loop) -> set[Value]:
        """The values that are made inside a block or a loop."""
        if structure not in self._scopes:
            made = self._scopes[structure] = set(structure.params if isinstance(structure, Loop) else ())
            for node in structure.body:
                if isinstance(node, (Block, Loop)):
                    made |= self._scope(node)
                made.update([node] if isinstance(node, Op) else node.results if isinstance(node, Block) else ())
        return self._scopes[structure]

    def _root(self, sum: Value) -> Value:
        while sum in self._sharing:
            sum = self._sharing[sum]
        return sum

    def _share(self, first: Value, second: Value) -> None:
        first, second = self._root(first), self._root(second)
        if first is not second:
            self._sharing[second] = first
            if second in self._moved:
                self._moved.add(first)


def _is_rounded(operand: Value, among: set[Value]) -> bool:
    return operand is _OUT_OF_SCOPE or (isinstance(operand.type, WideSum) and operand in among)


def _renamed(ages: dict[Value, float], old: Value, new: Value) -> dict[Value, float]:
    return {new: ages[old]} if old in ages else {}


def _aliases_after(state: _State, passed: Sequence[tuple[Value, Value]], ended: set[Value]) -> set[tuple[Value, Value]]:
    """The aliases beyond an edge that passes operands to new names, and that ends the scope of some values."""
    aliases = {pair for pair in state.aliases if ended.isdisjoint(pair)}
    for new, arg in passed:
        names = state.names_of(arg)
        same = [name for name in names if name not in ended]
        same += (other for other, its_arg in passed if its_arg in names and other is not new)
        aliases.update(pair for name in same for pair in ((name, new), (new, name)))
    return aliases


def _operands_in(body: Sequence[Node]) -> set[Value]:
    """The values that may be stages or rounded sums."""
    followers: dict[Value, list[Value]] = {}
    pending: list[Value] = []
    for node in walk(body):
        if isinstance(node, (Branch, Loop)):
            for bound, arg in passed_along(node):
                followers.setdefault(arg, []).append(bound)
        elif isinstance(node, Op) and node.opcode in (opcodes.STAGE, opcodes.SUM_ROUND):
            pending.append(node)
    found = set()
    while pending:
        found.add(value := pending.pop())
        pending += followers.pop(value, ())
    return found
