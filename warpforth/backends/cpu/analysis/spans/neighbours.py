"""Finds the loads with which a thread reads what its neighbours along x read too, as in a stencil.

Vectors that are an element apart cannot both be aligned. It is cheaper to load one, and to shuffle the others out of it
and the vector before.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from warpforth.backends.cpu.analysis.spans.steps import EXTREMES, Steps, linear_factors
from warpforth.dtypes import wrap
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Block, Branch, Node, Op, Value, integer_of

_MOST_APART = 4  # in elements
_SMALLEST_ELEMENT = 4  # in bytes

Neighbours = dict[Op, int]  # how many elements each load lies before the last of them, in any span of several threads


def neighbouring_loads(steps: Steps) -> list[Neighbours]:
    sums = _Sums(steps)
    rows: dict[Hashable, dict[Op, int]] = defaultdict(dict)
    for op in _before_any_choice(steps.body, steps):
        if op.opcode is opcodes.LOAD and op in steps.accesses:
            access, terms = op.attribute_as(Access), sums.of(op.args[-1])
            if steps.step(op.args[-1]) == access.element_type.size >= _SMALLEST_ELEMENT:
                position, within = divmod(wrap(terms[None]), access.width)
                variable = frozenset((value, times) for value, times in terms.items() if value and times)
                rows[op.args[-3], access.dtype, within, variable][op] = position
    groups = ({op: max(row.values()) - position for op, position in row.items()} for row in rows.values())
    return [group for group in groups if 0 < max(group.values()) <= _MOST_APART]


def _before_any_choice(body: Sequence[Node], steps: Steps) -> Iterator[Op]:
    """The operations that a thread which stores is sure to run before its first store."""
    for node in body:
        if isinstance(node, Op) and node.opcode is not opcodes.STORE:
            yield node
        elif isinstance(node, Block) and not steps.decided.get(node.body[0]):
            yield from _before_any_choice(node.body, steps)
            return
        elif not isinstance(node, Block) and not (isinstance(node, Branch) and steps.decided.get(node) is False):
            return


class _Sums:
    """Writes regular values as multiples of others. The key None stands for 1."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._known: dict[Value, Counter[Value | None]] = {}
        for op in _before_any_choice(steps.body, steps):
            if steps.is_regular(op) and (factors := self._factors(op)):
                total = self._known[op] = Counter()
                for arg, factor in factors:
                    total.update({term: times * factor for term, times in self.of(arg).items()})

    def of(self, value: Value) -> Counter[Value | None]:
        number = integer_of(value)
        return self._known.get(value, Counter({value: 1})) if number is None else Counter({None: number})

    def _factors(self, op: Op) -> list[tuple[Value, int]]:
        if op.opcode is opcodes.BOUNDED:
            return [(op.args[0], 1)]
        if op.opcode in EXTREMES or op.opcode is opcodes.SELECT:  # any other choice ends the span
            stepping = [(arg, 1) for arg in op.args if self._steps.step(arg)]
            return stepping if len(stepping) == 1 else []
        return list(zip(op.args, linear_factors(op), strict=False))
