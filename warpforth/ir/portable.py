"""Writes a graph that only computes as plain JSON data, and reads it back for `evaluate`.

The compile cache keeps a header's `grid`, `block` and `assert` expressions in this form, so that a process which finds
a kernel there can evaluate them without the front end. The data is a flat list of rows, however deep the graph nests.
A row names a value by its number, and a constant as a pair of its type and its contents.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from warpforth import dtypes
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.evaluate import Graph
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Op, Value
from warpforth.ir.types import Scalar

Data = dict[str, Any]
_Row = list[Any]

_NO_SITE = Site(0, 0, "", None)


@dataclass
class LoadedGraph:
    """A graph that `load` has read. It keeps only what evaluating needs: of each site, the word's text."""

    body: list[Node]
    inputs: list[Value]
    outputs: list[Value]
    untouched_inputs: set[Value]


def dump(graph: Graph) -> Data:
    """Raises `ValueError` for a graph that calls a word or ends the thread, as no header's expression does."""
    writer = _Writer()
    inputs = writer.values(graph.inputs)
    untouched_inputs = writer.values(sorted(graph.untouched_inputs, key=lambda value: value.serial))
    body = list(writer.rows(graph.body))
    return {
        "inputs": inputs,
        "untouched_inputs": untouched_inputs,
        "body": body,
        "outputs": writer.values(graph.outputs),
    }


def load(data: Data) -> LoadedGraph:
    reader = _Reader()
    inputs, untouched_inputs = reader.values(data["inputs"]), set(reader.values(data["untouched_inputs"]))
    body = reader.body(data["body"])
    return LoadedGraph(
        body=body, inputs=inputs, outputs=reader.values(data["outputs"]), untouched_inputs=untouched_inputs
    )


class _Writer:
    def __init__(self) -> None:
        self._numbers: dict[Value | Block | Loop, int] = {}

    def rows(self, body: Sequence[Node]) -> Iterator[_Row]:
        for node in body:
            if isinstance(node, Op):
                args = self.values(node.args)
                yield ["op", self._number(node), node.opcode.name, args, _dump_attribute(node), node.site.text]
            elif isinstance(node, Block):
                yield ["block", self._number(node), self.values(node.results)]
            elif isinstance(node, Loop):
                yield ["loop", self._number(node), self.values(node.params), self.values(node.inits)]
            elif isinstance(node, Branch):
                condition = None if node.condition is None else self._value(node.condition)
                yield ["branch", self._number(node.target), self.values(node.args), condition]
            else:
                raise ValueError(f"a graph with a {type(node).__name__} does more than compute")
            if isinstance(node, (Block, Loop)):
                yield from self.rows(node.body)
                yield ["end"]

    def values(self, values: Sequence[Value]) -> list[object]:
        return [self._value(value) for value in values]

    def _value(self, value: Value) -> object:
        if not isinstance(value, Const):
            return self._number(value)
        if isinstance(value.value, float):  # as bits, because JSON has no NaN and no infinity
            return ["float", opcodes.float_bits(value.value)]
        return [str(value.type), value.value]

    def _number(self, named: Value | Block | Loop) -> int:
        return self._numbers.setdefault(named, len(self._numbers))


class _Reader:
    def __init__(self) -> None:
        self._values: dict[int, Value] = {}
        self._targets: dict[int, Block | Loop] = {}

    def body(self, rows: Sequence[_Row]) -> list[Node]:
        bodies: list[list[Node]] = [[]]
        for row in rows:
            if row[0] == "end":
                bodies.pop()
                continue
            node = self._node(row)
            bodies[-1].append(node)
            if isinstance(node, (Block, Loop)):
                self._targets[row[1]] = node
                bodies.append(node.body)
        return bodies[0]

    def _node(self, row: _Row) -> Node:
        match row:
            case ["op", number, name, args, attribute, text]:
                opcode, site = opcodes.BY_NAME[name], Site(0, 0, text, None)
                op = Op(opcode, self.values(args), opcode.result, _load_attribute(attribute), site)
                self._values[number] = op
                return op
            case ["block", _, results]:
                return Block(self.values(results))
            case ["loop", _, params, inits]:
                return Loop(self.values(params), self.values(inits), _NO_SITE)
            case ["branch", target, args, condition]:
                test = None if condition is None else self._value(condition)
                return Branch(self._targets[target], self.values(args), test, _NO_SITE)
        raise ValueError(f"{row!r} is not a row of a graph")

    def values(self, dumped: Sequence[Any]) -> list[Value]:
        return [self._value(each) for each in dumped]

    def _value(self, dumped: Any) -> Value:
        if isinstance(dumped, int):
            return self._values.setdefault(dumped, Value())
        type, contents = dumped
        return Const(opcodes.bits_float(contents) if type == "float" else contents)


def _dump_attribute(op: Op) -> _Row | None:
    """Evaluation reads only these two attributes. An operation with any other has no value on the host."""
    if isinstance(scalar := op.attribute, Scalar):
        return ["scalar", scalar.name, scalar.dtype.name, scalar.is_dimension]
    if isinstance(register := op.attribute, Register):
        return ["register", register.kind.value, register.axis]
    return None


def _load_attribute(dumped: _Row | None) -> Scalar | Register | None:
    match dumped:
        case ["scalar", name, dtype, is_dimension]:
            return Scalar(name, dtypes.SCALARS[dtype], is_dimension)
        case ["register", kind, axis]:
            return Register(RegisterKind(kind), axis)
    return None
