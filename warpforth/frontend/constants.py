"""`x CONSTANT name`. Definitions need the value before the top-level code is checked as a whole.

So it comes from the shortest run of words before the `CONSTANT` that needs nothing from the stack.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from warpforth import limits
from warpforth.frontend.events import Trace
from warpforth.frontend.lexer import Chunk, Token
from warpforth.frontend.parser import Parse, name_after, parse, why_not_a_name
from warpforth.frontend.problems import Problem
from warpforth.frontend.source import quoted
from warpforth.frontend.steps import Binding, Constant, Gap, Local
from warpforth.frontend.summary import UserWord
from warpforth.frontend.walker import walk_top_level
from warpforth.ir.evaluate import EvaluationError, evaluate
from warpforth.ir.types import Precision
from warpforth.words import control

_HELP = "it may use numbers, constants, and the words above it that only compute: for any other value, use a local"


@dataclass(eq=False)
class ConstantDefinition:
    name: Token
    binding: Constant | Gap
    tokens: list[Token]  # from the start of the expression to the `CONSTANT`
    parse: Parse
    problem: Problem | None = None

    def holds_in(self, scope: Mapping[str, Binding]) -> bool:
        """A word's summary does not say what it computes."""
        return not self.parse.calls and self.parse.holds_in(scope)


def positions(chunk: Chunk) -> Iterator[int]:
    """Of each `CONSTANT` that has a name after it, up to any local that hides the word."""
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
    trace_of: Callable[[UserWord], Trace],
) -> ConstantDefinition:
    tokens, parsed = chunk.tokens, Parse()
    word, name = tokens[position : position + 2]
    reason = "is not known when compiling"
    if position > limits.CONSTANT_WORDS:
        reason += f", from the {limits.CONSTANT_WORDS} words before it"
    for start in reversed(range(max(position - limits.CONSTANT_WORDS, 0), position)):
        if start and tokens[start - 1].key in ("constant", "to"):
            continue
        parsed = parse(tokens[start:position], scope)
        if parsed.has_gaps:
            continue
        trace = walk_top_level(parsed.steps, precision)
        if trace.outputs and trace.effect_is_known:
            try:
                value = evaluate(trace, precision, graph_of=trace_of)[-1]
            except EvaluationError as error:
                reason = str(error)
                break
            return ConstantDefinition(name, Constant(name.text, repr(value)), tokens[start : position + 1], parsed)
    problem = Problem("bad-definition", word, f"the value of {quoted(name.text)} {reason}", help=_HELP)
    return ConstantDefinition(name, Gap.VALUE, [word], parsed, problem)


def problems(constants: Sequence[ConstantDefinition], main: Parse) -> Iterator[Problem]:
    """A value was worked out without the locals declared before its words, so it is wrong if one of them hid a name."""
    locals_read = {token for token, meaning in main.steps if isinstance(meaning, Local)} if constants else set()
    for constant in constants:
        if constant.problem:
            yield constant.problem
            continue
        for token, meaning in constant.parse.steps:
            if token in locals_read and not isinstance(meaning, Local):
                message = f"the value of {quoted(constant.name.text)} uses the local {quoted(token.text)}"
                yield Problem("bad-definition", constant.tokens[-1], message, help=_HELP)
