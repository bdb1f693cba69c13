"""Breaks long dependency chains of integer arithmetic, to bound LLVM's time.

LLVM's scalar evolution keeps a formula for each integer in terms of all that it came from, and reads it whole at every
use. Its time would grow with the square of a chain's length. A `mov` in inline assembly starts a new formula, and costs
nothing after ptxas.
"""

from collections.abc import Sequence

from warpforth.backends.llvm.text import I32, I64, Code
from warpforth.backends.nvptx import inline_asm
from warpforth.backends.nvptx.narrowing import Narrowing
from warpforth.ir import opcodes
from warpforth.ir.nodes import Const, Op, Value

_LONGEST = 64


class ChainBreaker:
    """Tracks the length of the chain that ends at each integer."""

    def __init__(self, code: Code, narrowing: Narrowing) -> None:
        self._code = code
        self._narrowing = narrowing
        self._lengths: dict[Value, int] = {}

    def extend(self, value: Value, sources: Sequence[Value]) -> None:
        """Records that `value` comes from `sources`.

        A step with a constant does not count: LLVM folds those, and must see them to fold an address.
        """
        if value.type is not opcodes.INT:
            return
        lengths, longest, varying = self._lengths, 0, 0
        for source in sources:
            if type(source) is not Const:
                longest, varying = max(longest, lengths.get(source, 0)), varying + 1
        lengths[value] = max(lengths.get(value, 0), longest + (varying > 1))

    def break_if_long(self, op: Op) -> None:
        """Defines an integer operation again, as an opaque copy of itself, if its chain has grown too long."""
        if op.opcode.pure:
            self.extend(op, op.args)
        if self._lengths.get(op, 0) < _LONGEST:
            return
        self._lengths[op], narrowing = 0, self._narrowing
        if narrowing.is_narrow(op):
            narrowing.define(op, inline_asm.instruction(self._code, I32, "mov.b32", narrowing.narrow(op)))
        else:
            narrowing.define(op, inline_asm.instruction(self._code, I64, "mov.b64", narrowing.whole(op)))
