"""Chooses the highest optimisation levels at which LLVM takes only a few seconds. ptxas optimises in any case."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import optimising_cost
from warpforth.ir.nodes import Branch, Const, Loop, Node, Op, Value, passed_along, walk
from warpforth.ir.types import Basic

MAX_COST = 45_000  # the largest `optimising_cost` of a kernel that is optimised
_MAX_STRENGTH_REDUCTION_COST = 4_000_000
_FOR_A_PAIR, _FOR_A_STEP = 20, 25
_REDUCED = (opcodes.ADD, opcodes.SUB, opcodes.MUL, opcodes.OFFSET)


class Levels(NamedTuple):
    """The optimisation levels of LLVM's two halves, from 0 to 3."""

    optimiser: int
    code_generator: int


def choose(body: Sequence[Node]) -> Levels:
    if optimising_cost(body) > MAX_COST:
        return Levels(optimiser=0, code_generator=0)
    return Levels(
        optimiser=3, code_generator=3 if _strength_reduction_cost(body) <= _MAX_STRENGTH_REDUCTION_COST else 0
    )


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
                if bound.type is Basic.INT:
                    depths[bound] = max(depths[bound], depths[arg] + 1)
        elif isinstance(node, Op) and not node.args:
            roots[node] = node.opcode, node.attribute
        elif isinstance(node, Op) and (node.type is Basic.INT or node.opcode is opcodes.OFFSET):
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
