"""The proven range of the integers that a token leaves, from the analysis by which the GPU back end narrows them.

The token's unit is walked again with a probe after each word. The probes go through inlining, so a value in a
definition has the range that it takes over all of the kernel's calls. Where the kernel cannot be inlined, or never
calls the definition, the unit is analysed by itself, with nothing known of its inputs.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from warpforth import limits
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.model import Header
from warpforth.frontend.kinds import Kinds, dtype_of
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Assignment, Local, LocalList, LoopIndex, Meaning, ResolvedToken
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UNKNOWN, UnitGraph
from warpforth.frontend.walk.walker import walk_definition, walk_top_level
from warpforth.garbage_collection import paused_collector
from warpforth.ide.block_tiles import held
from warpforth.ir import opcodes
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.analysis.ranges import ANY, Range, clipped, range_of_type
from warpforth.ir.attributes import Access, Register, RegisterKind
from warpforth.ir.block_tiles import BlockRole, PanelView, WideSum
from warpforth.ir.builder import Builder
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.nodes import Loop, Node, Op, Value, allow_nesting, walk
from warpforth.ir.stages import UNTYPED
from warpforth.ir.types import Basic, Scalar
from warpforth.lowering.inliner import inline
from warpforth.target import LARGEST_LAUNCH
from warpforth.words.word import Primitive

# The most words that are analysed for one hover, after inlining. The time is linear in them.
_MAX_WORDS = 5000


class _Probe(NamedTuple):
    """Says which value a probe's operand is: one of those that a token leaves."""

    token: Token
    position: int


_PROBE = opcodes.Opcode("probe", (Basic.CELL,), Basic.VOID, pure=False, attribute=_Probe, stages=UNTYPED)
_THREAD = Register(RegisterKind.TID, 0)
_RangesByToken = dict[Token, list[Range]]
_known: WeakKeyDictionary[Analysis, dict[CheckedUnit, _RangesByToken]] = WeakKeyDictionary()


def ranges_left_by(analysis: Analysis, unit: CheckedUnit, token: Token) -> Sequence[Range]:
    """Returns a range for each value that a word leaves or that a local's name is given, or none if none is proven."""
    by_unit = _known.setdefault(analysis, {})
    if unit not in by_unit:
        with paused_collector(), default_float_mode():
            by_unit[unit] = _analyse(analysis, unit)
    return by_unit[unit].get(token, ())


def _analyse(analysis: Analysis, unit: CheckedUnit) -> _RangesByToken:
    parse, graph = unit.parse, unit.graph
    if len(parse.resolved) > _MAX_WORDS or graph.errors or parse.unknown or parse.has_placeholders:
        return {}
    allow_nesting(max(analysis.nesting, parse.nesting))
    resolved = [each for item in parse.resolved for each in (item, *_probes_after(*item))]
    if graph.input_names is None:
        probed = walk_top_level(resolved, graph.precision)
    else:
        probed = walk_definition(resolved, graph.input_names, graph.precision, limits.STACK_CELLS)
    if probed.errors:  # a probe takes room on the stack
        return {}
    return _in_the_kernel(analysis, graph, probed) or _read_probes(probed.body, analysis.header)


def _in_the_kernel(analysis: Analysis, graph: UnitGraph, probed: UnitGraph) -> _RangesByToken:
    if not analysis.header.kernel or analysis.has_errors or analysis.sizes.measure(analysis.main).words > _MAX_WORDS:
        return {}
    try:
        return _read_probes(inline(analysis, analysis.header.only_block, {graph: probed}), analysis.header)
    except TooLargeError:
        return {}


def _probes_after(token: Token, meaning: Meaning) -> Iterator[ResolvedToken]:
    if isinstance(meaning, (LocalList, Assignment)):
        named = [(meaning.name, meaning.local)] if isinstance(meaning, Assignment) else _declared_by(meaning)
        for name, local in named:
            yield ResolvedToken(name, local)
            yield _probe(name, 1, keeps=False)
    elif count := output_count(meaning):
        yield _probe(token, count)


def output_count(meaning: Meaning | None) -> int:
    """Returns how many values a word leaves that are worth a range. A number's is not."""
    if isinstance(meaning, UserWord):
        return len(meaning.summary.outputs) if meaning.summary else 0
    return len(meaning.outputs) if isinstance(meaning, Primitive) else isinstance(meaning, (Local, LoopIndex, Scalar))


def _declared_by(names: LocalList) -> list[tuple[Token, Local]]:
    return [(local.token, local) for local in names.names]


def _probe(token: Token, count: int, *, keeps: bool = True) -> ResolvedToken:
    """A word that probes the top `count` values."""

    def emit(build: Builder, *values: Value) -> Sequence[Value]:
        for position, value in enumerate(values):
            build.op(_PROBE, value, attribute=_Probe(token, position))
        return values if keeps else ()

    slots = " x" * count
    return ResolvedToken(token, Primitive(token.text, f"{slots} --{slots if keeps else ''}", "", emit))


def _read_probes(body: Sequence[Node], header: Header) -> _RangesByToken:
    probes = [node for node in walk(body) if isinstance(node, Op) and node.opcode is _PROBE]
    if not probes:
        return {}
    ranges, found = _UntypedRanges(body, header), dict[_Probe, Range]()
    for probe in probes:
        key, (here,) = probe.attribute_as(_Probe), ranges.of_operands(probe)
        found[key] = here.join(found.get(key, here))
    by_token = _RangesByToken()
    for (token, _), bounds in found.items():
        by_token.setdefault(token, []).append(bounds)
    return by_token


class _UntypedRanges(ConditionalRanges):
    """Ranges in a graph whose cells have no types yet. A float, an address or a call's result may be anything."""

    def __init__(self, body: Sequence[Node], header: Header) -> None:
        self._body, self._roles = body, header.roles
        self._role_tests = [node for node in walk(body) if isinstance(node, Op) and node.opcode is opcodes.IN_ROLE]
        self._each: Op | None = None  # the latest one visited
        super().__init__(body, Assumptions(header.only_block), LARGEST_LAUNCH)

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(self._body, {})

    def _here(self, value: Value) -> Range:
        if value is UNKNOWN:
            return ANY  # it stands for many values, so no condition bounds it
        known = super()._here(value)
        if isinstance(value, Op) and value.attribute == _THREAD and (roles := self._possible_roles()):
            return clipped(known, roles[0].threads[0], roles[-1].threads[-1])
        return known

    def _possible_roles(self) -> list[BlockRole]:
        """Returns the roles that the tests above the node being visited leave open."""
        roles = self._roles
        for test in self._role_tests:
            low, high, _ = self._here(test)
            if low == high:
                roles = [role for role in roles if (role == test.attribute) == bool(low)]
        return roles

    def _visit_op(self, op: Op) -> None:
        if op.opcode is opcodes.EACH:
            self._each = op
        super()._visit_op(op)
        if op.type is Basic.CELL:
            self._known[op] = self.result(op, self.of_operands(op))

    def _visit_loop(self, loop: Loop) -> None:
        super()._visit_loop(loop)
        repeated = loop.back_edge.args if loop.back_edge else loop.params
        for param, init, arg in zip(loop.params, loop.inits, repeated, strict=True):
            if arg is param:  # inlining would have dropped it
                self._known[param] = self._here(init)
                self._guesses.pop(param, None)

    def result(self, op: Op, operands: Sequence[Range]) -> Range:
        if op.opcode in opcodes.SHUFFLES:  # one from an absent lane may give anything
            return ANY
        if op.opcode is opcodes.IN_ROLE:
            return Range(-1, 0)
        if op.opcode is opcodes.THIS_ROW or op.opcode is opcodes.THIS_COLUMN:
            sum = held(self._kinds.of(self._each.args[0])) if self._each else None
            return Range(0, sum.shape[op.opcode is opcodes.THIS_COLUMN] - 1) if isinstance(sum, WideSum) else ANY
        if op.opcode is opcodes.PANEL_LOAD:
            view = held(self._kinds.of(op.args[-1]))
            return range_of_type(view.panel.element) if isinstance(view, PanelView) else ANY
        if op.opcode is opcodes.LOAD and op.attribute_as(Access).dtype is None:
            dtype = dtype_of(self._kinds.of(op.args[0]))
            return range_of_type(dtype) if dtype else ANY
        if op.opcode in opcodes.INT_AND_FLOAT_FORMS and ANY not in operands:  # only an integer has a range
            op = Op(opcodes.INT_AND_FLOAT_FORMS[op.opcode][0], op.args, Basic.INT, None, op.site)
        return super().result(op, operands)
