"""Follows each stage and each pending sum along every path, to see that it is finished with exactly once.

The paths that reach a point in the same state are merged, and keep what all of them know of the conditions so far. A
condition that is tested twice therefore goes the same way both times, wherever that matters.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warpforth.frontend.block_kinds import BlockKind, GenericBlockKind, PartOf
from warpforth.frontend.checks.protocol.expansion import END, Expansion
from warpforth.frontend.checks.protocol.findings import Note, Place, ProtocolError
from warpforth.frontend.checks.protocol.terms import Terms
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.block_tiles import Panel, PanelView, PipeEnd
from warpforth.ir.nodes import Block, Branch, Call, Exit, Loop, Node, Op, Value
from warpforth.text import count, quoted

_ENDING_A_STAGE = (opcodes.SEND, opcodes.RELEASE)
_ENDING_A_SUM = (opcodes.SETTLE, opcodes.MULTIPLY_ADD)
_VIEWS = (opcodes.PANEL, opcodes.TRANSPOSED)
_ON_EVERY_PATH = {
    opcodes.RESERVE: "a stage is sent exactly once on every path, with `SEND`",
    opcodes.RECEIVE: "a stage is released exactly once on every path, with `RELEASE`",
}
_ONE_USE = "a pending sum goes on to exactly one `MULTIPLY-ADD` or `SETTLE`: use the sum that this gives"


class _Held(NamedTuple):
    """A stage, a pending sum, or an input that may be a stage."""

    origin: Value
    ended_by: Op | None = None
    fills: tuple[tuple[Panel, Op], ...] = ()  # on all the merged paths
    stored: frozenset[Panel] = frozenset()  # by `PANEL!`, on any of them

    @property
    def needs_ending(self) -> bool:
        return isinstance(self.origin, Op) and self.ended_by is None


@dataclass
class _State:
    names: dict[Value, int] = field(default_factory=dict)  # the values in scope that stand for something in `held`
    held: list[_Held] = field(default_factory=list)
    facts: dict[int, tuple[bool, int]] = field(default_factory=dict)  # a term's truth, and the loops around its test
    fork: Place | None = None  # the latest branch whose paths did not come to the same state

    def copy(self) -> "_State":
        return _State(self.names.copy(), self.held.copy(), self.facts.copy(), self.fork)

    @property
    def key(self) -> Hashable:
        def loaded(held: _Held) -> frozenset[Panel]:
            return frozenset(panel for panel, op in held.fills if op.opcode is opcodes.PANEL_FILL)

        return tuple(self.names.items()), tuple(
            (not each.ended_by, each.needs_ending, loaded(each)) for each in self.held
        )

    def merged(self, other: "_State") -> "_State":
        """Joins two states that have the same key."""
        held = [
            own._replace(
                fills=tuple(each for each in own.fills if each[0] in dict(theirs.fills)),
                stored=own.stored | theirs.stored,
            )
            for own, theirs in zip(self.held, other.held, strict=True)
        ]
        return replace(self, held=held, facts=dict(self.facts.items() & other.facts.items()))


class _Target(NamedTuple):
    outer: frozenset[Value]  # the names that stay in scope
    loops: int  # around it
    arrivals: list[_State]


def check_ownership(expansion: Expansion, terms: Terms) -> None:
    """Raises `ProtocolError`."""
    graph, start = expansion.graph, _State()
    for value in graph.inputs:
        start.names[value] = len(start.held)
        start.held.append(_Held(value))
    follower = _Follower(expansion, terms)
    for state in follower.follow(graph.body, [start]):
        follower.keeping(state, {value: value for value in graph.outputs}, END)


def _merge(states: Iterable[_State], *, pools_stores: bool = True) -> dict[Hashable, _State]:
    """With `pools_stores`, a panel counts as stored if any path has, since threads and iterations share that work."""
    merged: dict[Hashable, _State] = {}
    for state in states:
        key = state.key, pools_stores or tuple(held.stored for held in state.held)
        merged[key] = merged[key].merged(state) if key in merged else state
    return merged


class _Follower:
    def __init__(self, expansion: Expansion, terms: Terms) -> None:
        self._expansion = expansion
        self._kinds = expansion.kinds
        self._cost = expansion.graph.cost
        self._terms = terms
        self._targets: dict[Block | Loop, _Target] = {}
        self._loops = 0
        self._filled: set[Panel] = set()  # on some path

    def follow(self, body: Sequence[Node], states: list[_State]) -> list[_State]:
        """Returns the states that run off the end of a body."""
        for node in body:
            self._cost.spend(len(states))
            if isinstance(node, Op):
                for state in states:
                    self._apply(node, state)
            elif isinstance(node, Call):
                self._pass_to(node, states)
            elif isinstance(node, Block):
                states = self._follow_block(node, states)
            elif isinstance(node, Loop):
                self._follow_loop(node, states)
                return []
            elif isinstance(node, Exit):
                for state in states:
                    self.keeping(state, {}, node.site)
                return []
            else:
                states = [state for state in states if self._branch(node, state)]
        return states

    def _open(self, structure: Block | Loop, states: Sequence[_State]) -> _Target:
        outer = frozenset(name for state in states for name in state.names)
        self._targets[structure] = _Target(outer, self._loops, [])
        return self._targets[structure]

    def _follow_block(self, block: Block, states: list[_State]) -> list[_State]:
        target, before = self._open(block, states), len(states)
        self.follow(block.body, states)
        fork = _first_test(block)
        differ = len({held.stored for state in target.arrivals for held in state.held}) > 1
        is_one_choice = differ and fork and self._expansion.is_uniform_choice(fork)
        states = list(_merge(target.arrivals, pools_stores=not is_one_choice).values())
        if len(states) > before and fork:
            for state in states:
                state.fork = fork.site
        return states

    def _follow_loop(self, loop: Loop, states: list[_State]) -> None:
        target, seen = self._open(loop, states), dict[Hashable, _State]()
        target.arrivals.extend(self._passed(state, target, loop.params, loop.inits, loop.site) for state in states)
        runs_once = (counter := counter_of(loop)) and counter.trips() == 1
        self._loops += 1
        while target.arrivals:
            known = _merge([*seen.values(), *target.arrivals])
            fresh, seen = [state.copy() for key, state in known.items() if state != seen.get(key)], known
            target.arrivals.clear()
            self.follow(loop.body[:-1] if runs_once else loop.body, fresh)
        self._loops -= 1

    def _branch(self, branch: Branch, state: _State) -> bool:
        """Sends a state along a branch, if it may go that way. Returns whether it may also fall through."""
        target, taken = self._targets[branch.target], state
        if branch.condition is not None:
            term, holds = self._terms.of_condition(branch.condition)
            if term not in state.facts:
                taken = replace(state, facts={**state.facts, term: (holds, self._loops)})
                state.facts[term] = (not holds, self._loops)
            elif state.facts[term][0] != holds:
                return True
        target.arrivals.append(self._passed(taken, target, branch.bound, branch.args, branch.site))
        return taken is not state

    def _passed(
        self, state: _State, target: _Target, bound: Sequence[Value], args: Sequence[Value], place: Place
    ) -> _State:
        names = {name: name for name in state.names if name in target.outer} | dict(zip(bound, args, strict=True))
        passed = self.keeping(state, names, place)
        passed.facts = {term: fact for term, fact in state.facts.items() if fact[1] <= target.loops}
        return passed

    def keeping(self, state: _State, names: dict[Value, Value], place: Place) -> _State:
        """The state in which only these names are in scope, each for the value given. Nothing else may be lost."""
        self._cost.spend(len(state.names))
        numbers: dict[int, int] = {}
        kept = _State(fork=state.fork)
        for name, value in names.items():
            if (number := state.names.get(value)) is not None:
                kept.names[name] = numbers.setdefault(number, len(numbers))
        kept.held = [state.held[number] for number in numbers]
        for number, held in enumerate(state.held):
            if held.needs_ending and number not in numbers:
                raise self._lost(held, state, place)
        return kept

    def _pass_to(self, call: Call, states: Sequence[_State]) -> None:
        """A word with no outline can only choose among its inputs. Which it gives is not known, so none is followed."""
        kinds = (each for result in call.results for each in self._kinds.of(result))
        if any(isinstance(each, BlockKind | GenericBlockKind) for each in kinds):
            for state in states:
                for number in {state.names[arg] for arg in call.args if arg in state.names}:
                    state.held[number] = state.held[number]._replace(origin=Value())

    def _apply(self, op: Op, state: _State) -> None:
        opcode = op.opcode
        if opcode in _VIEWS:
            if op.args[0] in state.names:
                state.names[op] = state.names[op.args[0]]
            return
        if opcode not in opcodes.ROLE_WIDE and opcode not in (opcodes.PANEL_LOAD, opcodes.PANEL_STORE):
            return
        for arg in op.args:
            if arg in state.names and (held := state.held[state.names[arg]]).ended_by:
                raise self._used_after(op, held, state)
        if opcode in opcodes.TAKING_A_STAGE:
            self._require_room(op, state)
        elif opcode in (opcodes.PANEL_FILL, opcodes.BAND_FILL, opcodes.PANEL_STORE):
            self._fill(op, op.args[-1 if opcode is opcodes.PANEL_STORE else 0], state)
        elif (number := state.names.get(op.args[0])) is not None:
            held = state.held[number]
            is_pending = isinstance(held.origin, Op) and held.origin.opcode in opcodes.PRODUCTS
            if opcode in (_ENDING_A_SUM if is_pending else _ENDING_A_STAGE):
                if opcode is opcodes.SEND:
                    self._require_filled(op, held, state)
                state.held[number] = held._replace(ended_by=op)
        if opcode in opcodes.TAKING_A_STAGE or opcode in opcodes.PRODUCTS:
            state.names[op] = len(state.held)
            state.held.append(_Held(op))

    def _end_of(self, stage: Value) -> PipeEnd | None:
        end, *others = self._kinds.of(stage)
        return end if isinstance(end, PipeEnd) and not others else None

    def _stage_named(self, stage: Value) -> str:
        return f"a stage of {quoted(end.pipe.name)}" if (end := self._end_of(stage)) else "a stage"

    def _require_room(self, op: Op, state: _State) -> None:
        if (end := self._end_of(op)) is None:
            return
        origins = [each.origin for each in state.held if each.needs_ending and self._end_of(each.origin) == end]
        if len(origins) >= end.pipe.stages:
            pipe, verb = end.pipe, "send" if end.is_sending else "release"
            complaint = (
                f"would wait for ever: {quoted(pipe.name)} has {count(pipe.stages, 'stage')}, and this role holds "
            )
            notes = [Note(each.site, "this stage is still held") for each in origins if isinstance(each, Op)]
            note = f"{verb} one first, or give the pipe more stages"
            complaint += "it" if pipe.stages == 1 else "them all"
            raise ProtocolError("bad-stage", op.site, complaint, *dict.fromkeys(notes), help=note)

    def _fill(self, op: Op, view: Value, state: _State) -> None:
        if (number := state.names.get(view)) is None:
            return
        held, (kind, *others) = state.held[number], self._kinds.of(view)
        if others or not isinstance(kind, (PanelView, PartOf)) or kind.panel is None:
            return
        earlier = dict(held.fills).get(kind.panel)
        if earlier and opcodes.PANEL_FILL in (op.opcode, earlier.opcode):
            note = "a panel is filled either by one `[]LOAD`, or by `PANEL!`s"
            complaint = f"fills the panel {quoted(kind.panel.name)} a second time"
            raise ProtocolError("bad-stage", op.site, complaint, *self._again(op, earlier, "filled", state), help=note)
        self._filled.add(kind.panel)
        fills = held.fills if earlier else (*held.fills, (kind.panel, op))
        state.held[number] = held._replace(fills=fills, stored=held.stored | {kind.panel})

    def _require_filled(self, send: Op, held: _Held, state: _State) -> None:
        if not (isinstance(held.origin, Op) and (end := self._end_of(held.origin))):
            return
        for panel in end.pipe.panels:
            if panel not in held.stored:
                notes = [Note(held.origin.site, "the stage is reserved here"), *_fork_of(state)]
                where = " on every path" * (panel in self._filled)
                complaint = f"hands over a stage whose panel {quoted(panel.name)} is not filled{where}"
                note = f"fill it first: {quoted(f'row column stage {panel.name} X[]LOAD')}"
                raise ProtocolError("bad-stage", send.site, complaint, *notes, help=note)

    def _again(self, op: Op, earlier: Op, done: str, state: _State) -> list[Note]:
        """The notes for an operation that comes after one that rules it out."""
        if earlier.serial < op.serial:
            return [Note(earlier.site, f"it is {done} here"), *_fork_of(state)]
        return [Note(earlier.site, f"it is {done} here, in the iteration before")]

    def _used_after(self, op: Op, held: _Held, state: _State) -> ProtocolError:
        ender = held.ended_by
        assert ender
        if ender.opcode not in _ENDING_A_STAGE:
            notes = self._again(op, ender, "used", state)
            return ProtocolError("pending-sum", op.site, "uses a pending sum a second time", *notes, help=_ONE_USE)
        done, stage = "sent" if ender.opcode is opcodes.SEND else "released", self._stage_named(ender.args[0])
        complaint, note = (
            f"uses {stage} after it is {done}",
            f"move the `{ender.opcode.name.upper()}` after its last use",
        )
        if op.opcode is ender.opcode:
            complaint, note = f"gets {stage} that is {done} already", f"a stage is {done} exactly once on every path"
        return ProtocolError("bad-stage", op.site, complaint, *self._again(op, ender, done, state), help=note)

    def _lost(self, held: _Held, state: _State, place: Place) -> ProtocolError:
        origin = held.origin
        assert isinstance(origin, Op)
        done = {opcodes.RESERVE: "sent", opcodes.RECEIVE: "released"}.get(origin.opcode, "settled")
        lost = f"the code ends, and it is not {done}" if place is END else f"it is lost here, and is not {done}"
        how, notes = f"never {done}", [Note(place, lost)]
        enders = (op for op in self._expansion.operations if op.opcode in (*_ENDING_A_STAGE, *_ENDING_A_SUM))
        if any(origin in self._expansion.origins(op.args[0]) for op in enders):
            how = f"not {done} on every path"
            notes += _fork_of(state)
        if origin.opcode in opcodes.PRODUCTS:
            note = "a pending sum goes on to exactly one `MULTIPLY-ADD` or `SETTLE`"
            return ProtocolError("pending-sum", origin.site, f"starts a sum that is {how}", *notes, help=note)
        complaint = f"takes {self._stage_named(origin)} that is {how}"
        return ProtocolError("bad-stage", origin.site, complaint, *notes, help=_ON_EVERY_PATH[origin.opcode])


def _first_test(block: Block) -> Branch | None:
    """The branch that starts a block's `IF` or loop."""
    first = block.body[0]
    while isinstance(first, Block):
        first = first.body[0]
    return first if isinstance(first, Branch) and first.condition is not None else None


def _fork_of(state: _State) -> list[Note]:
    return [Note(state.fork, "the paths part here")] if state.fork else []
