"""One walk over symbolic values, which checks a word's stack and yields its graph.

The checker and the compiler cannot disagree, because only this, with `stepper` and `flow`, knows the stack.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from warpforth import limits
from warpforth.frontend.syntax.assignments import Assigned, assigned_within
from warpforth.frontend.syntax.lexer import Token
from warpforth.frontend.syntax.steps import Step
from warpforth.frontend.walk.events import UNKNOWN, Snapshot, Trace, Use
from warpforth.frontend.walk.flow import Era, Exits, OpenLoop
from warpforth.frontend.walk.stepper import NeedsMoreInputsError, Stepper
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Const, Exit, Value
from warpforth.ir.types import Precision
from warpforth.meter import ExhaustedError, Meter
from warpforth.words import control
from warpforth.words.entry import Word

_FIRST_GUESS_OF_INPUTS = 6


def walk_top_level(steps: Sequence[Step], precision: Precision, most_cells: int = limits.STACK_CELLS) -> Trace:
    return _walk(steps, None, precision, Meter(most_cells))


def walk_definition(steps: Sequence[Step], input_names: Sequence[str], precision: Precision, most_cells: int) -> Trace:
    """The word takes at least as many inputs as it has names for."""
    return _walk(steps, input_names, precision, Meter(most_cells))


def walk_again(steps: Sequence[Step], trace: Trace) -> Trace:
    """Also takes the snapshots that an editor shows, which checking has no time for."""
    cells = Meter(0 if trace.cells.is_exhausted else limits.STACK_CELLS)
    again = _walk(steps, trace.input_names, trace.precision, cells, takes_snapshots=True)
    again.snapshots += [None] * (len(steps) + 1 - len(again.snapshots))
    cells.most = math.inf  # checking has shown what the analyses cost
    return again


def _walk(
    steps: Sequence[Step],
    input_names: Sequence[str] | None,
    precision: Precision,
    cells: Meter,
    *,
    takes_snapshots: bool = False,
) -> Trace:
    """Starts from two guesses, and walks again in the rare case that one was wrong.

    A definition is given some inputs, and keeps those that it touches. The index of a `PICK` that
    comes round a loop is taken to be unchanged by the loop.
    """
    spare = 0 if input_names is None else max(_FIRST_GUESS_OF_INPUTS, len(input_names))
    dynamic: set[Token] = set()
    while True:
        walker = _Walker(Trace(precision, cells, input_names=input_names), spare, dynamic)
        try:
            trace = walker.run(steps, takes_snapshots)
            wrong = {token for token, param in walker.presumed if param not in trace.unchanged} - dynamic
            if not wrong:
                return trace
            cells.spend(len(steps))
            dynamic |= wrong
        except NeedsMoreInputsError:
            spare = min(spare * 4, limits.STACK_DEPTH)
        except ExhaustedError:
            return walker.trace.abandoned(walker.site or steps[0].token)


@dataclass(eq=False)
class _Branching:
    """An `IF`, `ELSE` or `WHILE` that waits for its `THEN`."""

    exits: Exits
    origin: Token  # of the path that is being walked
    skip: Branch | None = None  # after `IF ... ELSE`, the jump over the first arm


class _Walker(Stepper):
    def __init__(self, trace: Trace, spare: int, dynamic: set[Token]) -> None:
        super().__init__(trace, spare, dynamic)
        self._assigned: Mapping[Token, Assigned] = {}
        self._returns = self.exits(())
        self._branchings: list[_Branching] = []
        self._loops: list[OpenLoop] = []
        self._skips: dict[Token, Exits] = {}

    def run(self, steps: Sequence[Step], takes_snapshots: bool) -> Trace:
        self._assigned = assigned_within(steps, self.trace.cells)
        self.trace.cells.spend(max(len(self._inputs) - _FIRST_GUESS_OF_INPUTS, 0))
        for token, meaning in steps:
            if takes_snapshots:
                self._take_snapshot()
            self.site = token
            if type(meaning) is Word and meaning in _STRUCTURES:
                _STRUCTURES[meaning](self, token)
            elif self.reachable:
                self._step(token, meaning)
                self._deepest = max(self._deepest, len(self.stack))
                if self._deepest - self._untouched > limits.STACK_DEPTH:
                    self._overflow(token)
            if self._fell_short:
                self._made_up, self._fell_short = set(self.stack), False
        if takes_snapshots:
            self._take_snapshot()
        if steps:
            self.arrive(self._returns, self.site, self.site, "the word's end", blame_jumps=True)
        trace = self.trace
        trace.effect_is_known = self.era is self.first_era
        trace.spare = set(self._inputs[: self._untouched])
        trace.inputs = self._inputs[self._untouched :]
        trace.outputs = self.stack[self._untouched :] if self.reachable else []
        return trace

    def _take_snapshot(self) -> None:
        indices = [index for index, _ in self._counted.values()]
        snapshot = Snapshot(self.stack.copy(), self.era.bottomless, indices)
        self.trace.snapshots.append(snapshot if self.reachable else None)

    def _take_integers(self, token: Token, word: Word) -> list[Value]:
        if not self.reachable:
            return [UNKNOWN] * len(word.inputs)
        args = self._take(token, word.inputs)
        self.trace.events.append(Use(token, word, args, ()))
        return args

    def _jump_on_flag(self, token: Token, word: Word, exits: Exits, test: opcodes.Opcode, role: str) -> None:
        (flag,) = self._take_integers(token, word)
        if self.reachable:
            self.jump(exits, token, role, self.op(test, flag, 0))

    def _if(self, token: Token) -> None:
        (flag,) = self._take_integers(token, control.IF)
        condition = self.op(opcodes.EQ, flag, 0) if self.reachable else None
        self._branchings.append(_Branching(self.exits(self._assigned[token]), token))
        self.jump(self._branchings[-1].exits, token, "skipping the `IF`", condition)

    def _else(self, token: Token) -> None:
        first = self._branchings.pop()
        second = _Branching(first.exits.sibling(), token)
        self.jump(second.exits, first.origin, "this arm")
        self.arrive(first.exits, token, first.origin, "")
        if first.exits.edges and first.exits.block.body[0] is first.exits.edges[0].branch:
            second.skip = first.exits.edges[0].branch
        self._branchings.append(second)

    def _then(self, token: Token) -> None:
        branching = self._branchings.pop()
        if branching.skip and branching.exits.edges and not self.reachable:
            self._put_leaving_arm_first(branching.skip, branching.exits)
        self.arrive(branching.exits, token, branching.origin, "this arm")

    def _put_leaving_arm_first(self, skip: Branch, exits: Exits) -> None:
        """Threads that end in an `ELSE` arm must be gone before the others reach a barrier in the first."""
        assert isinstance(skip.target, Block) and skip.condition
        staying, leaving = skip.target.body[1:], self.body[exits.start + 1 :]
        del self.body[exits.start :]
        skip.condition = self.op(opcodes.NOT, skip.condition)
        skip.target.body = [skip, *leaving]
        self.body += [skip.target, *staying]

    def _begin(self, token: Token) -> None:
        self._loops.append(self.open_loop(token, self._assigned[token]))

    def _while(self, token: Token) -> None:
        self._branchings.append(_Branching(self._loops[-1].region.sibling(), token))
        self._jump_on_flag(token, control.WHILE, self._branchings[-1].exits, opcodes.EQ, "leaving here")

    def _until(self, token: Token) -> None:
        self._jump_on_flag(token, control.UNTIL, self._loops[-1].region, opcodes.NE, "the loop's end")
        self._end_loop(token, self._loops[-1].region)

    def _repeat(self, token: Token) -> None:
        self._end_loop(token, self._branchings.pop().exits)

    def _again(self, token: Token) -> None:
        self._end_loop(token, self._loops[-1].region)

    def _case(self, token: Token) -> None:
        self._branchings.append(_Branching(self.exits(self._assigned[token]), token))

    def _of(self, token: Token) -> None:
        selector, choice = self._take_integers(token, control.OF)
        differs = self.op(opcodes.NE, selector, choice) if self.reachable else None
        self._branchings.append(_Branching(self.exits(self._assigned[token]), token))
        self.stack.append(selector)
        self.jump(self._branchings[-1].exits, token, "", differs)
        self.stack.pop()

    def _endof(self, token: Token) -> None:
        arm = self._branchings.pop()
        self.jump(self._branchings[-1].exits, arm.origin, "this arm")
        self.arrive(arm.exits, token, token, "")

    def _endcase(self, token: Token) -> None:
        if self.reachable:
            self._take(token, control.ENDCASE.inputs)
        case = self._branchings.pop()
        self.arrive(case.exits, token, case.origin, "matching nothing")

    def _do(self, token: Token, skips_if: opcodes.Opcode | None = None) -> None:
        limit, start = self._take_integers(token, control.DO)
        if skips_if and self.reachable:
            # Once the index is below the limit, `+DO` ends just where `DO` would.
            is_empty = self.op(skips_if, start, limit)
            self._skips[token] = self.exits(self._assigned[token])
            self.jump(self._skips[token], token, "skipping the loop", is_empty)
        opened = self.open_loop(token, self._assigned[token])
        index = self.carry(opened.loop, start) if opened.loop else UNKNOWN
        if opened.loop:
            opened.loop.unrolls, opened.loop.starts_below_limit = self._unrolls_next_loop, skips_if is opcodes.GE
        self._unrolls_next_loop = False
        self._name(index, "index")
        self._loops.append(opened)
        self._counted[token] = (index, limit)

    def _loop(self, token: Token, step: Value | None = None) -> None:
        opened = self._loops[-1]
        index, limit = self._counted.pop(opened.opener)
        following = None
        if self.reachable:
            step = step or Const(1)
            crossed = self.op(opcodes.CROSSES_LIMIT, index, limit, step)
            self.jump(opened.region, token, "the loop's end", crossed)
            following = self.op(opcodes.ADD, index, step)
        self._end_loop(token, opened.region, following)
        if skip := self._skips.pop(opened.opener, None):
            self.arrive(skip, token, token, "the loop's end")

    def _plus_loop(self, token: Token) -> None:
        self._loop(token, *self._take_integers(token, control.PLUS_LOOP))

    def _end_loop(self, token: Token, exits: Exits, next_index: Value | None = None) -> None:
        opened = self._loops.pop()
        self.close_loop(opened, token, next_index)
        if self.era is not opened.era and opened.loop and opened.loop.back_edge:
            # The depth at every way out depends on an iteration whose effect is wrong or unknown.
            for pending in (exits, self._returns, *(each.exits for each in self._branchings)):
                self.trace.cells.spend(len(pending.edges) // 8)
                for edge in pending.edges:
                    if edge.serial > opened.region.first_serial:
                        edge.era = Era(bottomless=True)
        self.arrive(exits, token, token, "the loop's end", blame_jumps=True)
        if self._branchings and self._branchings[-1].exits.first_serial == opened.region.first_serial:
            self._branchings[-1].origin = token

    def _leave(self, token: Token) -> None:
        innermost = next(each for each in reversed(self._loops) if each.opener in self._counted)
        self.jump(innermost.region, token, "this path")

    def _exit(self, token: Token) -> None:
        if self._in_definition:
            self.jump(self._returns, token, "this path")
        elif self.reachable:
            self.body.append(Exit(token))
            self.reachable = False


_STRUCTURES: dict[Word, Callable[[_Walker, Token], None]] = {
    control.IF: _Walker._if,
    control.ELSE: _Walker._else,
    control.THEN: _Walker._then,
    control.BEGIN: _Walker._begin,
    control.WHILE: _Walker._while,
    control.UNTIL: _Walker._until,
    control.REPEAT: _Walker._repeat,
    control.AGAIN: _Walker._again,
    control.CASE: _Walker._case,
    control.OF: _Walker._of,
    control.ENDOF: _Walker._endof,
    control.ENDCASE: _Walker._endcase,
    control.DO: _Walker._do,
    control.QUERY_DO: partial(_Walker._do, skips_if=opcodes.EQ),
    control.PLUS_DO: partial(_Walker._do, skips_if=opcodes.GE),
    control.LOOP: _Walker._loop,
    control.PLUS_LOOP: _Walker._plus_loop,
    control.LEAVE: _Walker._leave,
    control.EXIT: _Walker._exit,
}
