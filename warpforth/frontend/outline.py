"""A word's outline: the part of its graph that bears on block tiles, with no positions. Its summary holds it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from warpforth.ir.nodes import Block, Call, Const, Exit, Loop, Node, Op, Value, operands, walk


class Step(NamedTuple):
    """The site of a node in an outline. The word's own check keeps the token of each number."""

    number: int
    word: str


@dataclass(frozen=True, eq=False)
class Outline:
    """Equal outlines are one object, so comparing two summaries never descends into their callees'."""

    body: Sequence[Node]
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    size: int  # its nodes, with its callees'
    nesting: int  # of its blocks and loops, with its callees'


# That of a word with an error, or with too many steps to follow. Nothing is known of what it does.
OPAQUE_OUTLINE = Outline((), (), (), 0, 0)
_outlines: WeakValueDictionary[Hashable, Outline] = WeakValueDictionary()


def outline_of(body: Sequence[Node], inputs: Sequence[Value], outputs: Sequence[Value]) -> Outline:
    callees = (node.callee.summary.outline for node in walk(body) if isinstance(node, Call))
    key = tuple(_flattened(body, inputs, outputs))
    size = len(key) + sum(each.size for each in callees if each)
    return _outlines.setdefault(key, Outline(body, inputs, outputs, size, _nesting(body)))


def _nesting(body: Sequence[Node]) -> int:
    inner = (_nesting(node.body) + 1 for node in body if isinstance(node, (Block, Loop)))
    callees = (node.callee.summary.outline for node in body if isinstance(node, Call))
    return max((0, *inner, *(each.nesting for each in callees if each)))


def _flattened(body: Sequence[Node], inputs: Sequence[Value], outputs: Sequence[Value]) -> Iterator[object]:
    """Describes each node in turn, with a number for each value and structure."""
    numbers: dict[object, int] = {value: number for number, value in enumerate(inputs)}

    def named(things: Sequence[object]) -> tuple[Hashable, ...]:
        return tuple(
            repr(each.value) if isinstance(each, Const) else numbers.setdefault(each, len(numbers)) for each in things
        )

    for node in walk(body):
        details: Hashable
        if isinstance(node, Op):
            details = node.opcode, node.attribute, named([node])
        elif isinstance(node, Call):
            details = node.callee, named(node.results)
        elif isinstance(node, Block):
            details = len(node.body), named([node, *node.results])
        elif isinstance(node, Loop):
            details = len(node.body), named([node, *node.params])
        else:
            details = None if isinstance(node, Exit) else (named([node.target]), node.condition is None)
        yield type(node), details, named(operands(node)), None if isinstance(node, Block) else node.site
    yield len(inputs), named(outputs)
