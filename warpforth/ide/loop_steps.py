"""Finds the lines, such as `BDIM-X +LOOP`, that do no more than end a loop."""

from collections.abc import Iterator, Sequence

from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.resolved_tokens import Assignment, Gap, Index, Locals, Naming, Step
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.frontend.walk.graph import Trace
from warpforth.frontend.walk.walker import walk_again
from warpforth.ir.types import Precision
from warpforth.meter import Meter
from warpforth.words import control


def loop_enders(analysis: Analysis) -> Iterator[Token]:
    """Each `+LOOP` that is the last word of its line, after words that only compute its step."""
    first_words: dict[Token, Token] = {}
    for unit in analysis.units:
        steps = unit.parse.steps
        for end, (token, meaning) in enumerate(steps):
            if meaning is control.PLUS_LOOP and _is_last_of_its_line(analysis, steps, end):
                start, line = end, analysis.position(token)[0]
                while start and analysis.position(steps[start - 1].token)[0] == line:
                    start -= 1
                if _only_computes(steps[start:end], unit.trace.precision):
                    first_words[token] = steps[start].token
    words = (token for chunk in analysis.layout.chunks for token in chunk.tokens if token.kind is TokenKind.WORD)
    lines: dict[int, list[Token]] = {}
    for word in words if first_words else ():
        lines.setdefault(analysis.position(word)[0], []).append(word)
    for on_line in lines.values():
        if first_words.get(on_line[-1]) is on_line[0]:
            yield on_line[-1]


def _is_last_of_its_line(analysis: Analysis, steps: Sequence[Step], index: int) -> bool:
    line, *following = (analysis.position(token)[0] for token, _ in steps[index : index + 2])
    return line not in following


def _only_computes(steps: Sequence[Step], precision: Precision) -> bool:
    # Out of its loop, an index is just some value.
    steps = [Step(token, Gap.VALUE if isinstance(meaning, Index) else meaning) for token, meaning in steps]
    if any(isinstance(meaning, (Locals, Assignment, Naming)) or meaning in control.WORDS for _, meaning in steps):
        return False
    trace = walk_again(steps, Trace(precision, Meter(0)))
    # Where the stack is empty, as after `BARRIER` or `I .`, the words so far were part of the body.
    is_one_phrase = all(snapshot and snapshot.stack for snapshot in trace.snapshots[1:])
    return trace.effect_is_known and not trace.errors and len(trace.outputs) == 1 and is_one_phrase
