"""One walk over symbolic values, which checks a word's stack and yields its graph.

The checker and the compiler cannot disagree, because this is the only code that knows the stack.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from warpforth import limits
from warpforth.frontend.events import UNKNOWN, DynamicIndex, Snapshot, TooDeep, Trace, Underflow, Use
from warpforth.frontend.flow import Era, Exits, Flow, OpenLoop
from warpforth.frontend.lexer import Token
from warpforth.frontend.steps import Gap, Index, Local, Locals, Meaning, Step
from warpforth.frontend.summary import UserWord
from warpforth.ir import opcodes
from warpforth.ir.builder import fold
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Op, Value, integer_of
from warpforth.ir.types import Array, Scalar
from warpforth.words import control, stack
from warpforth.words.entry import Primitive, Shuffle, Word

_FIRST_GUESS_OF_INPUTS = 6
_LARGEST_INDEX_EXPRESSION = 64


def walk_top_level(steps: Sequence[Step]) -> Trace:
    return _walk(steps, None)


def walk_definition(steps: Sequence[Step], input_names: Sequence[str]) -> Trace:
    """The word takes at least as many inputs as it has names for."""
    return _walk(steps, input_names)


def walk_again(steps: Sequence[Step], trace: Trace) -> Trace:
    """Also takes the snapshots that an editor shows, which checking has no time for."""
    return _walk(steps, trace.input_names, takes_snapshots=True)


class _NeedsMoreInputsError(Exception):
    pass


def _walk(steps: Sequence[Step], input_names: Sequence[str] | None, *, takes_snapshots: bool = False) -> Trace:
    """Starts from two guesses, and walks again in the rare case that one was wrong.

    A definition is given some inputs, and keeps those that it touches. The index of a `PICK` that
    comes round a loop is taken to be unchanged by the loop.
    """
    spare = 0 if input_names is None else max(_FIRST_GUESS_OF_INPUTS, len(input_names))
    dynamic: set[Token] = set()
    while True:
        walker = _Walker(spare, input_names, dynamic)
        try:
            trace = walker.run(steps, takes_snapshots)
        except _NeedsMoreInputsError:
            spare = min(spare * 4, limits.STACK_DEPTH)
            continue
        wrong = {token for token, param in walker.presumed if param not in trace.unchanged} - dynamic
        if not wrong:
            return trace
        dynamic |= wrong


@dataclass(eq=False)
class _Branching:
    """An `IF`, `ELSE` or `WHILE` that waits for its `THEN`."""

    exits: Exits
    origin: Token  # of the path that is being walked
    skip: Branch | None = None  # after `IF ... ELSE`, the jump over the first arm


class _Walker(Flow):
    def __init__(self, spare: int, input_names: Sequence[str] | None, dynamic: set[Token]) -> None:
        self._inputs = [Value() for _ in range(spare)]
        super().__init__(Trace(input_names=input_names), self._inputs.copy())
        self.presumed: list[tuple[Token, Value]] = []
        self._in_definition = input_names is not None
        self._untouched = spare - len(input_names or ())
        self.trace.names.update(zip(self._inputs[self._untouched :], input_names or (), strict=True))
        self._dynamic = dynamic
        self._returns = self.exits()
        self._branchings: list[_Branching] = []
        self._loops: list[OpenLoop] = []
        self._counted: dict[Token, tuple[Value, Value]] = {}
        # What the last underflow left. A word that runs short on these is part of the same mistake.
        self._made_up: set[Value] = set()
        self._fell_short = False

    def run(self, steps: Sequence[Step], takes_snapshots: bool) -> Trace:
        deepest_stack = len(self._inputs) + limits.STACK_DEPTH
        for token, meaning in steps:
            if takes_snapshots:
                self._take_snapshot()
            self.site = token
            if type(meaning) is Word and meaning in _STRUCTURES:
                _STRUCTURES[meaning](self, token)
            elif self.reachable:
                self._step(token, meaning)
                if len(self.stack) > deepest_stack:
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

    def _overflow(self, token: Token) -> None:
        if not any(isinstance(error, TooDeep) for error in self.trace.errors):
            self.trace.errors.append(TooDeep(token))
        self.lose_track()

    def _step(self, token: Token, meaning: Meaning) -> None:
        if isinstance(meaning, Primitive):
            args = self._take(token, meaning.inputs)
            result = meaning.meaning(self, *args)
            results = [result][: len(meaning.outputs)] if isinstance(result, Value) else list(result)
            self.stack += results
            self.trace.events.append(Use(token, meaning, args, results))
        elif isinstance(meaning, Shuffle):
            args = self._take(token, meaning.inputs)
            self.stack += [args[position] for position in meaning.order]
        elif isinstance(meaning, UserWord):
            self._call(token, meaning)
        elif isinstance(meaning, Locals):
            args = self._take(token, [local.token.text for local in meaning.names])
            for local, value in zip(meaning.names, args, strict=True):
                self.trace.locals[local.token] = value
                self._name(value, local.token.text)
        elif meaning is stack.PICK or meaning is stack.ROLL:
            self._reach(token, keep=meaning is stack.PICK)
        elif meaning is Gap.EFFECT:
            self.lose_track()
        elif meaning is not control.UNLOOP:
            self.stack.append(self._value(token, meaning))

    def _value(self, token: Token, meaning: Meaning) -> Value:
        if isinstance(meaning, (int, float)):
            literal = Const(meaning)
            self.trace.literals[literal] = token
            return literal
        if isinstance(meaning, Local):
            return self.trace.locals.get(meaning.token, UNKNOWN)
        if isinstance(meaning, Index):
            return self._counted[meaning.opener][0]
        if isinstance(meaning, (Scalar, Array)):
            value = self.op(opcodes.PARAM if isinstance(meaning, Scalar) else opcodes.ADDRESS, attribute=meaning)
            self._name(value, meaning.name)
            return value
        return UNKNOWN

    def _name(self, value: Value, name: str | None) -> None:
        if name and value is not UNKNOWN:
            self.trace.names[value] = name

    def _require(self, token: Token, needed: int, wanted: Sequence[str] = ()) -> bool:
        """Makes sure of `needed` values. Returns False, having given up on the stack, if that is absurd."""
        below = len(self.stack) - needed
        if self.era is self.first_era and 0 <= below < self._untouched:
            self._untouched, self.trace.deepest = below, token
        if below >= 0:
            return True
        if self._in_definition and self.era is self.first_era:
            if len(self._inputs) < limits.STACK_DEPTH:
                raise _NeedsMoreInputsError
            self._overflow(token)
        elif not self._in_definition and not self.era.bottomless:
            if self._made_up.isdisjoint(self.stack):
                self.trace.errors.append(Underflow(token, wanted, needed, self.stack.copy()))
            self._fell_short = True
        self.era = Era(self.era.bottomless)
        if needed > limits.STACK_DEPTH and not wanted:
            self.lose_track()
            return False
        self.stack[:0] = [UNKNOWN] * (needed - len(self.stack))
        return True

    def _take(self, token: Token, wanted: Sequence[str]) -> list[Value]:
        if len(self.stack) - len(wanted) < self._untouched:
            self._require(token, len(wanted), wanted)
        below = len(self.stack) - len(wanted)
        args = self.stack[below:]
        del self.stack[below:]
        return args

    def _call(self, token: Token, word: UserWord) -> None:
        summary = word.summary
        if summary is None:
            return self.lose_track()
        args = self._take(token, [name or "x" for name in summary.inputs])
        if not summary.is_inferred:
            return self.stack.extend([UNKNOWN] * len(summary.outputs))
        results = [Value() for _ in summary.outputs]
        self.body.append(Call(word, args, results, token))
        for value, output in zip(results, summary.outputs, strict=True):
            if output.same_as_input is not None:
                self.stack.append(args[-1 - output.same_as_input])
            else:
                self.stack.append(value if output.constant is None else Const(output.constant))
                self._name(self.stack[-1], output.name)
        return self.trace.events.append(Use(token, word, args, results))

    def _reach(self, token: Token, *, keep: bool) -> None:
        (operand,) = self._take(token, ["u"])
        index = None if token in self._dynamic else self._presume_constant(token, operand)
        if index is None:
            if operand is not UNKNOWN and not self.era.bottomless:
                self.trace.errors.append(DynamicIndex(token))
            self.lose_track()
        elif index < 0:
            self.trace.errors.append(Underflow(token, (), index + 1, self.stack.copy()))
            self.lose_track()
        elif self._require(token, index + 1):
            self.stack.append(self.stack[-1 - index] if keep else self.stack.pop(-1 - index))

    def _presume_constant(self, token: Token, operand: Value) -> int | None:
        budget = _LARGEST_INDEX_EXPRESSION

        def constant(value: Value) -> Value:
            nonlocal budget
            while value in self.inits:
                self.presumed.append((token, value))
                value = self.inits[value]
            budget -= 1
            if isinstance(value, Op) and budget > 0:
                return fold(value.opcode, [constant(arg) for arg in value.args]) or value
            return value

        return integer_of(constant(operand))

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
        self._branchings.append(_Branching(self.exits(), token))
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
        self._loops.append(self.open_loop(token))

    def _while(self, token: Token) -> None:
        self._branchings.append(_Branching(self._loops[-1].region.sibling(), token))
        self._jump_on_flag(token, control.WHILE, self._branchings[-1].exits, opcodes.EQ, "leaving here")

    def _until(self, token: Token) -> None:
        self._jump_on_flag(token, control.UNTIL, self._loops[-1].region, opcodes.NE, "the loop's end")
        self._end_loop(token, self._loops[-1].region)

    def _repeat(self, token: Token) -> None:
        self._end_loop(token, self._branchings.pop().exits)

    def _do(self, token: Token) -> None:
        limit, start = self._take_integers(token, control.DO)
        opened = self.open_loop(token)
        index = self.carry(opened.loop, start) if opened.loop else UNKNOWN
        self._name(index, "index")
        self._loops.append(opened)
        self._counted[token] = (index, limit)

    def _loop(self, token: Token, step: Value | None = None) -> None:
        opened = self._loops[-1]
        index, limit = self._counted.pop(opened.opener)
        following = None
        if self.reachable:
            step = step or Const(1)
            crossed = self.op(opcodes.CROSSED, index, limit, step)
            self.jump(opened.region, token, "the loop's end", crossed)
            following = self.op(opcodes.ADD, index, step)
        self._end_loop(token, opened.region, following)

    def _plus_loop(self, token: Token) -> None:
        self._loop(token, *self._take_integers(token, control.PLUS_LOOP))

    def _end_loop(self, token: Token, exits: Exits, next_index: Value | None = None) -> None:
        opened = self._loops.pop()
        self.close_loop(opened, token, next_index)
        if self.era is not opened.era and opened.loop and opened.loop.back_edge:
            # The depth at every way out depends on an iteration whose effect is wrong or unknown.
            for pending in (exits, self._returns, *(each.exits for each in self._branchings)):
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
    control.DO: _Walker._do,
    control.LOOP: _Walker._loop,
    control.PLUS_LOOP: _Walker._plus_loop,
    control.LEAVE: _Walker._leave,
    control.EXIT: _Walker._exit,
}
