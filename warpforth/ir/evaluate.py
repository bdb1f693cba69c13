"""Runs a graph that only computes: the header's expressions, and the value of a `CONSTANT`."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Protocol

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.attributes import Allotment, Register, RegisterKind
from warpforth.ir.builder import apply
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.nodes import Block, Branch, Call, Const, Loop, Node, Number, Op, Value
from warpforth.ir.types import Array, Basic, Precision, Scalar
from warpforth.meter import ExhaustedError, Meter

_VALUES_IN_A_STEP = 16  # that a call or a branch passes on
_HOST_MATHS: dict[opcodes.Opcode, Callable[..., float]] = {
    **{opcode: getattr(math, opcode.name) for opcode in opcodes.MATHS},
    opcodes.FMA: lambda a, b, c: float(Fraction(a) * Fraction(b) + Fraction(c)),
    opcodes.FRSQRT: lambda x: 1 / math.sqrt(x),
}


class EvaluationError(Exception):
    """An expression has no value. The message completes the sentence "the expression ..."."""


class OutOfStepsError(EvaluationError):
    """The expressions of a file have together taken too many steps."""

    def __init__(self) -> None:
        super().__init__(f"takes the file's expressions past {limits.FILE_STEPS:,} steps in all")


class Graph(Protocol):
    """What evaluation needs of a word's graph."""

    body: list[Node]
    inputs: list[Value]
    outputs: list[Value]
    untouched_inputs: set[Value]


def evaluate(
    graph: Graph,
    precision: Precision,
    scalars: Mapping[str, Number] | None = None,
    graph_of: Callable[[Any], Graph] | None = None,
    *,
    block: limits.Dim3 | None = None,
    steps: Meter | None = None,
    allot: Callable[[Allotment, Number], None] | None = None,
    origin: Array | None = None,
) -> list[Number]:
    """The outputs of a graph that has no inputs. Raises `EvaluationError`.

    `scalars` are the params' values and `block` is the block's shape. `graph_of` finds a callee's graph. `steps` counts
    the work of several evaluations, which share one limit. `allot` receives what words such as `,` add to data.
    Addresses in `origin` count from 0, and no others have a value.
    """
    evaluator = _Evaluator(precision, scalars or {}, graph_of, block, allot, origin)
    if allot:  # a table may list any number of values
        evaluator.max_steps = limits.DATA_STEPS + len(graph.body)
    steps = steps or Meter(limits.FILE_STEPS)
    try:
        steps.spend(0)
        try:
            with default_float_mode():
                return evaluator.call(graph, [], 0)
        finally:
            steps.spend(evaluator.steps)
    except ExhaustedError:
        raise OutOfStepsError from None


class _Evaluator:
    def __init__(
        self,
        precision: Precision,
        scalars: Mapping[str, Number],
        graph_of: Callable[[Any], Graph] | None,
        block: limits.Dim3 | None,
        allot: Callable[[Allotment, Number], None] | None,
        origin: Array | None,
    ) -> None:
        self._origin = origin
        self._allot = allot
        self.max_steps = limits.EXPRESSION_STEPS
        self._precision = precision
        self._scalars = scalars
        self._graph_of = graph_of
        self._block = block
        self._values: dict[Value, Number] = {}
        self.steps = 0

    def call(self, graph: Graph, args: Sequence[Number], depth: int) -> list[Number]:
        self.steps += (len(graph.untouched_inputs) + len(args) + len(graph.outputs)) // _VALUES_IN_A_STEP
        self._values.update(dict.fromkeys(graph.untouched_inputs, 0))
        self._values.update(zip(graph.inputs, args, strict=True))
        self._run(graph.body, depth)
        return [self._get(output) for output in graph.outputs]

    def _get(self, value: Value, wanted: Basic = Basic.CELL) -> Number:
        number = value.value if isinstance(value, Const) else self._values.get(value)
        if number is None and isinstance(value, Op) and value.opcode is opcodes.ADDRESS:
            raise EvaluationError(f"uses `{value.site.text}`, which has no value when compiling")
        if number is None:
            raise EvaluationError("uses a value that is not known when compiling")
        if wanted is Basic.INT and isinstance(number, float):
            return self._compute(opcodes.FLOAT_BITS, [number])
        if wanted is Basic.FLOAT and isinstance(number, int):
            return self._compute(opcodes.BITS_FLOAT, [number])
        return number

    def _run(self, body: Sequence[Node], depth: int) -> Block | Loop | None:
        """Returns the target of the branch that ended the body."""
        self.steps += len(body)
        if self.steps > self.max_steps:
            raise EvaluationError(
                f"takes more than {limits.DATA_STEPS if self._allot else limits.EXPRESSION_STEPS:,} steps"
            )
        if depth > limits.EXPRESSION_DEPTH:
            raise EvaluationError(f"nests more than {limits.EXPRESSION_DEPTH} structures and calls")
        for node in body:
            if isinstance(node, Op):
                if node.opcode is not opcodes.ADDRESS:  # which is an error only if it is used
                    self._values[node] = self._apply(node)
                elif node.attribute == self._origin:
                    self._values[node] = 0
            elif isinstance(node, Call):
                assert self._graph_of
                results = self.call(self._graph_of(node.callee), [self._get(arg) for arg in node.args], depth + 1)
                self._values.update(zip(node.results, results, strict=True))
            elif isinstance(node, Block):
                if (target := self._run(node.body, depth + 1)) is not node:
                    return target
            elif isinstance(node, Loop):
                self._bind(node.params, node.inits)
                while (target := self._run(node.body, depth + 1)) is node:
                    pass
                return target
            elif isinstance(node, Branch) and (node.condition is None or self._get(node.condition)):
                self._bind(node.bound, node.args)
                return node.target
        return None

    def _bind(self, bound: Sequence[Value], args: Sequence[Value]) -> None:
        self.steps += len(args) // _VALUES_IN_A_STEP
        self._values.update(zip(bound, [self._get(arg) for arg in args], strict=True))

    def _apply(self, op: Op) -> Number:
        opcode = op.opcode
        if opcode is opcodes.PARAM and (param := op.attribute_as(Scalar)).name in self._scalars:
            value = self._scalars[param.name]
            return value if param.dtype.is_float else param.dtype.cell_of(int(value))
        if opcode is opcodes.REGISTER and self._block and op.attribute_as(Register).kind is RegisterKind.BDIM:
            return int(self._block[op.attribute_as(Register).axis])
        if opcode is opcodes.PRESENT:
            return self._get(op.args[0])
        if opcode is opcodes.ALLOT and self._allot:
            self._allot(op.attribute_as(Allotment), self._get(op.args[0]))
            return 0
        if opcode in opcodes.ACCESSES:
            self._get(op.args[-1])  # an error that names the array is the clearer
        if opcode is opcodes.LACKS_PTX:
            return True
        if opcode is opcodes.SELECT:
            return self._get(op.args[1 if self._get(op.args[0]) else 2])
        if opcode is opcodes.CAST_LIKE:
            return self._get(op.args[0], Basic.FLOAT if isinstance(self._get(op.args[1]), float) else Basic.INT)
        if opcode in opcodes.INT_AND_FLOAT_FORMS:
            on_ints, on_floats = opcodes.INT_AND_FLOAT_FORMS[opcode]
            opcode = on_floats if any(isinstance(self._get(arg), float) for arg in op.args) else on_ints
        if opcode.fold is None and opcode not in _HOST_MATHS:
            raise EvaluationError(f"uses `{op.site.text}`, which has no value when compiling")
        return self._compute(opcode, list(map(self._get, op.args, opcode.operands)))

    def _compute(self, opcode: opcodes.Opcode, numbers: Sequence[Number]) -> Number:
        try:
            result = apply(opcode, opcode.fold or _HOST_MATHS[opcode], numbers, self._precision)
        except (ArithmeticError, ValueError):
            raise EvaluationError(f"takes the {opcode.name} of a number out of range") from None
        if result is None:
            raise EvaluationError("has a quotient that does not fit in a cell" if numbers[-1] else "divides by zero")
        return result
