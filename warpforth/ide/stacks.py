"""Shows the stack at each token, and each word's effect, with names and kinds: `( row col acc:f )`."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from warpforth.cancellation import checkpoint
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.checks.kind_checker import KindChecker
from warpforth.frontend.checks.unit_kinds import UnitKinds
from warpforth.frontend.kinds import Kind, arrays_of, substitute
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.syntax.resolved_tokens import Local, LocalList
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UNKNOWN, Snapshot, Use
from warpforth.frontend.walk.stack_diagrams import BLOCK_TILE_LETTERS, StackDiagrams, diagram
from warpforth.frontend.walk.walker import walk_with_snapshots
from warpforth.ide import block_tiles
from warpforth.ide.passed_kinds import Passed, kind_in, passed_to
from warpforth.ide.tile_types import ROLES
from warpforth.ir import opcodes
from warpforth.ir.nodes import Const, Value, is_op
from warpforth.text import printable
from warpforth.words import control
from warpforth.words.word import Primitive

_MAX_SLOTS = 12
_LONGEST_NUMBER = 10
_LONGEST_NAME = 24
_LONGEST_SLOT = 64
_MARKED = frozenset({"f", "addr", *ROLES, *BLOCK_TILE_LETTERS})


class Effect(NamedTuple):
    """A word's stack effect, as the names of its inputs and outputs."""

    inputs: Sequence[str]
    outputs: Sequence[str]

    def __str__(self) -> str:
        return printable(" ".join(["(", *self.inputs, "--", *self.outputs, ")"]))


def _with_kind(name: str, letter: str) -> str:
    """Adds a kind to a name, as in `acc:f`. An integer is the usual case, and goes unmarked."""
    return f"{name}:{letter}" if letter in _MARKED and name.rstrip("0123456789'") != letter else name


class Stacks:
    """The stack diagram before and after each token of a unit. A diagram is None where the code is unreachable.

    `passed` has the kinds of the unit's inputs, where its callers decide them.
    """

    def __init__(self, unit: CheckedUnit, passed: Passed | None) -> None:
        self.passed = passed
        resolved = unit.parse.auto_closed or unit.parse.resolved
        graph = self._graph = walk_with_snapshots(resolved, unit.graph)
        self._kinds, self._diagrams = unit.kinds, unit.diagrams
        if graph is not unit.graph:
            kinds = self._kinds = UnitKinds(graph)
            self._diagrams = StackDiagrams(graph, kinds, KindChecker(graph, kinds).constraints.values())
        self._passed = passed if passed and len(passed) == len(graph.inputs) else None
        self._is_finished = graph.effect_is_known and unit.parse.auto_closed is None
        self._last = graph.snapshots[len(unit.parse.resolved)]
        tokens = [token for token, _ in resolved]
        self._before = dict(zip(reversed(tokens), reversed(graph.snapshots[:-1]), strict=True))
        self._after = dict(zip(tokens, graph.snapshots[1:], strict=True))
        sources = [event for event in graph.uses_and_merges if type(event) is Use and not event.args]
        registers = {
            use.results[0]: use.word.name
            for use in sources
            if len(use.results) == 1 and isinstance(use.word, Primitive)
        }
        self._names = registers | graph.names

    def before(self, token: Token) -> str | None:
        return self._draw(self._before.get(token))

    def after(self, token: Token) -> str | None:
        return self._draw(self._after.get(token))

    def at_end(self) -> str | None:
        return self._draw(Snapshot(self._graph.outputs, has_unknown_depth=False) if self._is_finished else self._last)

    def names_before(self, token: Token, count: int) -> list[str]:
        """Names the top values before a token as a stack comment would, and so never by a constant or a param."""
        return self._top_names(self._before.get(token), count)

    def names_after(self, token: Token, count: int) -> list[str]:
        return self._top_names(self._after.get(token), count)

    def name_of(self, local: Local) -> str:
        return self._comment_name(self._graph.locals.get(local.token, UNKNOWN), local.token.text)

    def _kind(self, value: Value) -> Kind:
        kind = self._kinds.of(value)
        return substitute(kind, self._passed) if self._passed else kind

    def _letter(self, value: Value) -> str:
        letter = self._diagrams.letter_of_kind(self._kind(value))
        return self._diagrams.letter(value) if letter == "x" else letter

    def _top_names(self, snapshot: Snapshot | None, count: int) -> list[str]:
        values = [*[UNKNOWN] * count, *(snapshot.stack if snapshot else ())][-count:] if count else []
        locals_ = {token.text for token in self._graph.locals}

        def name(value: Value) -> str | None:
            is_fixed = isinstance(value, Const) or is_op(value, opcodes.PARAM) or is_op(value, opcodes.ADDRESS)
            given = self._graph.names.get(value)
            return None if is_fixed and given not in locals_ else given

        return [self._comment_name(value, name(value)) for value in map(self._graph.resolve, values)]

    def _comment_name(self, value: Value, name: str | None) -> str:
        letter = "x" if value is UNKNOWN else self._letter(value)
        name = (name or "").partition(":")[0]
        return _with_kind(name, letter) if name and name != "--" and set(name).isdisjoint("()") else letter

    def _draw(self, snapshot: Snapshot | None) -> str | None:
        if snapshot is None:
            return None
        values = self._diagrams.visible(snapshot.stack[-_MAX_SLOTS - 1 :])
        is_cut = snapshot.has_unknown_depth or len(values) > _MAX_SLOTS
        names = (word.name for word in control.INDICES)
        indices = dict(zip(reversed(snapshot.indices), names, strict=False))
        slots = [self._slot_name(value, indices) for value in values[-_MAX_SLOTS:]]
        drawn = diagram(*[".."] * is_cut, *slots, longest=_LONGEST_SLOT)
        if not snapshot.returns:
            return drawn
        slots = [self._slot_name(value, indices) for value in snapshot.returns[-_MAX_SLOTS:]]
        cut = [".."] if len(snapshot.returns) > _MAX_SLOTS else []
        return f"{drawn} {diagram('R:', *cut, *slots, longest=_LONGEST_SLOT)}"

    def _slot_name(self, value: Value, indices: dict[Value, str]) -> str:
        if value is UNKNOWN:
            return "?"
        while value not in indices and value in self._graph.unchanged:
            value = self._graph.unchanged[value]
        name, letter = indices.get(value) or self._names.get(value), self._letter(value)
        if held := block_tiles.held(self._kind(value)):
            return block_tiles.slot(held, name and name.partition(":")[0][:_LONGEST_NAME])
        return self._plain_slot_name(value, name, letter)[:_LONGEST_NAME]

    def _plain_slot_name(self, value: Value, name: str | None, letter: str) -> str:
        arrays = sorted(array.name for array in arrays_of(self._kinds.of(value)))
        if name and name != letter:
            return name if [name] == arrays else _with_kind(name, letter)
        if isinstance(value, Const) and len(number := repr(value.value)) <= _LONGEST_NUMBER:
            return number
        return f"addr:{'|'.join(arrays)}" if arrays else letter


_stacks: WeakKeyDictionary[CheckedUnit, Stacks] = WeakKeyDictionary()
_effects: WeakKeyDictionary[Definition, Effect | None] = WeakKeyDictionary()


def stacks_of(analysis: Analysis, unit: CheckedUnit) -> Stacks:
    """Returns a unit's stack diagrams, which are made on first use and kept while the unit and its inputs last."""
    passed = passed_to(analysis, unit)
    if unit not in _stacks or _stacks[unit].passed != passed:
        _stacks[unit] = Stacks(unit, passed)
    return _stacks[unit]


def effect_of(definition: Definition) -> Effect | None:
    """Returns a definition's inferred effect or, where an error hides that, its declared one."""
    if definition not in _effects:
        _effects[definition] = _infer(definition)
    return _effects[definition]


def shown_effect_of(analysis: Analysis, definition: Definition) -> Effect | None:
    """Returns a definition's effect, with the state and shape of each stage, panel and sum in it.

    Those follow from the header and the callers, and so are never written into a stack comment.
    """
    effect, unit = effect_of(definition), definition.unit
    if effect is None or not (unit.graph.effect_is_known and definition.is_closed):
        return effect

    def slot(value: Value, name: str) -> str:
        held = block_tiles.held(kind_in(analysis, unit, unit.graph.resolve(value)))
        if held is None:
            return name
        return block_tiles.slot(held, None if name in ("x", *BLOCK_TILE_LETTERS) else name.partition(":")[0])

    sides = (unit.graph.inputs, effect.inputs), (unit.graph.outputs, effect.outputs)
    return Effect(*(list(map(slot, values, names)) for values, names in sides))


def _infer(definition: Definition) -> Effect | None:
    checkpoint()
    unit, declared = definition.unit, definition.declared
    graph, letter = unit.graph, unit.diagrams.letter
    if not (graph.effect_is_known and definition.is_closed):
        return Effect(declared.inputs, declared.outputs) if declared else None

    def slot(value: Value, name: str | None) -> str:
        return _with_kind(name, letter(value)) if name and ":" not in name else name or letter(value)

    outputs = [graph.resolve(value) for value in graph.outputs]
    if declared and (len(declared.inputs), len(declared.outputs)) == (len(graph.inputs), len(outputs)):
        return Effect(list(map(slot, graph.inputs, declared.inputs)), list(map(slot, outputs, declared.outputs)))
    inputs = {value: slot(value, graph.names.get(value)) for value in graph.inputs}
    first = unit.parse.resolved[0].meaning if unit.parse.resolved else None
    if isinstance(first, LocalList) and first.comment and len(first.comment) == len(outputs):
        return Effect(list(inputs.values()), list(map(slot, outputs, (token.text for token in first.comment))))
    if not inputs.keys().isdisjoint(outputs):  # numbers show which input comes out where
        totals, seen = Counter(inputs.values()), Counter[str]()
        for value, name in inputs.items():
            seen[name] += 1
            inputs[value] = f"{name}{seen[name]}" if totals[name] > 1 else name
    return Effect(list(inputs.values()), [inputs.get(value) or letter(value) for value in outputs])
