"""Walks a checked unit again with a probe before each word, for a debugger."""

import math
from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

from warpforth.frontend.syntax.resolved_tokens import Local
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.control_flow import JumpTarget
from warpforth.frontend.walk.graph import UnitGraph, Use
from warpforth.frontend.walk.ptx_choice import add_ptx
from warpforth.frontend.walk.walker import Walker, walk_unit
from warpforth.ir import opcodes
from warpforth.ir.attributes import Probe
from warpforth.ir.nodes import Value, next_serial
from warpforth.meter import Meter
from warpforth.words import control
from warpforth.words.word import Word


class UnitState(NamedTuple):
    """The values that one unit has at a probe. The probe has no operands until it is inlined."""

    stack: Sequence[Value]
    returns: Sequence[Value]
    locals: dict[str, Value]
    indices: Sequence[Value]
    has_query_copy: bool  # the second value from the top is `?DUP`'s copy, which is not there if it is zero
    is_end: bool  # of the thread


class ProbedUnit(NamedTuple):
    graph: UnitGraph
    states: dict[Value, UnitState]  # by the probe
    flags: set[Value]  # the values that their words call flags


def walk_with_probes(graph: UnitGraph, end: Token | None, skipped: Container[Token] = ()) -> ProbedUnit:
    """`graph` is a unit's that has no errors. `end` is the place of a probe after its last word, if it is to have one.

    The tokens in `skipped` get none.
    """
    states: dict[Value, UnitState] = {}
    walker = partial(_ProbingWalker, states=states, end=end, skipped=skipped)
    probed = walk_unit(graph.walked, graph.input_names, graph.precision, Meter(math.inf), walker, takes_snapshots=True)
    for probe, state in states.items():
        own = [value for value in state.stack if probed.resolve(value) not in probed.untouched_inputs]
        states[probe] = state._replace(stack=own)
    flags = {
        value
        for use in probed.uses_and_merges
        if isinstance(use, Use) and isinstance(use.word, Word)
        for value, name in zip(use.results, use.word.outputs, strict=False)
        if name == "flag"
    }
    if graph.ptx:
        add_ptx(probed, graph.ptx)
    return ProbedUnit(probed, states, flags)


class _ProbingWalker(Walker):
    """Emits a probe wherever the walk would take a snapshot."""

    def __init__(
        self,
        graph: UnitGraph,
        input_count: int,
        dynamic_tokens: set[Token],
        *,
        states: dict[Value, UnitState],
        end: Token | None,
        skipped: Container[Token],
    ) -> None:
        super().__init__(graph, input_count, dynamic_tokens)
        states.clear()  # of an attempt that was abandoned
        self._states, self._end_token, self._skipped = states, end, skipped
        self._position = 0
        self._in_scope: dict[Local, int] = {}  # each with the serial at which it was declared

    def _take_snapshot(self) -> None:
        if self._position == len(self._resolved):
            self._probe(self._end_token, is_end=not self._in_definition)
            return
        token, meaning = self._resolved[self._position]
        self._position += 1
        if token not in self._skipped:
            self._probe(token)
        if meaning is control.EXIT and not self._in_definition:
            self._probe(token, is_end=True)
        elif meaning is control.ENDEACH and self.reachable:
            self._end_scopes(self._eaches[-1].start.serial)

    def _probe(self, token: Token | None, *, is_end: bool = False) -> None:
        if token is None or not self.reachable:
            return
        latest, self.site = self.site, token
        locals = {
            local.token.text: self.variables[local] if local.is_assigned else self.graph.locals[local.token]
            for local in self._in_scope
        }
        indices = [index for index, _ in self._counted_loops.values()]
        has_query_copy = self._lacks_copy_if is not None
        state = UnitState(self.stack.copy(), self.returns.copy(), locals, indices, has_query_copy, is_end)
        self._states[self.op(opcodes.PROBE, attribute=Probe())] = state
        self.site = latest

    def _set_local(self, name: Token, local: Local, value: Value) -> None:
        super()._set_local(name, local, value)
        self._in_scope.setdefault(local, next_serial())

    def join(
        self, target: JumpTarget, token: Token, origin: Token, description: str, *, blame_jumps: bool = False
    ) -> None:
        super().join(target, token, origin, description, blame_jumps=blame_jumps)
        self._end_scopes(target.first_serial)

    def _end_scopes(self, serial: int) -> None:
        """Forgets the locals that were declared inside a structure, which began at this serial."""
        self._in_scope = {local: declared for local, declared in self._in_scope.items() if declared < serial}
