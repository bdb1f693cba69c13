"""Checks one `: name ( in -- out ) body ;` against the names above it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from warpforth import limits
from warpforth.frontend.checks.checked_unit import CheckedUnit, check_unit
from warpforth.frontend.kinds import UNKNOWN_KIND
from warpforth.frontend.summary import Output, Summary, UserWord
from warpforth.frontend.syntax.parser import Parse, parse, why_not_a_name
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.ptx_lines import PtxBody, leading_ptx, read_ptx
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.stack_comments import DeclaredEffect, declared_effect
from warpforth.frontend.syntax.tokens import Chunk, Token, TokenKind
from warpforth.frontend.walk import ptx_choice
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.stack_diagrams import diagram, top_slots
from warpforth.frontend.walk.walker import walk_definition
from warpforth.ir.types import Precision
from warpforth.limits import Dim3
from warpforth.text import count, quoted
from warpforth.words import control


class CheckSettings(NamedTuple):
    """What checking a definition depends on, besides its text and the names in scope."""

    precision: Precision
    block: Dim3 | None = None  # if the header fixes it
    origin: str = ""  # as in a `UserWord`
    max_cost: int = limits.STACK_CELLS  # 0 once the file is past that limit, so that no more is checked
    is_hook: bool = False


@dataclass(eq=False, slots=True, weakref_slot=True)
class Definition:
    """A checked definition or hook. `word` is what its callers see, and `is_closed` is whether it has its `;`."""

    chunk: Chunk
    name: Token | None
    unit: CheckedUnit
    word: UserWord
    problems: list[Problem]
    is_closed: bool
    declared: DeclaredEffect | None
    is_abandoned: bool = False  # whether the budget for checking had run out before it

    def is_valid_in(self, scope: Mapping[str, Binding]) -> bool:
        """Whether checking the definition again in `scope` would give the same result."""
        return not self.is_abandoned and self.unit.parse.is_valid_in(scope)


def check_definition(chunk: Chunk, scope: Mapping[str, Binding], settings: CheckSettings) -> Definition:
    """Checks the definition that a chunk holds, from its `:` to its `;`."""
    colon, *tokens = chunk.tokens
    is_closed = bool(tokens) and tokens[-1].text == ";"
    tokens = tokens[:-1] if is_closed else tokens
    name: Token | None = None
    problems = []
    if not tokens or tokens[0].kind is not TokenKind.WORD or tokens[0].text in control.LOCALS:
        problems.append(Problem("bad-definition", colon, "this `:` needs a name after it"))
    else:
        name, *tokens = tokens
        if reason := why_not_a_name(name.text):
            problems.append(Problem("bad-definition", name, f"{quoted(name.text)} cannot name a word: {reason}"))
            name = None
    definition = check_body(chunk, name, tokens, scope, settings, is_closed=is_closed)
    definition.problems[:0] = problems
    return definition


def check_body(
    chunk: Chunk,
    name: Token | None,
    tokens: Sequence[Token],
    scope: Mapping[str, Binding],
    settings: CheckSettings,
    *,
    is_closed: bool = True,
    default_inputs: Sequence[str] = (),
) -> Definition:
    """Checks the body of a definition or a hook, and compares its effect with its stack comment.

    `default_inputs` name the inputs that it takes at least, if it has no stack comment.
    """
    declared = declared_effect(tokens)
    ptx_lines = set(leading_ptx(tokens))
    parsed = parse([token for token in tokens if token not in ptx_lines] if ptx_lines else tokens, scope, name)
    problems = []
    if declared and max(len(declared.inputs), len(declared.outputs)) > limits.STACK_DEPTH:
        message = f"this declares more than {limits.STACK_DEPTH:,} values, which is the most that the stack holds"
        problems.append(Problem("limit-exceeded", declared.comment, message))
        declared = None
    inputs = declared.inputs if declared else default_inputs
    graph = walk_definition(parsed.resolved, inputs, settings.precision, settings.max_cost)
    if ptx_lines:
        _add_ptx(read_ptx(leading_ptx(tokens), declared), parsed, graph)
    unit = check_unit(parsed, graph, settings.block)
    summary = None
    if is_closed and not problems:
        problems, summary = unit.problems.copy(), unit.summary
    if declared and summary is None:
        summary = Summary(tuple(declared.inputs), (Output(UNKNOWN_KIND),) * len(declared.outputs), is_inferred=False)
    elif declared and summary:
        if (len(summary.inputs), len(summary.outputs)) == (len(declared.inputs), len(declared.outputs)):
            outputs = zip(summary.outputs, declared.outputs, strict=True)
            summary = replace(summary, outputs=tuple(output._replace(name=name) for output, name in outputs))
        else:
            problems.append(_effect_mismatch(declared, unit))
            summary = None  # either side may be the mistake, so callers trust neither
    word = UserWord(name.text if name else "", summary, settings.origin, settings.is_hook)
    return Definition(chunk, name, unit, word, problems, is_closed, declared, is_abandoned=not settings.max_cost)


def _add_ptx(ptx: PtxBody | Problem, parsed: Parse, graph: UnitGraph) -> None:
    if isinstance(ptx, Problem):
        parsed.problems.append(ptx)
        return
    ptx_choice.add_ptx(graph, ptx)
    parsed.nesting = max(parsed.nesting + 1, ptx_choice.NESTING)
    parsed.calls = [(token, word, depth + 1) for token, word, depth in parsed.calls]


def _effect_mismatch(declared: DeclaredEffect, unit: CheckedUnit) -> Problem:
    graph, comment = unit.graph, declared.comment
    before, after = unit.diagrams.slots(graph.inputs), unit.diagrams.slots(graph.outputs)
    related = []
    if len(before) > len(declared.inputs):
        fault = f"takes {count(len(before), 'value')}, not {len(declared.inputs)}"
        related = (
            [Label(graph.deepest_access, "this reaches below the declared inputs")] if graph.deepest_access else []
        )
    else:
        fault = f"leaves {count(len(after), 'value')}, not {len(declared.outputs)}"
    inferred = " ".join(["(", *before, "--", *after, ")"])
    fixes = [Replacement(f"Declare {quoted(inferred)}", comment, inferred)] if inferred.count(")") == 1 else []
    label = f"the body's effect is {diagram(*top_slots(before), '--', *top_slots(after))}"
    message = f"the body {fault} as its stack comment declares"
    return Problem("effect-mismatch", comment, message, label=label, related=related, fixes=fixes)
