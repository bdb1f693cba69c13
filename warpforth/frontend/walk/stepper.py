"""The part of the walk that takes one step at a time along a path: words, literals, locals and calls."""

from collections.abc import Sequence

from warpforth import limits
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.lexer import Token
from warpforth.frontend.syntax.literals import for_narrowing
from warpforth.frontend.syntax.steps import Assignment, Constant, Gap, Index, Local, Locals, Meaning, Naming
from warpforth.frontend.walk.events import UNKNOWN, BadCount, DynamicIndex, TooDeep, Trace, Underflow, Use
from warpforth.frontend.walk.flow import Era, Flow
from warpforth.ir import opcodes
from warpforth.ir.attributes import Printout
from warpforth.ir.builder import fold
from warpforth.ir.nodes import Call, Const, Op, Value, integer_of
from warpforth.ir.types import Array, Scalar
from warpforth.words import control, debugging, stack
from warpforth.words.entry import Primitive, Shuffle

_LARGEST_INDEX_EXPRESSION = 64
_FLOAT_LOCAL = Primitive("F:", "f --", "Gives a value to a local that is declared a float.", lambda build, value: ())


class NeedsMoreInputsError(Exception):
    pass


class Stepper(Flow):
    def __init__(self, trace: Trace, spare: int, dynamic: set[Token]) -> None:
        self._inputs, input_names = [Value() for _ in range(spare)], trace.input_names
        super().__init__(trace, self._inputs.copy())
        self._unrolls_next_loop = False
        self.presumed: list[tuple[Token, Value]] = []
        self._in_definition = input_names is not None
        self._untouched = spare - len(input_names or ())
        self.trace.names.update(zip(self._inputs[self._untouched :], input_names or (), strict=True))
        self._dynamic = dynamic
        self._counted: dict[Token, tuple[Value, Value]] = {}
        # What the last underflow left. A word that runs short on these is part of the same mistake.
        self._made_up: set[Value] = set()
        self._fell_short = self._has_overflowed = False
        self._deepest = 0  # the stack has been, with the spare values below the inputs

    def _overflow(self, token: Token) -> None:
        if not self._has_overflowed:
            self._has_overflowed = True
            self.trace.errors.append(TooDeep(token))
        self._deepest = 0
        self.lose_track()

    def _step(self, token: Token, meaning: Meaning) -> None:
        if isinstance(meaning, Primitive):
            args = self._take(token, meaning.inputs)
            if meaning.takes_a_count:
                args[-1] = self._count(token, args[-1])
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
            taken = meaning.names[: len(meaning.names) - meaning.zeroed]
            args = self._take(token, [local.token.text for local in taken])
            args += [Const(0.0 if local.is_float else 0) for local in meaning.names[len(taken) :]]
            for local, value in zip(meaning.names, args, strict=True):
                self.trace.locals[local.token] = value
                self._set(local.token, local, value)
        elif isinstance(meaning, Assignment):
            self._set(meaning.name, meaning.local, *self._take(token, control.TO.inputs))
        elif isinstance(meaning, Naming):
            self._take(token, control.CONSTANT.inputs)
        elif meaning is control.UNROLL:
            self._unrolls_next_loop = True
        elif meaning is debugging.SHOW_STACK:
            self.trace.shows_stack = True
            self.trace.cells.spend(len(self.stack))
            self.op(opcodes.PRINT, *self.stack, attribute=Printout(len(self.stack)))
        elif meaning is stack.PICK or meaning is stack.ROLL:
            self._reach(token, keep=meaning is stack.PICK)
        elif meaning is Gap.EFFECT:
            self.lose_track()
        elif meaning is not control.UNLOOP:
            self.stack.append(self._value(token, meaning))

    def _value(self, token: Token, meaning: Meaning) -> Value:
        if isinstance(meaning, (int, float)):
            is_narrowed = isinstance(meaning, float) and self.trace.precision.is_single
            literal = Const(for_narrowing(token.text, meaning) if is_narrowed else meaning)
            self.trace.literals[literal] = token
            return literal
        if isinstance(meaning, Constant):
            constant = Const(meaning.value)
            self._name(constant, meaning.name)
            self.trace.named_constants.add(constant)
            return constant
        if isinstance(meaning, Local):
            return (
                self.variables.get(meaning) if meaning.is_assigned else self.trace.locals.get(meaning.token)
            ) or UNKNOWN
        if isinstance(meaning, Index):
            return self._counted[meaning.opener][0]
        if isinstance(meaning, (Scalar, Array)):
            value = self.op(opcodes.PARAM if isinstance(meaning, Scalar) else opcodes.ADDRESS, attribute=meaning)
            self._name(value, meaning.name)
            return value
        return UNKNOWN

    def _set(self, name: Token, local: Local, value: Value) -> None:
        if local.is_float:
            self.trace.events.append(Use(name, _FLOAT_LOCAL, [value], ()))
        self._name(value, local.token.text)
        if local.is_assigned:
            self.variables[local] = value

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
        self.trace.cells.spend(min(needed, limits.STACK_DEPTH))
        if self._in_definition and self.era is self.first_era:
            if len(self._inputs) < limits.STACK_DEPTH:
                raise NeedsMoreInputsError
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
        self.trace.cells.spend(summary.size + len(self.stack) * summary.shows_stack)
        args = self._take(token, [name or "x" for name in summary.inputs])
        if not summary.is_inferred:
            return self.stack.extend([UNKNOWN] * len(summary.outputs))
        results = [Value() for _ in summary.outputs]
        self.trace.shows_stack |= summary.shows_stack
        self.body.append(Call(word, args, results, token, self.stack.copy() if summary.shows_stack else ()))
        for value, output in zip(results, summary.outputs, strict=True):
            if output.same_as_input is not None:
                self.stack.append(args[-1 - output.same_as_input])
            else:
                self.stack.append(value if output.constant is None else Const(output.constant))
                if output.constant is not None:
                    self.trace.named_constants.add(self.stack[-1])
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
            self.trace.cells.spend(len(self.stack))
            self.trace.errors.append(Underflow(token, (), index + 1, self.stack.copy()))
            self.lose_track()
        elif self._require(token, index + 1):
            self.stack.append(self.stack[-1 - index] if keep else self.stack.pop(-1 - index))

    def _count(self, token: Token, operand: Value) -> Const:
        number = None if token in self._dynamic else self._presume_constant(token, operand)
        if number is not None and 0 <= number <= limits.LONGEST_MOVE:
            return Const(number)
        if operand is not UNKNOWN and not self.era.bottomless:
            self.trace.errors.append(BadCount(token, number))
        return Const(0)

    def _presume_constant(self, token: Token, operand: Value) -> int | None:
        budget = _LARGEST_INDEX_EXPRESSION

        def constant(value: Value) -> Value:
            nonlocal budget
            while value in self.inits:
                self.presumed.append((token, value))
                value = self.inits[value]
            budget -= 1
            if isinstance(value, Op) and budget > 0:
                return fold(value.opcode, [constant(arg) for arg in value.args], self.precision) or value
            return value

        return integer_of(constant(operand))
