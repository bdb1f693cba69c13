"""Draws stacks in Forth's notation, such as `( addr n f )`, for messages and editors."""

from collections.abc import Iterable, Iterator, Sequence

from warpforth.dtypes import Tile
from warpforth.frontend.block_kinds import NumberIn, PartOf, PendingSum, SumLike
from warpforth.frontend.kinds import (
    AS_CELL,
    AS_WIDE_CELL,
    Alternative,
    BaseKind,
    Element,
    InField,
    Input,
    Kind,
    Kinds,
    Sum,
)
from warpforth.frontend.summary import Constraint
from warpforth.frontend.walk.graph import UnitGraph, Use
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import PanelView, Pipe, PipeEnd, WideSum
from warpforth.ir.nodes import Op, Value, is_op
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Array
from warpforth.text import printable
from warpforth.words import VOCABULARY
from warpforth.words.word import ELEMENTS_AT_ONCE, Need

_MAX_SLOTS = 8


_LETTERS: dict[Need | None, str] = {
    Need.FLOAT: "f",
    Need.PLAIN_INTEGER: "n",
    Need.GLOBAL_ADDRESS: "addr",
    Need.SHARED_ADDRESS: "addr",
    Need.ADDRESS: "addr",
    **dict.fromkeys((*ELEMENTS_AT_ONCE, Need.HALVES, Need.SHARED_HALVES), "addr"),
    Need.TILE_A: "a",
    Need.TILE_B: "b",
    Need.ACCUMULATOR: "acc",
}
_WITHOUT_A_LETTER = (None, Need.ELEMENT, Need.ANY, Need.TILE_OR_ANY, Need.BLOCK_TILE, Need.DECLARED_TYPE)


_BLOCK_TILE_LETTERS: dict[type, str] = {
    Pipe: "pipe",
    PipeEnd: "stage",
    PanelView: "panel",
    WideSum: "sum",
    PendingSum: "sum",
    SumLike: "sum",
}
# What each operation of block tiles takes, by the operand's position. A product's left may be a panel or a sum.
_BLOCK_TILE_OPERANDS: dict[Opcode, tuple[tuple[int, str], ...]] = {
    **dict.fromkeys(opcodes.TAKING_A_STAGE, ((0, "pipe"),)),
    **dict.fromkeys((opcodes.SEND, opcodes.RELEASE, opcodes.PANEL), ((0, "stage"),)),
    **dict.fromkeys((opcodes.TRANSPOSED, opcodes.PANEL_FILL, opcodes.BAND_FILL), ((0, "panel"),)),
    **dict.fromkeys((opcodes.PANEL_LOAD, opcodes.PANEL_STORE, opcodes.MULTIPLY), ((-1, "panel"),)),
    **dict.fromkeys((opcodes.SETTLE, opcodes.ROW_MAX, opcodes.ROW_SUM), ((0, "sum"),)),
    **dict.fromkeys((opcodes.EACH, opcodes.ELEMENT, opcodes.SUM_STORE), ((0, "sum"),)),
    opcodes.MULTIPLY_ADD: ((0, "sum"), (-1, "panel")),
}
BLOCK_TILE_LETTERS = frozenset(_BLOCK_TILE_LETTERS.values())


def diagram(*slots: str, longest: int = 24) -> str:
    """Joins the names of stack slots into a diagram, with the top last. Each is cut to `longest` characters."""
    return printable(" ".join(["(", *(slot[:longest] for slot in slots), ")"]))


def top_slots(slots: Sequence[str]) -> list[str]:
    """Shortens a deep stack to its top slots, after a `..`."""
    return list(slots) if len(slots) <= _MAX_SLOTS else ["..", *slots[-_MAX_SLOTS:]]


def _input_letters(constraints: Iterable[Constraint]) -> dict[int, str]:
    """Infers a letter for each of a word's inputs, by depth, from the constraints of its body."""
    letters: dict[int, str] = {}
    # `+` takes an integer or an address, so any other constraint on an input takes precedence.
    for constraint in sorted(
        constraints, key=lambda constraint: (constraint.need is Need.INTEGER, constraint.need is not Need.PLAIN_INTEGER)
    ):
        letter = _LETTERS.get(constraint.need, "n")
        for each in constraint.kind if constraint.need not in _WITHOUT_A_LETTER else ():
            terms = each.plus if isinstance(each, Sum) else {each}
            if any(isinstance(term, (Array, InField)) for term in terms):
                continue
            candidates = [term.depth for term in terms if isinstance(term, Input) and term.depth not in letters]
            if len(candidates) == 1 or letter == "n":
                letters.update(dict.fromkeys(candidates, letter))
            else:
                letters.update(dict.fromkeys(candidates, "x"))  # one of them is the address
    return letters


def _indexed_inputs(graph: UnitGraph) -> Iterator[int]:
    """Yields the depths of the inputs to which a count of `CELLS` is added, and which must therefore be addresses."""
    depths = {value: depth for depth, value in enumerate(reversed(graph.inputs))}
    uses = [event for event in graph.uses_and_merges if isinstance(event, Use)] if depths else []
    scaled = {use.results[0] for use in uses if use.word is VOCABULARY["cells"]}
    for use in uses:
        args = [graph.resolve(arg) for arg in use.args]
        if any(is_op(result, opcodes.ADD) for result in use.results) and not scaled.isdisjoint(args):
            yield from (depths[arg] for arg in args if arg in depths)


def _block_tile_inputs(graph: UnitGraph, kinds: Kinds) -> Iterator[tuple[int, str]]:
    """Yields the depth of each input that the unit takes for a pipe, a stage, a panel or a sum, with that letter."""
    for op in (node for node in graph.nodes if isinstance(node, Op)) if graph.inputs else ():
        for position, letter in _BLOCK_TILE_OPERANDS.get(op.opcode, ()):
            yield from ((each.depth, letter) for each in kinds.of(op.args[position]) if isinstance(each, Input))


class StackDiagrams:
    """Draws stacks of one unit's values. A value is shown by its name, or else by a letter for its kind."""

    def __init__(self, graph: UnitGraph, kinds: Kinds, constraints: Iterable[Constraint]) -> None:
        self._graph = graph
        self._kinds = kinds
        self._inputs = _input_letters(constraints) | dict.fromkeys(_indexed_inputs(graph), "addr")
        self._inputs.update(_block_tile_inputs(graph, kinds))

    def letter(self, value: Value) -> str:
        """Returns `n`, `f`, `addr`, a tile's role or a word such as `stage` for a value's kind, or else `x`."""
        return self.letter_of_kind(self._kinds.of(value))

    def letter_of_kind(self, kind: Kind) -> str:
        letters = {self._letter(each) for each in kind if each is not BaseKind.ZERO} or {"n"}
        return letters.pop() if len(letters) == 1 else "x"

    def _letter(self, alternative: Alternative) -> str:
        if isinstance(alternative, Input):
            return self._inputs.get(alternative.depth, "x")
        if isinstance(alternative, Sum):
            added, taken = ({self._letter(term) for term in terms} for terms in (alternative.plus, alternative.minus))
            return "addr" if "addr" in added - taken else "x" if "x" in added else "n"
        if isinstance(alternative, (Tile, Element)) and alternative.role not in ("", AS_CELL, AS_WIDE_CELL):
            return alternative.role
        if letter := _BLOCK_TILE_LETTERS.get(type(alternative)):
            return letter
        if isinstance(alternative, PartOf):
            return alternative.noun
        if isinstance(alternative, (Element, NumberIn)) or alternative in (BaseKind.BITS, BaseKind.UNKNOWN):
            return "x"
        return "addr" if isinstance(alternative, (Array, InField)) else "f" if alternative is BaseKind.FLOAT else "n"

    def visible(self, stack: Sequence[Value]) -> list[Value]:
        """Leaves out the values below the word's inputs."""
        return [value for value in stack if self._graph.resolve(value) not in self._graph.untouched_inputs]

    def slots(self, stack: Sequence[Value]) -> list[str]:
        return [self._graph.names.get(value) or self.letter(value) for value in self.visible(stack)]

    def of(self, stack: Sequence[Value]) -> str:
        return diagram(*top_slots(self.slots(stack)))

    def of_returns(self, returns: Sequence[Value]) -> str:
        return diagram("R:", *top_slots(self.slots(returns)))
