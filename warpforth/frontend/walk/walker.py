"""The walk's entry points, and its handling of control words.

Only the walk knows the stack. It both checks the code and builds the graph, so the checker and the compiler cannot
disagree.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

from warpforth import limits
from warpforth.frontend.syntax.assignments import Assigned, assigned_within
from warpforth.frontend.syntax.resolved_tokens import Assignment, Local, ResolvedToken
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.control_flow import DepthBaseline, JumpTarget, OpenLoop
from warpforth.frontend.walk.graph import UNKNOWN, Snapshot, UnitGraph, Use
from warpforth.frontend.walk.ptx_choice import add_ptx
from warpforth.frontend.walk.stack_errors import AssignedInEach, UnequalEach
from warpforth.frontend.walk.straight_line import NeedsMoreInputsError, StraightLineWalker
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Const, Exit, Value
from warpforth.ir.types import Precision
from warpforth.meter import ExhaustedError, Meter
from warpforth.words import VOCABULARY, control, stack
from warpforth.words.word import Word

_INITIAL_INPUTS = 6
_LONG_UNIT = range(1000, 200_000)  # tokens
_SHALLOW_STACK = 64
_IS_ZERO = VOCABULARY["0="]


def walk_top_level(
    resolved: Sequence[ResolvedToken], precision: Precision, max_cost: int = limits.STACK_CELLS
) -> UnitGraph:
    """Walks code that starts with an empty stack: a kernel's top-level code, or an expression."""
    return walk_unit(resolved, None, precision, Meter(max_cost))


def walk_definition(
    resolved: Sequence[ResolvedToken], input_names: Sequence[str], precision: Precision, max_cost: int
) -> UnitGraph:
    """Walks a definition's body, and infers its inputs. It has at least one for each of `input_names`."""
    return walk_unit(resolved, input_names, precision, Meter(max_cost))


def walk_with_snapshots(resolved: Sequence[ResolvedToken], graph: UnitGraph) -> UnitGraph:
    """Returns a checked unit's graph with the stack at each token. Most units are walked again for that."""
    if graph.snapshots and graph.walked is resolved:
        return graph
    cost = Meter(0 if graph.cost.is_exhausted else limits.STACK_CELLS)
    again = walk_unit(resolved, graph.input_names, graph.precision, cost, takes_snapshots=True)
    if graph.ptx:
        add_ptx(again, graph.ptx)
    again.snapshots += [None] * (len(resolved) + 1 - len(again.snapshots))
    cost.limit = math.inf  # checking the unit has already shown that its analyses are affordable
    return again


def walk_unit(
    resolved: Sequence[ResolvedToken],
    input_names: Sequence[str] | None,
    precision: Precision,
    cost: Meter,
    new_walker: Callable[[UnitGraph, int, set[Token]], "Walker"] | None = None,
    *,
    takes_snapshots: bool = False,
) -> UnitGraph:
    """Walks a unit under two assumptions, and restarts in the rare case that one proves wrong.

    The first is that a definition takes at most `_INITIAL_INPUTS` inputs. The second is that no loop changes the index
    of a `PICK` or a `ROLL`, or the count of a `[]MOVE`, inside it.
    """
    input_count = 0 if input_names is None else max(_INITIAL_INPUTS, len(input_names))
    dynamic_tokens: set[Token] = set()
    while True:
        walker = (new_walker or Walker)(
            UnitGraph(precision, cost, input_names=input_names), input_count, dynamic_tokens
        )
        try:
            graph = walker.run(resolved, takes_snapshots)
            wrong = {
                token for token, param in walker.assumed_invariant if param not in graph.unchanged
            } - dynamic_tokens
            if not wrong:
                return graph
            cost.spend(len(resolved))
            dynamic_tokens |= wrong
        except NeedsMoreInputsError:
            input_count = min(input_count * 4, limits.STACK_DEPTH)
        except ExhaustedError:
            return walker.graph.abandoned(walker.site or resolved[0].token)


@dataclass(eq=False)
class _Conditional:
    """An `IF`, `ELSE`, `WHILE`, `CASE` or `OF` whose closing word has not come yet."""

    target: JumpTarget
    origin: Token  # the word that starts the arm that is being walked
    skip: Branch | None = None  # after `IF ... ELSE`, the jump over the first arm


@dataclass(eq=False)
class _OpenEach:
    """An `EACH` whose `ENDEACH` has not come yet, with the state in which its code starts."""

    opener: Token
    start: Value  # its operation
    stack: list[Value]
    returns: list[Value]
    baseline: DepthBaseline
    outer_locals: set[Local]  # that `TO` changes inside it


class Walker(StraightLineWalker):
    """Walks a unit's tokens in order, with a method for each control word."""

    def __init__(self, graph: UnitGraph, input_count: int, dynamic_tokens: set[Token]) -> None:
        super().__init__(graph, input_count, dynamic_tokens)
        self._resolved: Sequence[ResolvedToken] = ()
        self._assigned: Mapping[Token, Assigned] = {}
        self._end = self.new_target(())
        self._conditionals: list[_Conditional] = []
        self._loops: list[OpenLoop] = []
        self._eaches: list[_OpenEach] = []
        self._loop_skips: dict[Token, JumpTarget] = {}
        # From a `?DUP` to its branch: the test of the flag that holds where `?DUP` would have made no copy.
        self._lacks_copy_if: opcodes.Opcode | None = None

    def run(self, resolved: Sequence[ResolvedToken], takes_snapshots: bool) -> UnitGraph:
        self._resolved, self._assigned = resolved, assigned_within(resolved, self.graph.cost)
        self.graph.cost.spend(max(len(self._inputs) - _INITIAL_INPUTS, 0))
        # An editor shows a few lines of a long unit after every edit, and must not have to walk all of it again.
        max_depth = math.inf if takes_snapshots else _SHALLOW_STACK
        takes_snapshots |= len(resolved) in _LONG_UNIT
        for token, meaning in resolved:
            if takes_snapshots and len(self.stack) + len(self.returns) > max_depth:
                takes_snapshots, self.graph.snapshots = False, []
            if takes_snapshots:
                self._take_snapshot()
            self.site = token
            if type(meaning) is Word and meaning in _CONTROL_HANDLERS:
                _CONTROL_HANDLERS[meaning](self, token)
                self._unlooped *= self.reachable
            elif self.reachable:
                self._apply(token, meaning)
                if self._lacks_copy_if and meaning is _IS_ZERO:
                    self._lacks_copy_if = opcodes.NE
                if len(self.stack) > self._max_depth:
                    self._max_depth = len(self.stack)
                if self._max_depth - self._untouched > limits.STACK_DEPTH:
                    self._overflow(token)
            if self._has_underflowed:
                self._after_underflow, self._has_underflowed = set(self.stack), False
        if takes_snapshots:
            self._take_snapshot()
        self._require_empty_returns(None)
        if resolved:
            self.join(self._end, self.site, self.site, "the word's end", blame_jumps=True)
        graph = self.graph
        graph.walked = resolved
        graph.effect_is_known = self.baseline is self.first_baseline
        graph.untouched_inputs = set(self._inputs[: self._untouched])
        graph.inputs = self._inputs[self._untouched :]
        graph.outputs = self.stack[self._untouched :] if self.reachable else []
        return graph

    def _take_snapshot(self) -> None:
        indices = [index for index, _ in self._counted_loops.values()] if self._counted_loops else ()
        snapshot = Snapshot(self.stack.copy(), self.baseline.is_unknown, indices, tuple(self.returns))
        self.graph.snapshots.append(snapshot if self.reachable else None)

    def _pop_integers(self, token: Token, word: Word) -> list[Value]:
        if not self.reachable:
            return [UNKNOWN] * len(word.inputs)
        args = self._pop(token, word.inputs)
        self.graph.uses_and_merges.append(Use(token, word, args, (), self.stack[-1] if self.stack else None))
        return args

    def _jump_on_flag(
        self, token: Token, word: Word, target: JumpTarget, test: opcodes.Opcode, description: str
    ) -> None:
        (flag,) = self._pop_integers(token, word)
        if self.reachable:
            self._branch(target, token, description, self.op(test, flag, 0), test)

    def _query_dup(self, token: Token) -> None:
        if self.reachable:
            self.stack += self._pop_integers(token, stack.QUERY_DUP) * 2
            self._lacks_copy_if = opcodes.EQ

    def _branch(
        self, target: JumpTarget, token: Token, description: str, condition: Value | None, test: opcodes.Opcode
    ) -> None:
        """Jumps if a flag meets a test against zero. After `?DUP`, the path on which the value is zero drops it."""
        lacks_copy_if, self._lacks_copy_if = self._lacks_copy_if, None
        kept = self._pop(token, ["n"]) if lacks_copy_if is test else []
        self.jump(target, token, description, condition)
        self.stack += kept
        if lacks_copy_if and not kept:
            self._pop(token, ["n"])

    def _if(self, token: Token) -> None:
        (flag,) = self._pop_integers(token, control.IF)
        condition = self.op(opcodes.EQ, flag, 0) if self.reachable else None
        self._conditionals.append(_Conditional(self.new_target(self._assigned[token]), token))
        self._branch(self._conditionals[-1].target, token, "skipping the `IF`", condition, opcodes.EQ)

    def _else(self, token: Token) -> None:
        first = self._conditionals.pop()
        second = _Conditional(first.target.sibling(), token)
        self.jump(second.target, first.origin, "this arm")
        self.join(first.target, token, first.origin, "")
        if first.target.edges and first.target.block.body[0] is first.target.edges[0].branch:
            second.skip = first.target.edges[0].branch
        self._conditionals.append(second)

    def _then(self, token: Token) -> None:
        conditional = self._conditionals.pop()
        if conditional.skip and conditional.target.edges and not self.reachable:
            self._put_leaving_arm_first(conditional.skip, conditional.target)
        self.join(conditional.target, token, conditional.origin, "this arm")

    def _put_leaving_arm_first(self, skip: Branch, target: JumpTarget) -> None:
        """Swaps the arms of an `IF` whose `ELSE` arm does not fall through.

        Threads that exit in that arm must be gone before the others reach a barrier in the first arm.
        """
        assert isinstance(skip.target, Block) and skip.condition
        staying, leaving = skip.target.body[1:], self.body[target.start + 1 :]
        del self.body[target.start :]
        skip.condition = self.op(opcodes.NOT, skip.condition)
        skip.target.body = [skip, *leaving]
        self.body += [skip.target, *staying]

    def _begin(self, token: Token) -> None:
        self._loops.append(self.open_loop(token, self._assigned[token]))

    def _while(self, token: Token) -> None:
        self._conditionals.append(_Conditional(self._loops[-1].exit.sibling(), token))
        self._jump_on_flag(token, control.WHILE, self._conditionals[-1].target, opcodes.EQ, "leaving here")

    def _until(self, token: Token) -> None:
        self._jump_on_flag(token, control.UNTIL, self._loops[-1].exit, opcodes.NE, "the loop's end")
        self._end_loop(token, self._loops[-1].exit)

    def _repeat(self, token: Token) -> None:
        self._end_loop(token, self._conditionals.pop().target)

    def _again(self, token: Token) -> None:
        self._end_loop(token, self._loops[-1].exit)

    def _case(self, token: Token) -> None:
        self._conditionals.append(_Conditional(self.new_target(self._assigned[token]), token))

    def _of(self, token: Token) -> None:
        selector, candidate = self._pop_integers(token, control.OF)
        differs = self.op(opcodes.NE, selector, candidate) if self.reachable else None
        self._conditionals.append(_Conditional(self.new_target(self._assigned[token]), token))
        self.stack.append(selector)
        self.jump(self._conditionals[-1].target, token, "", differs)
        self.stack.pop()

    def _endof(self, token: Token) -> None:
        arm = self._conditionals.pop()
        self.jump(self._conditionals[-1].target, arm.origin, "this arm")
        self.join(arm.target, token, token, "")

    def _endcase(self, token: Token) -> None:
        if self.reachable:
            self._pop(token, control.ENDCASE.inputs)
        case = self._conditionals.pop()
        self.join(case.target, token, case.origin, "matching nothing")

    def _do(self, token: Token, skips_if: opcodes.Opcode | None = None) -> None:
        limit, start = self._pop_integers(token, control.DO)
        if skips_if and self.reachable:
            # Once the index is below the limit, `+DO` ends just where `DO` would.
            is_empty = self.op(skips_if, start, limit)
            self._loop_skips[token] = self.new_target(self._assigned[token])
            self.jump(self._loop_skips[token], token, "skipping the loop", is_empty)
        opened = self.open_loop(token, self._assigned[token])
        index = self.carry(opened.loop, start) if opened.loop else UNKNOWN
        if opened.loop:
            opened.loop.unrolls, opened.loop.starts_below_limit = self._unrolls_next_loop, skips_if is opcodes.GE
        self._unrolls_next_loop = False
        self._name(index, "index")
        self._loops.append(opened)
        self._counted_loops[token] = (index, limit)
        self._loop_floors[token], self._unlooped = len(self.returns), 0

    def _loop(self, token: Token, step: Value | None = None) -> None:
        opened = self._loops[-1]
        index, limit = self._counted_loops.pop(opened.opener)
        del self._loop_floors[opened.opener]
        following, self._unlooped = None, 0
        if self.reachable:
            step = step or Const(1)
            crossed = self.op(opcodes.CROSSES_LIMIT, index, limit, step)
            self.jump(opened.exit, token, "the loop's end", crossed)
            following = self.op(opcodes.ADD, index, step)
        self._end_loop(token, opened.exit, following)
        if skip := self._loop_skips.pop(opened.opener, None):
            self.join(skip, token, token, "the loop's end")

    def _plus_loop(self, token: Token) -> None:
        self._loop(token, *self._pop_integers(token, control.PLUS_LOOP))

    def _end_loop(self, token: Token, target: JumpTarget, next_index: Value | None = None) -> None:
        opened = self._loops.pop()
        self.close_loop(opened, token, next_index)
        if self.baseline is not opened.baseline and opened.loop and opened.loop.back_edge:
            # The depth at every way out depends on an iteration whose effect is wrong or unknown.
            for pending in (target, self._end, *(each.target for each in self._conditionals)):
                self.graph.cost.spend(len(pending.edges) // 8)
                for edge in pending.edges:
                    if edge.serial > opened.exit.first_serial:
                        edge.baseline = DepthBaseline(is_unknown=True)
        self.join(target, token, token, "the loop's end", blame_jumps=True)
        if self._conditionals and self._conditionals[-1].target.first_serial == opened.exit.first_serial:
            self._conditionals[-1].origin = token

    def _leave(self, token: Token) -> None:
        innermost = next(each for each in reversed(self._loops) if each.opener in self._counted_loops)
        self.jump(innermost.exit, token, "this path")

    def _open_each(self, token: Token) -> None:
        start: Value = UNKNOWN
        if self.reachable:
            (sum,) = self._pop(token, control.EACH.inputs)
            start = self.op(opcodes.EACH, sum)
            self.stack.append(self.op(opcodes.ELEMENT, sum))
        self.graph.cost.spend(len(self.stack) + len(self.returns) + len(self._assigned[token]))
        outer = {local for local in self._assigned[token] if local in self.variables}
        self._eaches.append(_OpenEach(token, start, self.stack.copy(), self.returns.copy(), self.baseline, outer))
        self._each = token

    def _close_each(self, token: Token) -> None:
        opened = self._eaches.pop()
        self._each = self._eaches[-1].opener if self._eaches else None
        if not self.reachable:
            return
        if opened.outer_locals:
            self.graph.errors.append(AssignedInEach(self._first_assignment(opened), opened.opener))
        if not self._are_same(opened.returns, self.returns):
            self.report_returns(UnequalEach(token, opened.opener, opened.returns, self.returns, of_returns=True))
            self.returns = opened.returns
            self.forget_stack()
        if self.baseline is opened.baseline and not (self.stack and self._are_same(opened.stack[:-1], self.stack[:-1])):
            self.graph.errors.append(UnequalEach(token, opened.opener, opened.stack, self.stack))
            self.forget_stack()
        self.stack.append(self.op(opcodes.END_EACH, opened.start, *self._pop(token, control.ENDEACH.inputs)))

    def _are_same(self, before: list[Value], after: list[Value]) -> bool:
        return list(map(self.graph.resolve, before)) == list(map(self.graph.resolve, after))

    def _first_assignment(self, opened: _OpenEach) -> Token:
        inside = dropwhile(lambda each: each.token is not opened.opener, self._resolved)
        return next(each.name for _, each in inside if type(each) is Assignment and each.local in opened.outer_locals)

    def _exit(self, token: Token) -> None:
        self._require_empty_returns(token)
        if self._in_definition:
            self.jump(self._end, token, "this path")
        elif self.reachable:
            self.body.append(Exit(token))
            self.reachable = False


_CONTROL_HANDLERS: dict[Word, Callable[[Walker, Token], None]] = {
    stack.QUERY_DUP: Walker._query_dup,
    control.IF: Walker._if,
    control.ELSE: Walker._else,
    control.THEN: Walker._then,
    control.BEGIN: Walker._begin,
    control.WHILE: Walker._while,
    control.UNTIL: Walker._until,
    control.REPEAT: Walker._repeat,
    control.AGAIN: Walker._again,
    control.CASE: Walker._case,
    control.OF: Walker._of,
    control.ENDOF: Walker._endof,
    control.ENDCASE: Walker._endcase,
    control.DO: Walker._do,
    control.QUERY_DO: partial(Walker._do, skips_if=opcodes.EQ),
    control.PLUS_DO: partial(Walker._do, skips_if=opcodes.GE),
    control.LOOP: Walker._loop,
    control.PLUS_LOOP: Walker._plus_loop,
    control.LEAVE: Walker._leave,
    control.EXIT: Walker._exit,
    control.EACH: Walker._open_each,
    control.ENDEACH: Walker._close_each,
}
