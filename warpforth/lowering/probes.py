"""Inlines a kernel with a probe before each word, and describes the thread's state at each.

A value is recorded once each time that it is computed, by the first probe that sees it, into a *slot* of its own. So a
probe records only what the word before it made. The latest record in a slot is the right one wherever the value is
seen, because that probe dominates all the others that see it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from warpforth import dtypes
from warpforth.diagnostics.sites import Frame, Site
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.resolved_tokens import NamedValue
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.probing import ProbedUnit, UnitState, walk_with_probes
from warpforth.ir import opcodes
from warpforth.ir.attributes import Probe
from warpforth.ir.nodes import Call, Const, Node, Number, Op, Value, data_at, integer_of, is_op
from warpforth.ir.types import Array
from warpforth.lowering.inliner import Inliner

_LOGICAL = (opcodes.AND, opcodes.OR, opcodes.XOR)


class Cell(NamedTuple):
    """Where to find one value of a thread's state."""

    slot: int | None
    known: Number | Array | None  # without a slot: a constant, or the array whose start it is
    name: str | None
    is_flag: bool = False
    is_absent_if_zero: bool = False


class ProbedWord(NamedTuple):
    """One word of the inlined kernel, with the state of its own definition just before it."""

    place: Frame  # with an empty `file` in the kernel's own source
    definition: str
    caller: int | None  # the number of the word that called its definition
    passed: int  # how many values that call took from the caller's stack
    stack: tuple[Cell, ...]
    returns: tuple[Cell, ...]
    locals: tuple[Cell, ...]
    indices: tuple[Cell, ...]
    is_end: bool


@dataclass
class ProbeMap:
    """Says what a traced kernel's records mean. A probe's `point` is an index into `words`."""

    words: list[ProbedWord] = field(default_factory=list)
    variables: list[Cell] = field(default_factory=list)  # each is recorded only if it is promoted
    slots: int = 0


def inline_with_probes(analysis: Analysis, probes: ProbeMap) -> list[Node]:
    """As `inline`, for the header's own block. It fills in `probes`."""
    inliner = _ProbingInliner(analysis)
    body = inliner.inline(inliner.main.graph)
    # Promoting a variable gives its probe an operand, and repeats that probe after each store.
    starts = [Op(opcodes.PROBE, (), opcodes.VOID, probe, site) for probe, site in inliner.variables.values()]
    probes.words, probes.slots = inliner.words, len(inliner.slots)
    probes.variables = [Cell(probe.slots[0], None, array.name) for array, (probe, _) in inliner.variables.items()]
    return [*starts, *body]


class _Callee(NamedTuple):
    """A call that is being inlined."""

    unit: ProbedUnit
    name: str
    word: int | None  # the number of the call. The top-level code has none, and nor does a call that is skipped.
    passed: int
    site: Site | None  # which is kept so that its id stays its own


class _ProbingInliner(Inliner):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis, analysis.header.only_block, {})
        self.words: list[ProbedWord] = []
        self.slots: dict[Value | Array, int] = {}
        self.variables: dict[Array, tuple[Probe, Site]] = {}
        self.main = _probed_top_level(analysis)
        self._units: dict[UnitGraph, ProbedUnit] = {}  # by the graph without probes
        self._callees = {id(None): _Callee(self.main, analysis.header.name, None, 0, None)}  # by the id of the site
        self._latest: Token | None = None  # of the last probe
        self._flags: set[Value] = set()
        self._cells: dict[Cell, Cell] = {}  # so that equal ones are one object

    def _unit_of(self, call: Call) -> ProbedUnit:
        definition = self.definition_of(call)
        if (graph := definition.unit.graph) not in self._units:
            last = definition.chunk.tokens[-1:]
            self._units[graph] = walk_with_probes(graph, next((each for each in last if each.text == ";"), None))
        return self._units[graph]

    def _graph_of(self, call: Call) -> UnitGraph:
        return self._unit_of(call).graph

    def _site_of_call(self, call: Call) -> Site:
        site, definition = super()._site_of_call(call), self.definition_of(call)
        word = len(self.words) - 1 if self._latest is call.site else None
        name = definition.name.text if definition.name else call.site.text
        self._callees[id(site)] = _Callee(self._unit_of(call), name, word, len(call.args), site)
        return site

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.PROBE:
            callee = self._callees[id(self._caller)]
            if callee.site and callee.word is None:
                return Const(0)
            self._latest = old.site
            return self._probe(callee, callee.unit.states[old])
        new = super().rewrite_op(old)
        if old.opcode is opcodes.FLAG or (old.opcode in _LOGICAL and self._are_flags(list(map(self.value, old.args)))):
            self._flags.add(new)
        if (array := data_at(new)) and array.size == dtypes.CELL_BYTES and array not in self.variables:
            slot = self.slots[array] = len(self.slots)
            self.variables[array] = Probe(slots=(slot,), variable=array), self.site
        return new

    def _are_flags(self, values: Sequence[Value]) -> bool:
        """Whether some are flags, and the rest are -1 or 0."""
        others = [value for value in values if value not in self._flags]
        return len(others) < len(values) and all(integer_of(value) in (-1, 0) for value in others)

    def _probe(self, callee: _Callee, state: UnitState) -> Value:
        names, unrecorded = callee.unit.graph.names, list[Value]()

        def cell(old: Value, name: str | None) -> Cell:
            new = self.value(old)
            if old in callee.unit.flags:
                self._flags.add(new)
            if isinstance(new, Const):
                return Cell(None, new.value, name, new in self._flags)
            if isinstance(new, Op) and is_op(new, opcodes.ADDRESS):  # which a use would keep from being promoted
                return Cell(None, new.attribute_as(Array), name)
            if new not in self.slots:
                self.slots[new] = len(self.slots)
                unrecorded.append(new)
            made = Cell(self.slots[new], None, name, new in self._flags)
            return self._cells.setdefault(made, made)

        stack, returns = ([cell(each, names.get(each)) for each in values] for values in (state.stack, state.returns))
        if state.has_query_copy:
            stack[-2] = stack[-2]._replace(is_absent_if_zero=True)
        count, site = len(state.indices), self.site
        word = ProbedWord(
            place=Frame(site.file, site.line, site.column, site.text),
            definition=callee.name,
            caller=callee.word,
            passed=callee.passed,
            stack=tuple(stack),
            returns=tuple(returns),
            locals=tuple(cell(value, name) for name, value in state.locals.items()),
            indices=tuple(cell(value, _index_name(count - 1 - n)) for n, value in enumerate(state.indices)),
            is_end=state.is_end,
        )
        probe = Probe(len(self.words), state.is_end, tuple(self.slots[value] for value in unrecorded))
        self.words.append(word)
        return self.op(opcodes.PROBE, *unrecorded, attribute=probe)


def _probed_top_level(analysis: Analysis) -> ProbedUnit:
    """The words that declare constants and data have done their work when compiling, and get no probes."""
    assert analysis.header.kernel
    declarations = (each for each in analysis.constants if not isinstance(each.binding, NamedValue))
    skipped = {token for each in declarations for token in each.tokens}
    graph = analysis.main.graph
    last = next((token for token, _ in reversed(graph.walked) if token not in skipped), analysis.header.kernel.keyword)
    return walk_with_probes(graph, last, skipped)


def _index_name(loops_inside: int) -> str | None:
    return "IJK"[loops_inside] if loops_inside < 3 else None
