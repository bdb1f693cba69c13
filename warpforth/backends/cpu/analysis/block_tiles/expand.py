"""Rewrites a kernel with roles so that all that is left of block tiles is what the scheduler needs."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

from warpforth.backends.cpu.analysis.block_tiles import opcodes as own
from warpforth.backends.cpu.analysis.block_tiles.builder import TileBuilder
from warpforth.backends.cpu.analysis.block_tiles.layout import TileLayout
from warpforth.backends.cpu.analysis.block_tiles.panels import Panels
from warpforth.backends.cpu.analysis.block_tiles.sums import Sums
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BlockRole, PipeEnd, WideSum
from warpforth.ir.nodes import Const, Function, Node, Op, Value, is_op
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Basic
from warpforth.ir.windows import window_of

_HASH_FACTOR = 0x2545_F491_4F6C_DD1D


def expand_block_tiles(function: Function, *, sanitize: bool) -> Function:
    """The kernel without sums or panels. A panel whose elements it loads or stores has become a shared array."""
    if not function.roles:
        return function
    layout = TileLayout(function)
    body = _Expander(function, layout, sanitize=sanitize).rewrite(function.body)
    elements = (each.elements for each in layout.panels.values() if each.elements)
    return dataclasses.replace(function, body=body, shared=(*function.shared, *elements))


class _Expander(TileBuilder):
    def __init__(self, function: Function, layout: TileLayout, *, sanitize: bool) -> None:
        super().__init__(layout)
        self._pipes = function.pipes
        self._panels = Panels(self, shows_loads=sanitize)
        sums = self._sums = Sums(self)
        self._regions: dict[Op, list[Node]] = {}  # for each `END_EACH`, the nodes since its `EACH`
        self._rules: dict[Opcode, Callable[[Op], Value]] = {
            **dict.fromkeys((opcodes.STAGE, opcodes.SETTLE, opcodes.EACH), lambda old: self.value(old.args[0])),
            **dict.fromkeys((opcodes.PANEL_LOAD, opcodes.PANEL_STORE), self._panels.access),
            **dict.fromkeys(opcodes.PRODUCTS, sums.multiply),
            **dict.fromkeys((opcodes.ROW_MAX, opcodes.ROW_SUM), sums.reduce),
            opcodes.ROLE_END: self._role_end,
            opcodes.SUM_FILL: sums.fill,
            opcodes.SUM_ROUND: sums.round,
            opcodes.SUM_STORE: sums.store,
            opcodes.END_EACH: lambda old: sums.each(old, self._regions[old]),
            opcodes.ELEMENT: sums.element,
            opcodes.THIS_ROW: sums.this_row,
            opcodes.THIS_COLUMN: sums.this_column,
        }

    def declare(self, old: Value) -> list[Value]:
        self.values[old] = Value(Basic.INT if isinstance(old.type, WideSum) else old.type)
        return [self.values[old]]

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        rest = iter(body)
        for node in rest:
            yield node
            if is_op(node, opcodes.EACH):
                region: list[Node] = []
                while not (isinstance(end := next(rest), Op) and end.opcode is opcodes.END_EACH):
                    region.append(end)
                self._regions[end] = region
                yield end

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.ROLE_START:
            self.role = old.attribute_as(BlockRole)
        if old.opcode in opcodes.ROLE_WIDE and old.opcode is not opcodes.END_EACH:
            operands_hash = self._hash_of_operands(old)
            is_first = self.op(own.TOGETHER, self._role_record(), operands_hash, attribute=self.role)
            if old.opcode is opcodes.PANEL_FILL:
                self._panels.fill(old, is_first, operands_hash)
                return Const(0)
            if old.opcode is opcodes.PIPE_ARRIVE and (end := old.attribute_as(PipeEnd)).is_sending:
                self._panels.send(end.pipe, self.value(old.args[0]))
        return self._rules.get(old.opcode, super().rewrite_op)(old)

    def _role_record(self) -> Value:
        return self.address(self.layout.roles[self.role])

    def _hash_of_operands(self, old: Op) -> Value:
        has_window = old.opcode is opcodes.PANEL_FILL or old.opcode is opcodes.SUM_STORE
        operands = itertools.chain(old.args[:1], window_of(old).indices) if has_window else old.args
        total: Value = Const(0)
        for each in map(self.value, operands):
            bits = self.op(opcodes.FLOAT_BITS, each) if each.type is Basic.FLOAT else each
            total = self.scaled(bits, total, _HASH_FACTOR)
        return total

    def _role_end(self, _old: Op) -> Value:
        is_first = self.op(own.LEAVE_ROLE, self._role_record(), attribute=self.role)
        self._panels.check_pairs([pipe for pipe in self._pipes if pipe.sender == self.role], is_first)
        return is_first
