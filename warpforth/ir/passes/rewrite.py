"""The base of every pass that makes a new graph from an old one."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Const, Exit, Loop, Node, Op, Value, operands, structures_in, walk
from warpforth.ir.observers import notify
from warpforth.ir.stages import Stage
from warpforth.ir.types import Precision


class _Target(NamedTuple):
    """The copy of a block or a loop."""

    structure: Block | Loop
    kept: list[int]  # the positions of the old results or params that the copy still has
    edges: list[Branch]  # the new branches to it


class Rewriter(Builder):
    """Copies a graph, dropping constant branches, dead code and the blocks that are then no longer needed.

    A pass overrides `rewrite_op` to change operations. To turn one value into several, or to change its type, it also
    overrides `declare`, `supply` and `forward`, which carry values along branches.
    """

    stage = Stage.LOWERED  # of the graph that it makes

    def __init__(self, precision: Precision | None = None) -> None:
        super().__init__(precision)
        self.values: dict[Value, Value] = {}  # the new value of each old one
        self._targets: dict[Block | Loop, _Target] = {}

    def rewrite(self, body: Sequence[Node]) -> list[Node]:
        self.copy(body)
        _drop_unused(self.body)
        notify(self.body, self.stage)
        return self.body

    def value(self, old: Value) -> Value:
        return old if type(old) is Const else self.values[old]

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        """The nodes to copy for a body. The inliner overrides this to enter calls."""
        return iter(body)

    def new_site(self, old: Any) -> Any:
        return old

    def rewrite_op(self, old: Op) -> Value:
        """Appends what stands for an operation, and returns its new value."""
        args = [arg if type(arg) is Const else self.values[arg] for arg in old.args]
        # An address may be known better in the copy, as in the first iteration of an unrolled loop.
        return self.op_on(old.opcode, args, old.attribute, args[0].type if old.opcode is opcodes.OFFSET else old.type)

    def declare(self, old: Value) -> list[Value]:
        """Makes the block results or loop params that stand for `old`."""
        self.values[old] = Value(old.type)
        return [self.values[old]]

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        """The values that a new branch passes to `declare(bound)`, where the old one passes `arg`."""
        return [self.value(arg)]

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        """Maps `old` to the values that its only branch supplied, when it needs no result or param of its own."""
        self.values[old] = next(supplied)

    def copy(self, body: Sequence[Node]) -> bool:
        """Appends the copy of a body, and returns whether control can run off its end."""
        for node in self.nodes(body):
            if type(node) is not Op and isinstance(node, Block):
                if not self._copy_block(node):
                    return False
                continue
            self.site = self.new_site(node.site)
            if self.size > limits.NODES:
                raise TooLargeError(self.site, f"the kernel expands to more than {limits.NODES:,} steps")
            if isinstance(node, Op):
                self.values[node] = self.rewrite_op(node)
            elif isinstance(node, Loop):
                self.copy_loop(node)
                return False
            elif isinstance(node, Exit):
                self.body.append(Exit(self.site))
                return False
            else:
                assert isinstance(node, Branch)
                if not self._copy_branch(node):
                    return False
        return True

    def _copy_inside(self, old: Block | Loop, new: Block | Loop, kept: Iterable[int]) -> list[Branch]:
        edges: list[Branch] = []
        self._targets[old] = _Target(new, list(kept), edges)
        outer, self.body = self.body, new.body
        self.copy(old.body)
        self.body = outer
        return edges

    def _copy_block(self, old: Block) -> bool:
        new = Block([value for result in old.results for value in self.declare(result)])
        edges = self._copy_inside(old, new, range(len(old.results)))
        if not edges:
            self.body += new.body
        elif edges == new.body[-1:]:
            self.body += new.body[:-1]
            supplied = iter(edges[0].args)
            for result in old.results:
                self.forward(result, supplied)
        else:
            self.body.append(new)
        return bool(edges)

    def copy_loop(self, old: Loop) -> None:
        self.copy_loop_from(old, [self.supply(param, init) for param, init in zip(old.params, old.inits, strict=True)])

    def copy_loop_from(self, old: Loop, inits: Sequence[list[Value]]) -> None:
        """Copies a loop with new initial values, dropping the params that no iteration changes."""
        repeated = old.back_edge.args if old.back_edge else old.params
        new, kept = dataclasses.replace(old, params=[], inits=[], site=self.site, body=[]), []
        for position, (param, supplied) in enumerate(zip(old.params, inits, strict=True)):
            if repeated[position] is param:
                self.forward(param, iter(supplied))
            else:
                kept.append(position)
                new.inits += supplied
                new.params += self.declare(param)
        self._copy_inside(old, new, kept)
        self.body.append(new)

    def _copy_branch(self, old: Branch) -> bool:
        condition = old.condition and self.value(old.condition)
        if isinstance(condition, Const):
            if not condition.value:
                return True
            condition = None
        target, kept, edges = self._targets[old.target]
        args = [value for n in kept for value in self.supply(old.bound[n], old.args[n])]
        edges.append(Branch(target, args, condition, self.site))
        self.body.append(edges[-1])
        self.size += 1 + len(args)
        return condition is not None


def _drop_unused(body: list[Node]) -> None:
    used: set[Value] = set()
    unused: set[Node] = set()
    for node in reversed(list(walk(body))):
        if not isinstance(node, Op):
            used.update(operands(node))
        elif node in used or not node.opcode.pure:
            used.update(node.args)
        else:
            unused.add(node)
    for region in (body, *(each.body for each in structures_in(body))) if unused else ():
        region[:] = [node for node in region if node not in unused]
