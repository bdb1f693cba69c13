"""Makes a role's warpgroups take turns to start their products, by passing a turn round named barriers.

A turn covers a run of products in one body, with nothing between them that another warpgroup could be waiting for. All
of a role's warpgroups go through the same runs, so the one that has the turn depends only on what the others have done
already. That is why no control flow can deadlock.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

from warpforth.backends.nvptx.block_tiles.control import when
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import MOST_WARPGROUPS, WARPGROUP, BlockRole
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Loop, Node, Op, Value, walk

_FIRST_BARRIER = 16 - MOST_WARPGROUPS  # each warpgroup of the block waits at its own
_WITHIN_A_TURN = {
    *opcodes.OF_AN_ELEMENT,
    *(opcodes.EACH, opcodes.END_EACH, opcodes.SUM_FILL, opcodes.PIPE_WAIT, opcodes.STAGE),
    *(opcodes.LOAD, opcodes.BOUNDED, opcodes.FAULT_IF, *opcodes.DIVISIONS),
}


def runs_in(
    body: Sequence[Node], is_asynchronous: Callable[[Op], bool], waiting: Collection[Node]
) -> Iterator[list[Op]]:
    """The products of each run. `waiting` has the nodes that wait for a product."""
    run: list[Op] = []
    for node in body:
        if isinstance(node, Op) and node.opcode in opcodes.PRODUCTS and is_asynchronous(node):
            run.append(node)
        elif not _is_within_a_turn(node, waiting):
            if run:
                yield run
                run = []
            if isinstance(node, (Block, Loop)):
                yield from runs_in(node.body, is_asynchronous, waiting)
    if run:
        yield run


def _is_within_a_turn(node: Node, waiting: Collection[Node]) -> bool:
    blocks = set()
    for each in walk([node]):
        if isinstance(each, Block):
            blocks.add(each)
        elif isinstance(each, Branch):
            if each.target not in blocks or each in waiting:
                return False
        elif not (isinstance(each, Op) and (each.opcode.pure or each.opcode in _WITHIN_A_TURN)):
            return False
    return True


class Turns:
    """One role's turns. Making this, at the role's start, gives the first warpgroup its first turn."""

    def __init__(self, build: Builder, lane: Lane, role: BlockRole) -> None:
        self._build = build
        group, first = lane.group(build), _FIRST_BARRIER + role.first
        is_last = build.op(opcodes.EQ, group, role.groups - 1)
        self._is_first = build.op(opcodes.EQ, group, 0)
        self._own = build.op(opcodes.ADD, group, first)
        self._next = build.op(opcodes.SELECT, is_last, first, build.op(opcodes.ADD, self._own, 1))
        with when(build, is_last):
            self.pass_on()

    def take(self) -> None:
        self._meet("sync", self._own)

    def pass_on(self) -> None:
        self._meet("arrive", self._next)

    def finish(self) -> None:
        """Takes the turn that follows the last run, so that no barrier is left with an arrival."""
        with when(self._build, self._is_first):
            self.take()

    def _meet(self, how: str, barrier: Value) -> None:
        instruction(self._build, f"bar.{how} $0, {2 * WARPGROUP};", "r", barrier)
