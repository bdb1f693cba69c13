"""Uniformity analysis: which values and which control flow differ between threads.

A dependence is a set of sources, as the bits of an integer. The client names the sources: the
checker asks about the whole block and about a word's inputs, the CPU back end about a warp's lanes.
Zero means that all threads which reach a point together hold the same value there.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.analysis.dataflow import Worklist
from warpforth.ir.attributes import Register
from warpforth.ir.nodes import Block, Branch, Call, Exit, Loop, Node, Op, Value, walk

Scope = Block | Loop

_MAX_EXACT_PASSES = 8


class Uniformity:
    """The analysis and its results. A client subclasses it to name the sources, and then calls `analyse`."""

    def __init__(self) -> None:
        # The dependence of each value.
        self.varies: defaultdict[Value, int] = defaultdict(int)
        # For each block, the sources that decide which threads wait at its end while others are still inside.
        self.splits: defaultdict[Block, int] = defaultdict(int)
        # For each scope that a branch can jump past, the sources that decide which threads take such a branch.
        self.escapes: dict[Scope, int] = {}
        # For a barrier, a warp word or a call: the branches by which threads may be skipping it.
        self.bypasses: dict[Op | Call, dict[Branch, int]] = {}
        self._open: list[Scope] = []
        self._waiting: dict[Scope, int] = {}
        self._taken: dict[Branch, int] = {}
        self._carried: dict[Loop, dict[Branch, int]] = {}
        self._sole_edge: dict[Block, Branch | None] = {}
        self._changed = False
        self._grown: list[Value] = []  # the params that this pass's back edges have added to

    def of_register(self, register: Register) -> int:
        """The sources on which a special register depends."""
        raise NotImplementedError

    def of_effect(self, op: Op) -> int:
        """The sources that an impure operation adds to its operands', as an atomic gives each thread its own result."""
        raise NotImplementedError

    def refine(self, op: Op, sources: int) -> int:
        """An operation's sources, given those of its operands. A client may know that some of them cancel."""
        return sources

    def visit_call(self, call: Call) -> None:
        raise NotImplementedError

    def analyse(self, body: Sequence[Node]) -> None:
        """Iterates to a fixed point. Each pass follows the control flow, and between passes changes follow the data."""
        passes, worklist, self._changed = 0, None, True
        while self._changed:
            if passes >= _MAX_EXACT_PASSES:
                self._widen(body)
            elif passes > 1:  # most code needs no more than two
                worklist = worklist or Worklist(body, self._revisit, self._join, self.varies.__getitem__)
                worklist.spread(self._grown)
            passes, self._changed, self._grown = passes + 1, False, []
            self._visit(body)

    def _widen(self, body: Sequence[Node]) -> None:
        """Takes every loop's params to depend on all that anything does, which ends a long chain of branches."""
        sources = functools.reduce(operator.or_, self.varies.values(), 0)
        for node in walk(body):
            if isinstance(node, Loop):
                self.varies.update(dict.fromkeys(node.params, sources))

    def _revisit(self, node: Node) -> None:
        if isinstance(node, Op):
            self._visit_op(node)
        elif isinstance(node, Call):
            self.visit_call(node)

    def _join(self, bound: Sequence[Value], args: Sequence[Value]) -> list[Value]:
        """Adds the arguments' sources to the bound values, and returns those whose sources grow."""
        varies, grown = self.varies, []
        for value, arg in zip(bound, args, strict=True):
            if varies[arg] & ~varies[value]:
                varies[value] |= varies[arg]
                grown.append(value)
        return grown

    def blends(self, block: Block) -> bool:
        """Whether threads may reach the block's end together that came by different edges or iterations."""
        return bool(self.splits[block]) and self._sole_edge.get(block) is None

    def _visit_op(self, op: Op) -> None:
        varies = self.varies
        sources = self.of_register(op.attribute_as(Register)) if op.opcode is opcodes.REGISTER else 0
        for arg in op.args:
            sources |= varies[arg]
        varies[op] = sources and self.refine(op, sources)
        if not op.opcode.pure:
            varies[op] |= self.of_effect(op)

    def _visit(self, body: Sequence[Node]) -> None:
        for node in body:
            if isinstance(node, Op):
                self._visit_op(node)
                if node.opcode is opcodes.BARRIER or node.opcode in opcodes.WARP_WIDE:
                    self.bypasses[node] = dict(self._taken)
            elif isinstance(node, Call):
                self.visit_call(node)
                self.bypasses[node] = dict(self._taken)
            elif isinstance(node, Block):
                self._visit_block(node)
            elif isinstance(node, Loop):
                self._visit_loop(node)
            else:
                self._visit_jump(node)

    def _visit_inside(self, scope: Scope) -> None:
        self._open.append(scope)
        self._waiting[scope] = 0
        self._visit(scope.body)
        self._open.pop()

    def _visit_block(self, block: Block) -> None:
        self._visit_inside(block)
        self.splits[block] = self._waiting.pop(block)
        self._taken = {branch: sources for branch, sources in self._taken.items() if branch.target is not block}
        if self.blends(block):
            for result in block.results:
                self.varies[result] |= self.splits[block]

    def _visit_loop(self, loop: Loop) -> None:
        self._join(loop.params, loop.inits)
        # Threads that left in one iteration are missing from the start of the next.
        carried = self._carried.get(loop, {})
        for branch, sources in carried.items():
            self._taken[branch] = self._taken.get(branch, 0) | sources
            self._waiting[branch.target] |= sources
        before = dict(self._taken)
        self._visit_inside(loop)
        if loop.back_edge and self._taken != before:
            left = {branch: sources for branch, sources in self._taken.items() if before.get(branch) != sources}
            self._carried[loop] = carried | left
            self._changed = True

    def _visit_jump(self, jump: Branch | Exit) -> None:
        target = jump.target if isinstance(jump, Branch) else None
        sources = self.varies[jump.condition] if isinstance(jump, Branch) and jump.condition else 0
        from_loop = False
        for scope in reversed(self._open):
            if scope is target:
                break
            sources |= self._waiting[scope]
            self.escapes[scope] = self.escapes.get(scope, 0) | sources
            from_loop |= isinstance(scope, Loop)
        if isinstance(jump, Exit):
            return
        if (grown := self._join(jump.bound, jump.args)) and isinstance(target, Loop):
            self._grown += grown
            self._changed = True
        if isinstance(target, Block):
            # Threads that all come by one edge, at one time, bring the values that they had.
            if self._sole_edge.setdefault(target, jump) is not jump or from_loop:
                self._sole_edge[target] = None
            if sources & ~self._waiting[target]:
                self._waiting[target] |= sources
                self._taken[jump] = self._taken.get(jump, 0) | sources
