"""Runs a graph that only computes: the header's `grid` and `block` expressions."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

from warpforth import limits
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Number, Op, Value
from warpforth.ir.types import Basic

_HOST_MATHS: dict[opcodes.Opcode, Callable[..., float]] = {
    **{opcode: getattr(math, opcode.name) for opcode in opcodes.MATHS},
    opcodes.FMA: lambda a, b, c: float(Fraction(a) * Fraction(b) + Fraction(c)),
}


class EvaluationError(Exception):
    """The message completes "the expression ..."."""


def evaluate(body: Sequence[Node], results: Sequence[Value], scalars: Mapping[str, Number]) -> list[int]:
    evaluator = _Evaluator(scalars)
    evaluator.run(body)
    return [int(evaluator.get(result, Basic.INT)) for result in results]


class _Evaluator:
    def __init__(self, scalars: Mapping[str, Number]) -> None:
        self._scalars = scalars
        self._values: dict[Value, Number] = {}
        self._steps = 0

    def get(self, value: Value, wanted: Basic = Basic.CELL) -> Number:
        number = value.value if isinstance(value, Const) else self._values[value]
        if wanted is Basic.INT and isinstance(number, float):
            return opcodes.float_bits(number)
        if wanted is Basic.FLOAT and isinstance(number, int):
            return opcodes.bits_float(number)
        return number

    def run(self, body: Sequence[Node]) -> Block | Loop | None:
        """Returns the target of the branch that ended the body."""
        self._steps += len(body)
        if self._steps > limits.LAUNCH_EXPRESSION_STEPS:
            raise EvaluationError(f"takes more than {limits.LAUNCH_EXPRESSION_STEPS:,} steps")
        for node in body:
            if isinstance(node, Op):
                self._values[node] = self._apply(node)
            elif isinstance(node, Block):
                if (target := self.run(node.body)) is not node:
                    return target
            elif isinstance(node, Loop):
                self._bind(node.params, node.inits)
                while (target := self.run(node.body)) is node:
                    pass
                return target
            elif isinstance(node, Branch) and (node.condition is None or self.get(node.condition)):
                self._bind(node.bound, node.args)
                return node.target
        return None

    def _bind(self, bound: Sequence[Value], args: Sequence[Value]) -> None:
        self._values.update(zip(bound, [self.get(arg) for arg in args], strict=True))

    def _apply(self, op: Op) -> Number:
        if op.opcode is opcodes.PARAM:
            return self._scalars[op.attribute.name]
        compute = op.opcode.fold or _HOST_MATHS[op.opcode]
        try:
            result: Number | None = compute(*map(self.get, op.args, op.opcode.operands))
        except (OverflowError, ValueError):
            raise EvaluationError(f"takes the {op.opcode.name} of a number out of range") from None
        if result is None:
            raise EvaluationError("divides by zero")
        return result
