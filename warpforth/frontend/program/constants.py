"""Evaluates each `x CONSTANT name`.

Definitions need the value before the top-level code is checked as a whole. So it is computed from the shortest run of
words before the `CONSTANT` that needs nothing from the stack.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from warpforth import limits
from warpforth.frontend.summary import Identity, UserWord
from warpforth.frontend.syntax.parser import Parse, name_after, parse, why_not_a_name
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant, Local, Placeholder
from warpforth.frontend.syntax.tokens import Chunk, Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.walker import walk_top_level
from warpforth.ir.evaluate import EvaluationError, OutOfStepsError, evaluate
from warpforth.ir.types import Precision
from warpforth.meter import Meter
from warpforth.text import quoted
from warpforth.words import control

_HELP = "it may use numbers, constants, and the words above it that only compute: for any other value, use a local"


@dataclass(eq=False)
class ConstantDefinition:
    """One `CONSTANT`, with its value or its problem, and what the value depends on."""

    name: Token
    binding: Constant | Placeholder
    tokens: list[Token]  # from the start of the expression to the `CONSTANT`
    parse: Parse
    problem: Problem | None = None
    steps: int = 0  # spent on evaluating it
    # The graphs that were evaluated. The value depends on them, since a summary does not say what a word computes.
    callees: Sequence[tuple[UserWord, UnitGraph]] = ()

    def is_valid_in(self, scope: Mapping[str, Binding], graph_of: Callable[[UserWord], UnitGraph | None]) -> bool:
        """Whether evaluating the constant again in `scope` would give the same result."""
        if self.problem and (self.parse.calls or self.problem.code == "limit-exceeded"):
            return False
        return self.parse.is_valid_in(scope) and all(graph_of(word) is graph for word, graph in self.callees)


def positions(chunk: Chunk) -> Iterator[int]:
    """Yields the index of each `CONSTANT` token that has a valid name after it, until a local hides the word."""
    in_locals = False
    for position, token in enumerate(chunk.tokens if "constant" in chunk.text.casefold() else ()):
        in_locals = token.text in control.LOCALS or (in_locals and token.text not in control.LOCALS.values())
        if token.key == "constant":
            if in_locals:
                return
            if (name := name_after(chunk.tokens, position)) and not why_not_a_name(name.text):
                yield position


def define(
    chunk: Chunk,
    position: int,
    scope: Mapping[str, Binding],
    precision: Precision,
    graph_of: Callable[[UserWord], UnitGraph | None],
) -> ConstantDefinition:
    """Evaluates the `CONSTANT` at a position in a chunk. `graph_of` gives a word's graph, or None for a hook."""
    tokens, parsed, steps = chunk.tokens, Parse(), Meter(limits.FILE_STEPS)
    name = tokens[position + 1]
    callees: dict[Identity, tuple[UserWord, UnitGraph]] = {}

    def callee_graph(word: UserWord) -> UnitGraph:
        if (graph := graph_of(word)) is None:
            raise EvaluationError(f"uses the hook {quoted(word.name)}")
        callees[word.identity] = word, graph
        return graph

    reason = "is not known when compiling"
    if position > limits.CONSTANT_WORDS:
        reason += f", from the {limits.CONSTANT_WORDS} words before it"
    for start in reversed(range(max(position - limits.CONSTANT_WORDS, 0), position)):
        if start and tokens[start - 1].key in ("constant", "to"):
            continue
        parsed = parse(tokens[start:position], scope)
        steps.add(position - start)
        if parsed.has_placeholders:
            continue
        graph = walk_top_level(parsed.resolved, precision)
        steps.add(graph.cost.spent)
        if steps.is_exhausted:
            break
        if graph.outputs and graph.effect_is_known:
            try:
                value = evaluate(graph, precision, graph_of=callee_graph, steps=steps)[-1]
            except EvaluationError as error:
                reason = str(error)
                break
            constant, used = Constant(name.text, repr(value)), tokens[start : position + 1]
            return ConstantDefinition(name, constant, used, parsed, steps=steps.spent, callees=list(callees.values()))
    return _without_value(chunk, position, "bad-definition", reason, parsed, steps.spent)


def out_of_steps(chunk: Chunk, position: int) -> ConstantDefinition:
    """Returns the `CONSTANT` at a position as one with no value, because the file's steps have run out."""
    return _without_value(chunk, position, "limit-exceeded", str(OutOfStepsError()), Parse(), 0)


def _without_value(
    chunk: Chunk, position: int, code: str, reason: str, parsed: Parse, steps: int
) -> ConstantDefinition:
    word, name = chunk.tokens[position : position + 2]
    note = _HELP if code == "bad-definition" else ""
    problem = Problem(code, word, f"the value of {quoted(name.text)} {reason}", help=note)
    return ConstantDefinition(name, Placeholder.VALUE, [word], parsed, problem=problem, steps=steps)


def problems(constants: Sequence[ConstantDefinition], main: Parse) -> Iterator[Problem]:
    """Yields each constant's problem, and reports a constant that uses a local.

    A constant is evaluated without the locals declared before its words, so its value is wrong if one of them hides a
    name that it uses.
    """
    locals_read = {token for token, meaning in main.resolved if isinstance(meaning, Local)} if constants else set()
    for constant in constants:
        if constant.problem:
            yield constant.problem
            continue
        for token, meaning in constant.parse.resolved:
            if token in locals_read and not isinstance(meaning, Local):
                message = f"the value of {quoted(constant.name.text)} uses the local {quoted(token.text)}"
                yield Problem("bad-definition", constant.tokens[-1], message, help=_HELP)
