"""Finds the names that top-level code declares, and evaluates each `x CONSTANT name`.

Definitions need the value before the top-level code is checked as a whole. So it is computed from the shortest run of
words before the `CONSTANT` that needs nothing from the stack.
"""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from warpforth import limits
from warpforth.frontend.kinds import Kinds
from warpforth.frontend.summary import Identity, UserWord
from warpforth.frontend.syntax.parser import Parse, name_after, parse, why_not_a_name
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant, Local, NamedAddress, NamedValue, Placeholder
from warpforth.frontend.syntax.tokens import Chunk, Token, TokenKind
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.walker import walk_top_level
from warpforth.ir import opcodes
from warpforth.ir.evaluate import EvaluationError, OutOfStepsError, evaluate
from warpforth.ir.nodes import Call, Number, is_op
from warpforth.ir.types import Array, Precision
from warpforth.meter import Meter
from warpforth.text import quoted
from warpforth.words import control, data

_HELP = "it may use numbers, constants, and the words above it that only compute: for any other value, use a local"
_READ_A_WORD = ("to", "+to", "char", "[char]")


@dataclass(eq=False)
class ConstantDefinition:
    """One `CONSTANT`, `VALUE`, variable or table: its meaning or its problem, and what those depend on."""

    name: Token
    binding: Constant | NamedAddress | NamedValue | Array | Placeholder
    tokens: list[Token]  # the words that declare it and compute its value, in order
    parse: Parse
    problem: Problem | None = None
    steps: int = 0  # spent on evaluating it
    # The graphs that were evaluated. The value depends on them, since a summary does not say what a word computes.
    callees: Sequence[tuple[UserWord, UnitGraph]] = ()
    extent: range = range(0)  # the positions in its chunk from its defining word to the next

    @property
    def is_data(self) -> bool:
        return isinstance(self.binding, (Array, NamedValue))

    def is_valid_in(self, scope: Mapping[str, Binding], graph_of: Callable[[UserWord], UnitGraph | None]) -> bool:
        """Whether evaluating the constant again in `scope` would give the same result."""
        if self.problem and (self.parse.calls or self.problem.code == "limit-exceeded"):
            return False
        return self.parse.is_valid_in(scope) and all(graph_of(word) is graph for word, graph in self.callees)


def hidden_by_locals(chunk: Chunk) -> set[str]:
    """Returns the keys of the defining words, such as `value`, that a chunk uses to name locals."""
    return {token.key for _, token, in_locals in _definers(chunk) if in_locals}


def positions(chunk: Chunk, is_hidden: Callable[[str], object]) -> Iterator[int]:
    """Yields the index of each defining word that has a valid name after it.

    `is_hidden` tells whether a key has another meaning, apart from the chunk's own locals.
    """
    local_names, last_name = set(), -1
    for position, token, in_locals in _definers(chunk):
        if in_locals:
            local_names.add(token.key)
        elif position != last_name and token.key not in local_names and not is_hidden(token.key):
            name = name_after(chunk.tokens, position)
            if name and not why_not_a_name(name.text):
                last_name = position + 1
                yield position


def _definers(chunk: Chunk) -> Iterator[tuple[int, Token, bool]]:
    """Yields each token that is spelt as a defining word, with its index and whether it names a local."""
    text, in_locals, in_comment = chunk.text.casefold(), False, False
    for position, token in enumerate(chunk.tokens if any(key in text for key in data.DEFINERS) else ()):
        if token.text in control.LOCALS or token.text in control.LOCALS.values():
            in_locals, in_comment = token.text in control.LOCALS, False
        elif in_locals and token.text == "--":
            in_comment = True
        elif token.key in data.DEFINERS and not in_comment:
            yield position, token, in_locals


@dataclass(eq=False)
class Evaluation:
    """The work of computing one declaration. `graph_of` gives a word's graph, or None for a hook."""

    scope: Mapping[str, Binding]
    precision: Precision
    graph_of: Callable[[UserWord], UnitGraph | None]
    parse: Parse = field(default_factory=Parse)  # of the latest words that were tried
    steps: Meter = field(default_factory=lambda: Meter(limits.FILE_STEPS))
    callees: dict[Identity, tuple[UserWord, UnitGraph]] = field(default_factory=dict)
    takes_addresses: bool = False  # whether a value may be an address in data
    array: Array | None = None  # the data that the latest value is an offset in

    def callee_graph(self, word: UserWord) -> UnitGraph:
        if (graph := self.graph_of(word)) is None:
            raise EvaluationError(f"uses the hook {quoted(word.name)}")
        self.callees[word.identity] = word, graph
        return graph

    def value_before(self, tokens: Sequence[Token], position: int, operands: Container[int]) -> tuple[Number, int]:
        """Returns the value that the words before a position leave, and where they start. Raises `EvaluationError`.

        `operands` are the positions of the names that are being declared, at which no expression starts.
        """
        for start in reversed(range(max(position - limits.CONSTANT_WORDS, 0), position)):
            follows_a_reader = start and (key := tokens[start - 1].key) in _READ_A_WORD and key not in self.scope
            if follows_a_reader or start in operands or tokens[start].kind is not TokenKind.WORD:
                continue
            self.parse = parse(tokens[start:position], self.scope)
            self.steps.add(position - start)
            if self.parse.has_placeholders:
                continue
            graph = walk_top_level(self.parse.resolved, self.precision)
            self.steps.add(graph.cost.spent)
            if self.steps.is_exhausted:
                break
            if graph.outputs and graph.effect_is_known:
                self.array = _data_addressed(graph) if self.takes_addresses else None
                values = evaluate(
                    graph, self.precision, graph_of=self.callee_graph, steps=self.steps, origin=self.array
                )
                return values[-1], start
        limit = f", from the {limits.CONSTANT_WORDS} words before it" if position > limits.CONSTANT_WORDS else ""
        raise EvaluationError(f"is not known when compiling{limit}")

    def result(
        self, name: Token, binding: Constant | NamedAddress | NamedValue | Array, tokens: list[Token]
    ) -> ConstantDefinition:
        callees = list(self.callees.values())
        return ConstantDefinition(name, binding, tokens, self.parse, steps=self.steps.spent, callees=callees)

    def failure(self, name: Token, problem: Problem, tokens: list[Token]) -> ConstantDefinition:
        return ConstantDefinition(name, Placeholder.VALUE, tokens, self.parse, problem=problem, steps=self.steps.spent)


def _data_addressed(graph: UnitGraph) -> Array | None:
    """Returns the data that a graph's top output is sure to be an address in."""
    if not any(isinstance(node, Call) or is_op(node, opcodes.ADDRESS) for node in graph.nodes):
        return None
    first, *others = Kinds(graph.body, {}).of(graph.outputs[-1])
    return first if isinstance(first, Array) and first.is_data and not others else None


def define(chunk: Chunk, position: int, names: Container[int], evaluation: Evaluation) -> ConstantDefinition:
    """Evaluates the `CONSTANT` at a position in a chunk. `names` are the positions of the chunk's declared names."""
    word, name = chunk.tokens[position : position + 2]
    evaluation.takes_addresses = True
    try:
        value, start = evaluation.value_before(chunk.tokens, position, names)
    except EvaluationError as error:
        problem = Problem("bad-definition", word, f"the value of {quoted(name.text)} {error}", help=_HELP)
        return evaluation.failure(name, problem, [word])
    array = evaluation.array
    binding = NamedAddress(name.text, array, int(value)) if array else Constant(name.text, repr(value))
    return evaluation.result(name, binding, chunk.tokens[start : position + 1])


def out_of_steps(chunk: Chunk, position: int) -> ConstantDefinition:
    """Returns the declaration at a position as one with no value, because the file's steps have run out."""
    word, name = chunk.tokens[position : position + 2]
    problem = Problem("limit-exceeded", word, f"the value of {quoted(name.text)} {OutOfStepsError()}")
    return ConstantDefinition(name, Placeholder.VALUE, [word], Parse(), problem=problem)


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
        for token, meaning in () if isinstance(constant.binding, NamedValue) else constant.parse.resolved:
            if token in locals_read and not isinstance(meaning, Local):
                message = f"the value of {quoted(constant.name.text)} uses the local {quoted(token.text)}"
                yield Problem("bad-definition", constant.tokens[-1], message, help=_HELP)
