"""Finds the lines, such as `BDIM-X +LOOP`, that only end a loop, and so are indented like its `DO`."""

from collections.abc import Iterator, Sequence

from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    ConstantDeclaration,
    LocalList,
    LoopIndex,
    Placeholder,
    ResolvedToken,
)
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.frontend.walk.walker import walk_with_snapshots
from warpforth.ir.types import Precision
from warpforth.meter import Meter
from warpforth.words import control


def step_only_loop_ends(analysis: Analysis) -> Iterator[Token]:
    """Yields each `+LOOP` that is the last word of its line, after words that only compute its step."""
    first_words: dict[Token, Token] = {}
    for unit in analysis.units:
        resolved = unit.parse.resolved
        for end, (token, meaning) in enumerate(resolved):
            if meaning is control.PLUS_LOOP and _is_last_of_its_line(analysis, resolved, end):
                start, line = end, analysis.position(token)[0]
                while start and analysis.position(resolved[start - 1].token)[0] == line:
                    start -= 1
                if _only_computes(resolved[start:end], unit.graph.precision):
                    first_words[token] = resolved[start].token
    words = (token for chunk in analysis.layout.chunks for token in chunk.tokens if token.kind is TokenKind.WORD)
    lines: dict[int, list[Token]] = {}
    for word in words if first_words else ():
        lines.setdefault(analysis.position(word)[0], []).append(word)
    for on_line in lines.values():
        if first_words.get(on_line[-1]) is on_line[0]:
            yield on_line[-1]


def _is_last_of_its_line(analysis: Analysis, resolved: Sequence[ResolvedToken], index: int) -> bool:
    line, *following = (analysis.position(token)[0] for token, _ in resolved[index : index + 2])
    return line not in following


def _only_computes(resolved: Sequence[ResolvedToken], precision: Precision) -> bool:
    """Whether some code pushes exactly one value, and does nothing else."""
    # Out of its loop, an index is just some value.
    resolved = [
        ResolvedToken(token, Placeholder.VALUE if isinstance(meaning, LoopIndex) else meaning)
        for token, meaning in resolved
    ]
    if any(
        isinstance(meaning, (LocalList, Assignment, ConstantDeclaration)) or meaning in control.WORDS
        for _, meaning in resolved
    ):
        return False
    graph = walk_with_snapshots(resolved, UnitGraph(precision, Meter(0)))
    # Where the stack is empty, as after `BARRIER` or `I .`, the words so far were part of the body.
    is_one_phrase = all(snapshot and snapshot.stack for snapshot in graph.snapshots[1:])
    return graph.effect_is_known and not graph.errors and len(graph.outputs) == 1 and is_one_phrase
