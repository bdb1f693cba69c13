"""Guards each division that could have no result. The CPU reports a fault there, and a GPU divides by 1."""

from collections.abc import Sequence

from warpforth.dtypes import CELL_MIN
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import Fault
from warpforth.ir.nodes import Const, Node, Op, Value, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage

_DIVISIONS = (opcodes.DIV, opcodes.REM)


def guard_divisions(body: list[Node]) -> list[Node]:
    if any(isinstance(node, Op) and node.opcode in _DIVISIONS for node in walk(body)):
        return _Guarder(body).rewrite(body)
    return body


class _Guarder(Rewriter):
    stage = Stage.TYPED

    def __init__(self, body: Sequence[Node]) -> None:
        super().__init__()
        self._ranges = Ranges(body)

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode not in _DIVISIONS:
            return super().rewrite_op(old)
        dividends, divisors = map(self._ranges.of, old.args)
        dividend, divisor = map(self.value, old.args)
        conditions = []
        if divisors.low <= 0 <= divisors.high:
            conditions.append(self.op(opcodes.EQ, divisor, 0))
        if divisors.low <= -1 <= divisors.high and dividends.low == CELL_MIN:
            is_least = self.op(opcodes.EQ, dividend, CELL_MIN)
            conditions.append(self.op(opcodes.BOOL_AND, is_least, self.op(opcodes.EQ, divisor, -1)))
        if conditions:
            is_undefined = self.op(opcodes.BOOL_OR, *conditions) if len(conditions) == 2 else conditions[0]
            self.op(opcodes.FAULT_IF, is_undefined, divisor, attribute=Fault.DIVISION_BY_ZERO)
            divisor = self.op(opcodes.SELECT, is_undefined, Const(1), divisor)
        return self.op(old.opcode, dividend, divisor)
