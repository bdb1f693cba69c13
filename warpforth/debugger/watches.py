"""Evaluates a Forth phrase at the steps of a trace, for a watch, a hover or a breakpoint's condition.

The phrase is a kernel of its own, with one thread. The step's values are its inputs, so one compilation serves every
step whose values are of the same kinds. Its arrays are copies, and it may not store, so it cannot change the run.
"""

from collections import ChainMap
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warpforth.debugger.phrases.cells import Emitter, input_named
from warpforth.debugger.phrases.checking import Surroundings, check_phrase, word_for
from warpforth.debugger.phrases.code import Code
from warpforth.debugger.point_table import Mask
from warpforth.debugger.replays import Words
from warpforth.debugger.steps import Kind, Step, Value
from warpforth.debugger.trace import LikeSteps, Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.watched_state import WatchedArrays, WatchedState
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.diagnostics.source import Source
from warpforth.errors import CompileError, KernelFault, WarpForthError
from warpforth.frontend.summary import SHARED
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.parser import parse
from warpforth.frontend.syntax.resolved_tokens import Binding, NameDeclaration
from warpforth.frontend.syntax.tokens import Token, TokenKind, detached_span
from warpforth.frontend.walk.walker import walk_definition
from warpforth.ir.float_mode import default_float_mode
from warpforth.limits import STACK_CELLS, WARP
from warpforth.text import quoted
from warpforth.words import control

TIMEOUT = 1.0  # seconds

# For many steps at once: the fewest that are worth a second compilation, the warps in a launch, and its seconds.
_FEWEST_AT_ONCE, _WARPS_AT_ONCE, _TIMEOUT_AT_ONCE = 256, 128, 0.1
_LONGEST_PHRASE = 10_000  # characters
_INDICES = [word.name.casefold() for word in control.INDICES]
_LOOP_NESTING = {"do": 1, "?do": 1, "+do": 1, "loop": -1, "+loop": -1}

Getter = Callable[[Step, int], Value]  # takes a step, and the number of one of its calls


class WatchError(WarpForthError):
    """A phrase has no value at a step. The message is one line, and `diagnostic` is the whole report."""

    def __init__(self, message: str, diagnostic: Diagnostic | None = None) -> None:
        super().__init__(message)
        self.diagnostic = diagnostic


class _OuterIndex(Token):
    """An `I`, `J` or `K` that means a loop of the kernel's, and not one in the phrase."""

    __slots__ = ("depth",)
    depth: int  # among the kernel's loops, where 0 is the innermost

    @property
    def key(self) -> str:
        return f"index {self.depth}"


class _Reading(NamedTuple):
    """What a phrase takes from the steps in one scope."""

    tokens: list[Token]
    name_tables: list[dict[str, Binding]]
    named: dict[str, Getter]  # the locals and the indices, by their keys
    depth: int  # how many values of the stack


class Watch:
    """One phrase, to be evaluated at any steps of one kernel's traces. `values` and `holds` raise `WatchError`."""

    def __init__(self, kernel: TracedKernel, text: str) -> None:
        self._kernel, self._source = kernel, Source(text, "<phrase>")
        self._analysis = kernel.launch.call.specialization.analysis
        self._span = detached_span(text)
        self._readings: dict[Hashable, _Reading] = {}
        self._compiled: dict[Hashable, tuple[Code, WatchedState] | WatchError] = {}

    @cached_property
    def _arrays(self) -> WatchedArrays:
        return WatchedArrays(self._kernel)

    def values(self, trace: Trace, step: Step, frame: int = 0) -> list[Value]:
        """What the phrase prints, and then what it leaves above the values that it does not touch, the deepest first.

        It sees the locals and the loops of `step.calls[frame]`.
        """
        code, state, given = self._prepared(step, frame)
        try:
            (results,) = code.run([state.inputs(code, given, step.thread)], state.memory(code, trace, step), TIMEOUT)
        except KernelFault as fault:
            message = f"the phrase was still running after {TIMEOUT:g} s" if fault.code == "timeout" else fault.message
            raise WatchError(message, fault.diagnostic) from None
        printed = [state.value_of(cell) for each in code.printed(0) for cell in each.values]
        return printed + [
            state.value_of(cell, each.is_flag) for cell, each in zip(results, code.encodings, strict=True)
        ]

    def holds(self, trace: Trace, step: Step) -> bool:
        """Whether the top value that the phrase leaves is other than zero."""
        if not (values := self.values(trace, step)):
            raise WatchError(f"the condition {quoted(self._source.text)} leaves no value")
        return values[-1].array is not None or values[-1].number != 0

    def holds_at_each(self, trace: Trace, numbers: Words) -> Mask | None:
        """As `holds`, at steps that `Trace.like_steps` takes. None if they are to be tried one at a time.

        That is so if they are few, if the phrase reads memory that changes, or if it fails at any of them.
        """
        if 0 < len(numbers) < _FEWEST_AT_ONCE:
            return None
        holds = np.zeros(len(numbers), np.bool_)
        for steps in trace.like_steps(numbers) if len(numbers) else ():
            try:
                if (found := self._holds_at_like(trace, steps)) is None:
                    return None
            except (WatchError, KernelFault):
                return None
            holds[steps.positions] = found
        return holds

    def _holds_at_like(self, trace: Trace, steps: LikeSteps) -> Mask | None:
        code, state, given = self._prepared(steps.first, 0)
        if not code.encodings or any(self._arrays.may_change(array.name) for array in code.loaded):
            return None
        code, state, given = self._prepared(steps.first, 0, _WARPS_AT_ONCE)
        if (inputs := state.rows_of_inputs(code, given, steps)) is None:
            return None
        cells = code.last_cells(inputs, state.memory(code, trace, steps.first), _TIMEOUT_AT_ONCE)
        top = code.encodings[-1]
        if top.arrays or top.constant is not None:
            return np.full(len(cells), top.constant != 0)
        holds: Mask = (cells.view(np.float64) if top.is_float else cells) != 0
        return holds

    def _prepared(self, step: Step, frame: int, warps: int = 0) -> tuple[Code, WatchedState, list[Value]]:
        """The phrase's code for a step, in one thread or in some warps, and the values that it is given."""
        call = step.calls[frame]
        scope = call.point.place.file, len(call.indices), bool(step.returns), *call.locals
        if (reading := self._readings.get(scope)) is None:
            reading = self._readings[scope] = self._read(step, frame)
        stack = step.stack[max(len(step.stack) - reading.depth, 0) :]
        given = [*stack, *(get(step, frame) for get in reading.named.values()), *step.variables.values()]
        key = warps, scope[0], len(stack), *reading.named, *step.variables, *map(self._type_of, given)
        if (compiled := self._compiled.get(key)) is None:
            compiled = self._compiled[key] = self._compile(reading, given, len(stack), list(step.variables), warps)
        if isinstance(compiled, WatchError):
            raise compiled.with_traceback(None)
        return *compiled, given

    def _type_of(self, value: Value) -> Hashable:
        return self._arrays.array_of(value) if value.kind is Kind.ADDRESS else value.kind

    def _read(self, step: Step, frame: int) -> _Reading:
        if len(self._source.text) > _LONGEST_PHRASE:
            raise WatchError(f"a phrase has at most {_LONGEST_PHRASE:,} characters")
        call, analysis = step.calls[frame], self._analysis
        files = (each for each in analysis.libraries if each.origin == call.point.place.file != SHARED)
        tables = [*(table for library in files for table in library.scopes), *analysis.scopes]
        tokens = tokens_within(self._span)
        keys = {token.key for token in tokens}
        named = {name.casefold(): _local(name) for name in call.locals if name.casefold() in keys}
        if step.returns and "r@" in keys and keys.isdisjoint((">r", "2>r")):
            named.setdefault("r@", lambda step, _: step.returns[-1])
        tokens = _with_outer_indices(tokens, len(call.indices), ChainMap[str, Any](named, *tables))
        named |= {each.key: _index(each.depth) for each in tokens if isinstance(each, _OuterIndex)}
        parsed = parse(
            tokens, ChainMap(*_with_words(dict.fromkeys(named, lambda build: input_named(build, "")), tables))
        )
        graph = walk_definition(parsed.resolved, (), analysis.header.precision, STACK_CELLS)
        return _Reading(tokens, tables, named, STACK_CELLS if graph.shows_stack or graph.errors else len(graph.inputs))

    def _compile(
        self, reading: _Reading, given: Sequence[Value], depth: int, variables: Sequence[str], warps: int
    ) -> tuple[Code, WatchedState] | WatchError:
        analysis, state = self._analysis, WatchedState(self._kernel, self._arrays)
        emitters = [state.emitter(number, value) for number, value in enumerate(given)]
        first_variable = depth + len(reading.named)
        held = dict(zip(variables, zip(given[first_variable:], emitters[first_variable:], strict=True), strict=True))
        tables = _with_words(dict(zip(reading.named, emitters[depth:], strict=False)), reading.name_tables)
        parsed = parse(reading.tokens, ChainMap(*tables))
        if not any(token.kind is TokenKind.WORD for token in reading.tokens) and not parsed.problems:
            return WatchError("there are no words to evaluate")
        if declaration := next((token for token, each in parsed.resolved if isinstance(each, NameDeclaration)), None):
            return WatchError(f"{quoted(declaration.text)} would define a name, and a watch can only read")
        bodies = ChainMap(analysis.bodies, *(each.bodies for each in analysis.libraries))
        places = {self._span.chunk: (self._source, 0)}
        surroundings = Surroundings.of(analysis, self._source, tables, bodies, places)
        try:
            with default_float_mode():
                phrase = check_phrase(parsed, emitters[:depth], surroundings)
                return Code(phrase, state.bound(phrase, held), WARP if warps else 1, warps or 1), state
        except CompileError as error:
            first = next(each for each in error.diagnostics if each.severity is Severity.ERROR)
            return WatchError(f"{first.message}: {first.help}" if first.help else first.message, first)


def _with_words(named: Mapping[str, Emitter], tables: Sequence[dict[str, Binding]]) -> list[dict[str, Binding]]:
    words: dict[str, Any] = {key: word_for(key, emit) for key, emit in named.items()}
    return [words, *tables]


def _local(name: str) -> Getter:
    return lambda step, frame: step.calls[frame].locals[name]


def _index(depth: int) -> Getter:
    return lambda step, frame: step.calls[frame].indices[-1 - depth]


def _with_outer_indices(tokens: Sequence[Token], loops: int, hidden: Container[str]) -> list[Token]:
    """Marks each index that lies beyond the phrase's own loops, and within the kernel's."""
    marked, own_loops = [], 0
    for token in tokens:
        key = "" if token.key in hidden else token.key
        own_loops += _LOOP_NESTING.get(key, 0)
        if key in _INDICES and 0 <= (depth := _INDICES.index(key) - own_loops) < loops:
            token = _OuterIndex(token.chunk, token.start, token.end, token.kind, token.text)
            token.depth = depth
        marked.append(token)
    return marked
