"""Recognises the loops that `DO` makes."""

from itertools import islice
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Exit, Loop, Op, Value, integer_of, walk


class Counter(NamedTuple):
    """The induction variable of a `DO` loop, with its bounds and its step."""

    variable: Value
    start: Value
    limit: Value
    step: Value

    def indices(self) -> range | None:
        """Every index that the loop reaches, if that is known and it does not wrap."""
        start, limit, step = map(integer_of, (self.start, self.limit, self.step))
        if start is None or limit is None or not step or (start < limit) != (step > 0):
            return None
        return range(start, limit if step > 0 else limit - 1, step)

    def trips(self) -> int | None:
        """The number of iterations, if it is known."""
        indices = self.indices()
        return (indices[-1] - indices[0]) // indices.step + 1 if indices else None


def counter_of(loop: Loop) -> Counter | None:
    test = closing_test(loop)
    if test is None or not isinstance(test.condition, Op) or test.condition.opcode is not opcodes.CROSSES_LIMIT:
        return None
    variable, limit, step = test.condition.args
    if variable not in loop.params:
        return None
    return Counter(variable, loop.inits[loop.params.index(variable)], limit, step)


def has_early_exit(loop: Loop) -> bool:
    """Whether anything but the test at the end of its body leaves the loop."""
    test = closing_test(loop)
    inside: set[Block | Loop] = {loop}
    for node in walk(loop.body):
        if isinstance(node, (Block, Loop)):
            inside.add(node)
        elif isinstance(node, Exit) or (isinstance(node, Branch) and node is not test and node.target not in inside):
            return True
    return False


def closing_test(loop: Loop) -> Branch | None:
    """The branch that comes just before a loop's back edge, with only operations between them."""
    if loop.back_edge is None:
        return None
    for node in islice(reversed(loop.body), 1, None):
        if not isinstance(node, Op):
            return node if isinstance(node, Branch) else None
    return None
