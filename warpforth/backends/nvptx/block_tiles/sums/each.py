"""Expands the code between `EACH` and `ENDEACH` for each of a lane's elements.

A node is copied once for each value of what it depends on: the row, the column, both, or neither. Where the copies
would be too many to optimise, they become a loop over the groups of columns.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Flag, auto

from warpforth.backends.nvptx.block_tiles.control import carry
from warpforth.backends.nvptx.block_tiles.instructions import instruction
from warpforth.backends.nvptx.block_tiles.sums import registers
from warpforth.backends.nvptx.block_tiles.sums.layouts import Layout
from warpforth.backends.nvptx.block_tiles.sums.registers import Lane, Registers
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import optimising_cost
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Op, Value, is_op, operands, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Basic

_MOST_UNROLLED_COST = 24_000  # of all a kernel's regions: about half of what is optimised
_LOADS = {opcodes.LOAD, opcodes.PANEL_LOAD}
# These impure operations may run for fewer elements, or for one element several times.
_REPEATABLE = {
    *_LOADS,
    *opcodes.OF_AN_ELEMENT,
    *opcodes.DIVISIONS,
    opcodes.BOUNDED,
    opcodes.FAULT_IF,
    *opcodes.ASSERTIONS,
}


class _Varies(Flag):
    NOT = 0
    BY_ROW = auto()
    BY_COLUMN = auto()
    BY_ELEMENT = BY_ROW | BY_COLUMN


class Region:
    """The nodes between an `EACH` and its `END_EACH`, with what each depends on."""

    def __init__(self, nodes: Sequence[Node], end: Op, layout: Layout) -> None:
        self.nodes, self.end, self.type, self.layout = nodes, end, registers.sum_type(end), layout
        ops = [node for node in walk(nodes) if isinstance(node, Op)]
        self.sums = list(dict.fromkeys(op.args[0] for op in ops if op.opcode is opcodes.ELEMENT))
        self.has_effects = any(map(_has_effect, ops))
        self.has_loops = any(isinstance(node, Loop) for node in walk(nodes))
        self.is_unrolled = True
        self.varies: dict[Node, _Varies] = {}
        of_values: dict[Value, _Varies] = {}
        for node in nodes:
            varies = _Varies.NOT
            for inner in walk([node]):
                varies |= self._source(inner)
                for value in operands(inner):
                    varies |= of_values.get(value, _Varies.NOT)
            self.varies[node] = varies
            of_values.update(dict.fromkeys(_results(node), varies))

    def _source(self, node: Node) -> _Varies:
        if not isinstance(node, Op):
            return _Varies.NOT
        if node.opcode is opcodes.ELEMENT:
            return _Varies.BY_ROW if registers.sum_type(node.args[0]).columns == 1 else _Varies.BY_ELEMENT
        if _has_effect(node) or (node.opcode in _LOADS and self.has_effects):
            return _Varies.BY_ELEMENT
        return {opcodes.THIS_ROW: _Varies.BY_ROW, opcodes.THIS_COLUMN: _Varies.BY_COLUMN}.get(node.opcode, _Varies.NOT)

    @property
    def unrolled_cost(self) -> int:
        rows, columns = len(self.layout.downs), len(self.layout.acrosses)
        copies = {_Varies.NOT: 1, _Varies.BY_ROW: rows, _Varies.BY_COLUMN: columns, _Varies.BY_ELEMENT: rows * columns}
        counted = (node for node in self.nodes if not is_op(node, opcodes.ELEMENT))
        return sum(optimising_cost([node]) * copies[self.varies[node]] for node in counted)


def _has_effect(op: Op) -> bool:
    return not op.opcode.pure and op.opcode not in _REPEATABLE


def _results(node: Node) -> Sequence[Value]:
    return [node] if isinstance(node, Op) else node.results if isinstance(node, Block) else ()


def outside_regions(body: Sequence[Node]) -> Iterator[tuple[Node, Sequence[Node]]]:
    """The nodes of a body that no region encloses, without the `EACH`s. An `END_EACH` comes with what it encloses."""
    enclosed: list[Node] | None = None
    for node in body:
        if is_op(node, opcodes.EACH):
            enclosed = []
        elif enclosed is None or is_op(node, opcodes.END_EACH):
            yield node, enclosed or ()
            enclosed = None
        else:
            enclosed.append(node)


def regions_in(body: Sequence[Node], layouts: Mapping[Op, Layout]) -> dict[Op, Region]:
    """Each region, by its `END_EACH`. The costliest become loops, until the rest can be afforded."""
    bodies = [body, *(node.body for node in walk(body) if isinstance(node, (Block, Loop)))]
    regions = {
        node: Region(enclosed, node, layouts[node])
        for each in bodies
        for node, enclosed in outside_regions(each)
        if isinstance(node, Op) and node.opcode is opcodes.END_EACH
    }
    total = 0
    for cost, region in sorted(((each.unrolled_cost, each) for each in regions.values()), key=lambda pair: pair[0]):
        total += cost
        region.is_unrolled = total <= _MOST_UNROLLED_COST or region.type.columns == 1
    return regions


class RegionCopier:
    """Copies one region with a rewriter, which asks `of_element` for the value of each `ELEMENT` and the like."""

    def __init__(self, build: Rewriter, lane: Lane, region: Region, sums: Mapping[Value, Registers]) -> None:
        lane = lane.pinned(build) if region.type.columns > 1 else lane
        self._build, self._lane, self._region = build, lane, region
        self._sums = {sum: list(map(self._unfoldable, sums[sum])) for sum in region.sums}
        self._rows = lane.rows(build)
        self._first_column = lane.first_column(build) if region.type.columns > 1 else self._unfoldable(Const(0))
        self._copies: dict[tuple[Node, int, int], list[Value]] = {}  # the results of a node, in a row and a column
        self._down = self._across = 0  # from the lane's first element to the one at hand

    def _unfoldable(self, value: Value) -> Value:
        """Hides a constant from a region that loops. Folding could show that it never ends, and has no result."""
        if not (isinstance(value, Const) and self._region.has_loops):
            return value
        letter = "f" if value.type is Basic.FLOAT else "r"
        return instruction(self._build, "mov.b32 $0, $1;", letter, value, output=letter)

    def of_element(self, old: Op) -> Value:
        if old.opcode is opcodes.THIS_ROW:
            return self._rows[self._down]
        if old.opcode is opcodes.THIS_COLUMN:
            return self._build.op(opcodes.ADD, self._first_column, self._across)
        type = registers.sum_type(old.args[0])
        layout, across = (Layout(1), 0) if type.columns == 1 else (self._region.layout, self._across)
        number = layout.register(self._down, across)
        return registers.number_in(self._build, self._sums[old.args[0]][number], type.dtype)

    def copy(self) -> Registers:
        """Returns the registers of the new sum."""
        region = self._region
        if region.type.columns == 1:
            return self._column_by_one_lane() if region.has_effects else self._both_rows()
        return self._elements(registers.count(region.type)) if region.is_unrolled else self._loop()

    def _both_rows(self) -> Registers:
        return self._elements(2)

    def _elements(self, count: int) -> Registers:
        return [self._element(*place) for place in self._region.layout.places[:count]]

    def _element(self, down: int, across: int) -> Value:
        self._down, self._across = down, across
        self._copy_nodes(self._region.nodes)
        return registers.holding(self._build, self._build.value(self._region.end.args[1]))

    def _copy_nodes(self, nodes: Sequence[Node]) -> None:
        build = self._build
        for node in nodes:
            varies, results = self._region.varies[node], _results(node)
            key = node, self._down * (_Varies.BY_ROW in varies), self._across * (_Varies.BY_COLUMN in varies)
            if key in self._copies:
                build.values.update(zip(results, self._copies[key], strict=True))
            else:
                build.copy([node])
                self._copies[key] = list(map(build.value, results))

    def _column_by_one_lane(self) -> Registers:
        """Four lanes hold each element of a column, and its effects must happen once."""
        build, block = self._build, Block([Value(Basic.FLOAT), Value(Basic.FLOAT)])
        is_idle, outer = build.op(opcodes.NE, self._lane.place, 0), build.body
        block.body.append(Branch(block, [Const(0.0), Const(0.0)], is_idle, build.site))
        build.body = block.body
        block.body.append(Branch(block, self._both_rows(), None, build.site))
        build.body = outer
        outer.append(block)
        return [registers.shuffle(build, each, self._lane.in_quad(build, 0)) for each in block.results]

    def _loop(self) -> Registers:
        """Registers have no indices, so each iteration takes the first group of each sum, and moves the rest up."""
        build, region, size = self._build, self._region, registers.count(self._region.type)
        starts = range(0, region.type.columns, region.layout.period)
        group = size // len(starts)
        for self._down in region.layout.downs:
            self._copy_nodes([node for node in region.nodes if _Varies.BY_COLUMN not in region.varies[node]])
        wide, own = [sum for sum in region.sums if registers.sum_type(sum).columns > 1], self._first_column

        def do_group(column: Value, carried: list[Value]) -> list[Value]:
            sums = [carried[start : start + size] for start in range(0, len(carried), size)]
            self._sums.update(zip(wide, sums, strict=False))
            self._first_column = build.op(opcodes.ADD, own, column)
            # The results take the places that the first sum gives up.
            ends = [self._elements(group), *(sum[-group:] for sum in sums[1:])]
            return [each for sum, end in zip(sums, ends, strict=True) for each in sum[group:] + end]

        inits = [each for sum in wide for each in self._sums[sum]] or [Const(0.0)] * size
        return carry(build, starts, inits, do_group)[:size]
