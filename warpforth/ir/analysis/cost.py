"""What a graph costs to compile. The weights come from timing sources such as those in `benchmarks/sources.py`."""

from collections.abc import Sequence
from typing import Any

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.attributes import Move
from warpforth.ir.nodes import Block, Branch, Call, Loop, Node, Op

ADVICE = "every word is inlined: repeat code with a loop"


class TooLargeError(Exception):
    """A kernel has outgrown a limit at `site`. The message says which."""

    def __init__(self, site: Any, message: str) -> None:
        super().__init__(message)
        self.site = site


def require_room(size: int, site: Any) -> None:
    """Refuses the kernel if `size`, that of the code which a back end has written so far, is past the limit."""
    if size > limits.CODE_SIZE:
        raise TooLargeError(site, "the kernel's machine code grows too large to compile")


# The number of operations into which lowering and the back ends expand each of these.
_EXPANSIONS = {
    **dict.fromkeys(opcodes.DIVISIONS, 8),
    **dict.fromkeys(opcodes.WIDE_DIVISIONS, 32),
    **dict.fromkeys(opcodes.MATHS, 4),
    **dict.fromkeys((*opcodes.ATOMICS, opcodes.ACCUMULATE, opcodes.COPY_ASYNC, *opcodes.ASSERTIONS), 4),
    **dict.fromkeys((opcodes.TILE_LOAD, opcodes.TILE_MMA), 16),
}
_FOR_AN_INDEX, _FOR_A_MOVED_ELEMENT, _FOR_A_PRINTOUT = 4, 4, 8
_PASSED_FOR_AN_OPERATION = 16  # the values that a call, which leaves no code, may pass for the cost of one


def operations_in(node: Node) -> int:
    """What a node of a word's graph counts for against the limit on operations, without its body or its callee."""
    if isinstance(node, Op):
        if node.opcode is opcodes.MOVE:
            return _FOR_A_MOVED_ELEMENT * node.attribute_as(Move).elements
        if node.opcode is opcodes.INDEX:
            return _FOR_AN_INDEX * len(node.args)
        if node.opcode is opcodes.PRINT:
            return _FOR_A_PRINTOUT + len(node.args)
        return _EXPANSIONS.get(node.opcode, 1)
    if isinstance(node, Call):
        return (len(node.args) + len(node.results) + len(node.below)) // _PASSED_FOR_AN_OPERATION
    return 1 + len(node.args if isinstance(node, Branch) else node.inits if isinstance(node, Loop) else ())


# Each opcode's share of the optimiser's time, where a plain operation's is 1.
_WEIGHTS = {
    **dict.fromkeys(opcodes.ACCESSES, 6),
    **dict.fromkeys(opcodes.ATOMICS, 40),
    **dict.fromkeys(opcodes.DIVISIONS, 12),
    opcodes.WIDE_UDIV: 150,
    **dict.fromkeys(opcodes.MATHS, 30),
    **dict.fromkeys((opcodes.FSIN, opcodes.FCOS, opcodes.FTAN, opcodes.FPOW), 100),
    opcodes.PRINT: 60,
    **dict.fromkeys(opcodes.ASSERTIONS, 20),
    **dict.fromkeys((*opcodes.SHUFFLES, opcodes.DOT4, opcodes.MULHI, opcodes.UMULHI, opcodes.FLOAT_TO_INT), 4),
    **dict.fromkeys((opcodes.FMAX, opcodes.FMIN, opcodes.FMAXNUM, opcodes.FMINNUM), 3),
}
_BRANCH, _LOOP = 15, 60
_MAX_COPIED_BY_LLVM = 600  # the most cost that LLVM adds by unrolling a loop with a constant count
_PAIRS_IN_A_WEIGHT = 50  # LLVM compares every two values that meet at one place


def optimising_cost(body: Sequence[Node], depth: int = 0, *, with_copies: bool = True) -> int:
    """Estimates the time that LLVM's optimiser takes on a body, in plain operations. `depth` loops enclose it.

    `with_copies` counts the copies that LLVM makes of a loop with a constant count.
    """
    total = 0
    for node in body:
        if isinstance(node, Op):
            total += _WEIGHTS.get(node.opcode, 1)
        elif isinstance(node, Branch):
            total += _BRANCH + len(node.args)
        elif isinstance(node, Block):
            total += optimising_cost(node.body, depth, with_copies=with_copies)
            total += len(node.results) ** 2 // _PAIRS_IN_A_WEIGHT
        elif isinstance(node, Loop):
            inside = optimising_cost(node.body, depth + 1, with_copies=with_copies)
            trips = with_copies and not node.stays_rolled and (counter := counter_of(node)) and counter.trips()
            total += _LOOP * (depth + 1) + inside + min(inside * (trips or 0), _MAX_COPIED_BY_LLVM)
            total += len(node.params) ** 2 // _PAIRS_IN_A_WEIGHT
    return total
