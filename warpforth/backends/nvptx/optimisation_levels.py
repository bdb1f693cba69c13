"""Chooses the highest optimisation levels at which LLVM takes only a few seconds. ptxas optimises in any case."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import optimising_cost
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Branch, Const, Loop, Node, Op, Value, loops_in, operands, ops_in, passed_along, walk
from warpforth.ir.types import Pointer, Space

MAX_COST = 45_000  # the largest `optimising_cost` of a kernel that is optimised
_MAX_STRENGTH_REDUCTION_COST = 4_000_000
_FOR_A_PAIR, _FOR_A_STEP = 20, 25
_REDUCED = (opcodes.ADD, opcodes.SUB, opcodes.MUL, opcodes.OFFSET)
_OF_TILES = (opcodes.MMA, opcodes.INSTRUCTION)


class Levels(NamedTuple):
    """The optimisation levels of LLVM's two halves, from 0 to 3."""

    optimiser: int
    code_generator: int
    is_short: bool = False  # whether the optimiser runs its short pipeline


def choose(body: Sequence[Node], *, joins_accesses: bool = False) -> Levels:
    """Only the standard pipeline finds the alignments by which a kernel `joins_accesses`."""
    if optimising_cost(body) > MAX_COST:
        return Levels(optimiser=0, code_generator=0)
    if all(cost(body) > _MAX_STRENGTH_REDUCTION_COST for cost in (_worst_reduction_cost, _strength_reduction_cost)):
        return Levels(1, 0, is_short=True) if _is_plain(body) else Levels(3, 0)
    return Levels(1, 2, is_short=True) if _is_plain(body) and not joins_accesses else Levels(3, 3)


def _is_plain(body: Sequence[Node]) -> bool:
    """Whether a kernel is scalar code, in which the standard pipeline's repeated passes add little to ptxas's own.

    It has no tiles, no wide accesses to memory, and no private array that waits for LLVM to unroll a loop.
    """
    has_private_arrays = False
    for op in ops_in(body):
        if op.opcode is opcodes.LOAD or op.opcode is opcodes.STORE:
            if isinstance(address := op.args[-1].type, Pointer) and address.space is Space.PRIVATE:
                has_private_arrays = True
            elif op.attribute_as(Access).elements > 1:
                return False
        elif op.opcode in _OF_TILES:
            return False
    counters = map(counter_of, loops_in(body) if has_private_arrays else ())
    return not any(counter and isinstance(counter.limit, Const) for counter in counters)


def _worst_reduction_cost(body: Sequence[Node]) -> int:
    """A quick bound on `_strength_reduction_cost`, as if all the steps made one chain and shared an operand."""
    ops = ops_in(body)
    pairs = len([op for op in ops if op.opcode in _REDUCED and Const not in map(type, op.args)])
    steps = len(ops) + sum(len(operands(node)) for node in walk(body) if type(node) is not Op)
    return pairs * (pairs + 1) * (_FOR_A_PAIR + steps) + _FOR_A_STEP * steps**2 // 2


def _strength_reduction_cost(body: Sequence[Node]) -> int:
    """Estimates the time of the code generator's strength reduction.

    That pass compares every two sums, products or addresses that share an operand, by the chains that they come from.
    """
    depths: defaultdict[Hashable, int] = defaultdict(int)
    roots: dict[Value, Hashable] = {}  # the same for values that differ only by constants
    partners: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
    for node in walk(body):
        if isinstance(node, (Loop, Branch)):
            for bound, arg in passed_along(node):
                if bound.type is opcodes.INT:
                    depths[bound] = max(depths[bound], depths[arg] + 1)
        elif isinstance(node, Op) and not node.args:
            roots[node] = node.opcode, node.attribute
        elif isinstance(node, Op) and (node.type is opcodes.INT or node.opcode is opcodes.OFFSET):
            depths[node] = 1 + max(depths[arg] for arg in node.args)
            varying = [roots.get(arg, arg) for arg in node.args if not isinstance(arg, Const)]
            if node.opcode is opcodes.BOUNDED:
                roots[node] = roots.get(node.args[0], node.args[0])
            elif node.opcode in _REDUCED and len(varying) == 1:
                roots[node] = varying[0]
            elif node.opcode in _REDUCED and varying:
                partners[varying[0]].add(varying[1])
                partners[varying[1]].add(varying[0])
    comparing = sum(len(group) * sum(_FOR_A_PAIR + depths[each] for each in group) for group in partners.values())
    return comparing + _FOR_A_STEP * sum(depths.values())
