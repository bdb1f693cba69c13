"""The part of the walk that applies straight-line code to the stack: words, literals, locals and calls."""

from collections.abc import Sequence

from warpforth import limits
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.literals import for_narrowing
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    Constant,
    Local,
    LocalList,
    LoopIndex,
    Meaning,
    NamedAddress,
    NameDeclaration,
    NamedValue,
    Placeholder,
    ValueAssignment,
)
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.control_flow import ControlFlowBuilder, DepthBaseline
from warpforth.frontend.walk.graph import UNKNOWN, UnitGraph, Use
from warpforth.frontend.walk.stack_errors import (
    AssignedInEach,
    BadCount,
    DynamicIndex,
    HiddenIndex,
    Overflow,
    ReturnsLeft,
    ReturnUnderflow,
    Underflow,
)
from warpforth.ir import opcodes
from warpforth.ir.attributes import Printout
from warpforth.ir.builder import fold
from warpforth.ir.nodes import Call, Const, Op, Value, integer_of
from warpforth.ir.types import Array, Scalar
from warpforth.words import VOCABULARY, control, data, debugging, stack
from warpforth.words.stack import FloatShuffle, ReturnStackWord
from warpforth.words.word import Count, Primitive, Shuffle

_LARGEST_INDEX_EXPRESSION = 64
_FLOAT_LOCAL = Primitive("F:", "f --", "Gives a value to a local that is declared a float.", lambda build, value: ())


class NeedsMoreInputsError(Exception):
    """A definition reaches below the inputs that the walk gave it, so the walk must restart with more."""


class StraightLineWalker(ControlFlowBuilder):
    """Applies every token but the control words to the symbolic stack.

    The stack starts with `input_count` values, of which those that the code touches become the word's inputs.
    `dynamic_tokens` are the words whose index or count an earlier attempt found not to be constant.
    """

    def __init__(self, graph: UnitGraph, input_count: int, dynamic_tokens: set[Token]) -> None:
        self._inputs, input_names = [Value() for _ in range(input_count)], graph.input_names
        super().__init__(graph, self._inputs.copy())
        self._unrolls_next_loop = False
        self.assumed_invariant: list[tuple[Token, Value]] = []
        self._in_definition = input_names is not None
        self._untouched = input_count - len(input_names or ())  # how many inputs, from the bottom, are unused so far
        self.graph.names.update(zip(self._inputs[self._untouched :], input_names or (), strict=True))
        self._dynamic_tokens = dynamic_tokens
        self._counted_loops: dict[Token, tuple[Value, Value]] = {}  # each open `DO` loop's index and limit
        self._loop_floors: dict[Token, int] = {}  # the return stack's depth at each open `DO`
        self._each: Token | None = None  # the innermost open `EACH`
        self._unlooped = 0  # how many of those loops `UNLOOP` has discarded on this path
        self._pushers: dict[int, Token] = {}  # the latest word to put a value at each depth of the return stack
        # The stack after the last underflow. Another underflow that involves these values is part of the same mistake.
        self._after_underflow: set[Value] = set()
        self._has_underflowed = self._has_overflowed = False
        self._max_depth = 0  # so far, counting the untouched inputs

    def _overflow(self, token: Token) -> None:
        if not self._has_overflowed:
            self._has_overflowed = True
            self.graph.errors.append(Overflow(token))
        self._max_depth = 0
        self.forget_stack()

    def _apply(self, token: Token, meaning: Meaning) -> None:
        """Applies one token to the stack, and emits its operations."""
        if isinstance(meaning, Primitive):
            args = self._pop(token, meaning.inputs)
            if not meaning.pure:
                self.graph.is_pure = False
            if type(meaning) is data.AllottingWord:
                self.graph.allots |= meaning is not data.ALIGN
                if not self._in_definition:  # the data has been computed already
                    return self.graph.uses_and_merges.append(Use(token, meaning, args, ()))
            for position, count in enumerate(meaning.counts, -len(meaning.counts)):
                args[position] = self._constant_count(token, args[position], count)
            result = meaning.emit(self, *args)
            results = [result][: len(meaning.outputs)] if isinstance(result, Value) else list(result)
            made = () if type(meaning) is FloatShuffle else results
            self.graph.uses_and_merges.append(Use(token, meaning, args, made, self.stack[-1] if self.stack else None))
            self.stack += results
        elif isinstance(meaning, Shuffle):
            args = self._pop(token, meaning.inputs)
            self.stack += [args[position] for position in meaning.order]
        elif isinstance(meaning, UserWord):
            self._call(token, meaning)
        elif isinstance(meaning, LocalList):
            taken = meaning.names[: len(meaning.names) - meaning.zeroed]
            args = self._pop(token, [local.token.text for local in taken])
            args += [Const(0.0 if local.is_float else 0) for local in meaning.names[len(taken) :]]
            for local, value in zip(meaning.names, args, strict=True):
                self.graph.locals[local.token] = value
                self._set_local(local.token, local, value)
        elif isinstance(meaning, Assignment):
            self._set_local(meaning.name, meaning.local, *self._pop(token, control.TO.inputs))
        elif isinstance(meaning, NameDeclaration):
            self._declare(token, meaning)
        elif isinstance(meaning, NamedValue):
            self._access(token, meaning, "@")
            self._name(self.stack[-1], meaning.name)
        elif isinstance(meaning, ValueAssignment):
            (value,) = self._pop(token, control.TO.inputs)
            self.graph.changes_data = True
            if self._each:
                self.graph.errors.append(AssignedInEach(meaning.name, self._each))
            if meaning.value:
                self._access(token, meaning.value, "+!" if meaning.adds else "!", value)
        elif isinstance(meaning, ReturnStackWord):
            self._use_return_stack(token, meaning)
        elif meaning is control.UNLOOP:
            self._unlooped += 1
        elif meaning is control.UNROLL:
            self._unrolls_next_loop = True
        elif meaning is debugging.SHOW_STACK:
            self.graph.shows_stack = True
            self.graph.cost.spend(len(self.stack))
            self.op(opcodes.PRINT, *self.stack, attribute=Printout(len(self.stack)))
        elif meaning is stack.PICK or meaning is stack.ROLL:
            self._pick_or_roll(token, keep=meaning is stack.PICK)
        elif meaning is Placeholder.EFFECT:
            self.forget_stack()
            self.knows_returns = False
        elif meaning not in data.CHARACTERS:  # whose operand stands for the number
            self.stack.append(self._pushed_value(token, meaning))
        return None

    def _declare(self, token: Token, declaration: NameDeclaration) -> None:
        args = self._pop(token, declaration.word.inputs)
        if declaration.value:
            self._access(token, declaration.value, "!", *args)
        elif declaration.word is data.FCONSTANT:
            self.graph.uses_and_merges.append(Use(token, _FLOAT_LOCAL, args, ()))

    def _access(self, token: Token, value: NamedValue, word: str, *stored: Value) -> None:
        """Applies `@`, `!` or `+!` to a `VALUE`, or that word's form for floats."""
        self.stack += [*stored, self.op(opcodes.ADDRESS, attribute=value.array)]
        self._apply(token, VOCABULARY[f"f{word}" if value.is_float else word])

    def _use_return_stack(self, token: Token, word: ReturnStackWord) -> None:
        for value in self._pop(token, word.inputs):
            self._pushers[len(self.returns)] = token
            self.returns.append(value)
        if len(self.returns) > limits.STACK_DEPTH:
            self._overflow(token)
            self.returns, self.knows_returns = [], False
        needed = max(len(word.outputs), word.dropped)
        # In other Forths a `DO` loop keeps its index on the return stack, above what was there.
        loops = list(self._loop_floors.items())[: max(len(self._loop_floors) - self._unlooped, 0)]
        loop, floor = loops[-1] if loops else (None, 0)
        if len(self.returns) - floor < needed:
            self.report_returns(ReturnUnderflow(token, needed, self.returns[floor:], loop))
            self.stack += [UNKNOWN] * len(word.outputs)
        else:
            self.stack += self.returns[len(self.returns) - len(word.outputs) :]
            del self.returns[len(self.returns) - word.dropped :]

    def _require_empty_returns(self, token: Token | None) -> None:
        """Reports the values that are on the return stack at an `EXIT` or, with None, at the end."""
        if self.reachable and self.returns:
            pusher = self._pushers[len(self.returns) - 1]
            self.report_returns(ReturnsLeft(token or pusher, self.returns, pusher))
            self.returns = []
            self.forget_stack()

    def _pushed_value(self, token: Token, meaning: Meaning) -> Value:
        """Returns the value of a token that only pushes one."""
        if isinstance(meaning, (int, float)):
            is_narrowed = isinstance(meaning, float) and self.graph.precision.is_single
            literal = Const(for_narrowing(token.text, meaning) if is_narrowed else meaning)
            self.graph.literals[literal] = token
            return literal
        if isinstance(meaning, Constant):
            constant = Const(meaning.value)
            self._name(constant, meaning.name)
            self.graph.named_constants.add(constant)
            return constant
        if isinstance(meaning, Local):
            if meaning.is_assigned:
                return self.variables.get(meaning, UNKNOWN)
            return self.graph.locals.get(meaning.token, UNKNOWN)
        if isinstance(meaning, LoopIndex):
            if len(self.returns) > self._loop_floors[meaning.opener]:
                self.report_returns(HiddenIndex(token, self._pushers[len(self.returns) - 1]))
            return self._counted_loops[meaning.opener][0]
        if isinstance(meaning, NamedAddress):
            value = self.op(opcodes.ADD, self.op(opcodes.ADDRESS, attribute=meaning.array), meaning.offset)
            self._name(value, meaning.name)
            self.graph.is_pure, self.graph.changes_data = False, True
            return value
        if isinstance(meaning, (Scalar, Array)):
            self.graph.is_pure = False
            self.graph.changes_data |= type(meaning) is Array and meaning.is_data
            value = self.op(opcodes.PARAM if isinstance(meaning, Scalar) else opcodes.ADDRESS, attribute=meaning)
            self._name(value, meaning.name)
            return value
        return UNKNOWN

    def _set_local(self, name: Token, local: Local, value: Value) -> None:
        if local.is_float:
            self.graph.uses_and_merges.append(Use(name, _FLOAT_LOCAL, [value], ()))
        self._name(value, local.token.text)
        if local.is_assigned:
            self.variables[local] = value

    def _name(self, value: Value, name: str | None) -> None:
        if name and value is not UNKNOWN:
            self.graph.names[value] = name

    def _require(self, token: Token, needed: int, wanted: Sequence[str] = ()) -> bool:
        """Makes sure that the stack holds `needed` values, reporting an underflow and padding it if not.

        Returns False, and forgets the stack, if no stack could hold that many.
        """
        below = len(self.stack) - needed
        if self.baseline is self.first_baseline and 0 <= below < self._untouched:
            self._untouched, self.graph.deepest_access = below, token
        if below >= 0:
            return True
        self.graph.cost.spend(min(needed, limits.STACK_DEPTH))
        if self._in_definition and self.baseline is self.first_baseline:
            if len(self._inputs) < limits.STACK_DEPTH:
                raise NeedsMoreInputsError
            self._overflow(token)
        elif not self._in_definition and not self.baseline.is_unknown:
            if self._after_underflow.isdisjoint(self.stack):
                self.graph.errors.append(Underflow(token, wanted, needed, self.stack.copy()))
            self._has_underflowed = True
        self.baseline = DepthBaseline(self.baseline.is_unknown)
        if needed > limits.STACK_DEPTH and not wanted:
            self.forget_stack()
            return False
        self.stack[:0] = [UNKNOWN] * (needed - len(self.stack))
        return True

    def _pop(self, token: Token, wanted: Sequence[str]) -> list[Value]:
        """Pops one value for each name in `wanted`, and returns them with the top last."""
        if len(self.stack) - len(wanted) < self._untouched:
            self._require(token, len(wanted), wanted)
        below = len(self.stack) - len(wanted)
        args = self.stack[below:]
        del self.stack[below:]
        return args

    def _call(self, token: Token, word: UserWord) -> None:
        """Applies a user's word by its summary, without looking at its body."""
        summary = word.summary
        if summary is None:
            return self.forget_stack()
        self.graph.cost.spend(summary.size + (len(self.stack) if summary.shows_stack else 0))
        args = self._pop(token, [name or "x" for name in summary.inputs])
        if not summary.is_inferred:
            return self.stack.extend([UNKNOWN] * len(summary.outputs))
        results, beneath = [Value() for _ in summary.outputs], self.stack[-1] if self.stack else None
        self.graph.shows_stack |= summary.shows_stack
        self.graph.allots |= summary.allots
        self.graph.is_pure &= summary.is_pure
        self.graph.changes_data |= summary.changes_data
        if self._in_definition or results or not summary.allots:  # otherwise it has done all its work, when compiling
            self.body.append(Call(word, args, results, token, self.stack.copy() if summary.shows_stack else ()))
        for value, output in zip(results, summary.outputs, strict=True):
            if output.same_as_input is not None:
                self.stack.append(args[-1 - output.same_as_input])
            else:
                self.stack.append(value if output.constant is None else Const(output.constant))
                if output.constant is not None:
                    self.graph.named_constants.add(self.stack[-1])
                self._name(self.stack[-1], output.name)
        return self.graph.uses_and_merges.append(Use(token, word, args, results, beneath))

    def _pick_or_roll(self, token: Token, *, keep: bool) -> None:
        (operand,) = self._pop(token, ["u"])
        index = None if token in self._dynamic_tokens else self._assume_constant(token, operand)
        if index is None:
            if operand is not UNKNOWN and not self.baseline.is_unknown:
                self.graph.errors.append(DynamicIndex(token))
            self.forget_stack()
        elif index < 0:
            self.graph.cost.spend(len(self.stack))
            self.graph.errors.append(Underflow(token, (), index + 1, self.stack.copy()))
            self.forget_stack()
        elif self._require(token, index + 1):
            self.stack.append(self.stack[-1 - index] if keep else self.stack.pop(-1 - index))

    def _constant_count(self, token: Token, operand: Value, count: Count) -> Const:
        """Returns a count, such as that of a `[]MOVE`, as a constant, or reports it and returns 0."""
        number = None if token in self._dynamic_tokens else self._assume_constant(token, operand)
        if number is not None and number in count.allowed:
            return Const(number)
        is_reported = any(isinstance(each, BadCount) and each.token is token for each in self.graph.errors[-1:])
        if operand is not UNKNOWN and not self.baseline.is_unknown and not is_reported:
            self.graph.errors.append(BadCount(token, number, count.rule))
        return Const(0)

    def _assume_constant(self, token: Token, operand: Value) -> int | None:
        """Folds an operand to an integer, if it can, on the assumption that no open loop changes it.

        The loop params that this relies on go into `assumed_invariant`, to be verified when the walk ends.
        """
        budget = _LARGEST_INDEX_EXPRESSION

        def constant(value: Value) -> Value:
            nonlocal budget
            while value in self.inits:
                self.assumed_invariant.append((token, value))
                value = self.inits[value]
            budget -= 1
            if isinstance(value, Op) and budget > 0:
                return fold(value.opcode, [constant(arg) for arg in value.args], self.precision) or value
            return value

        return integer_of(constant(operand))
