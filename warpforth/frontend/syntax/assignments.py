"""Finds the locals that each control structure assigns. Only those need to be passed along its edges."""

from collections.abc import Sequence

from warpforth.frontend.syntax.resolved_tokens import Assignment, Local, ResolvedToken
from warpforth.frontend.syntax.tokens import Token
from warpforth.meter import Meter
from warpforth.words import control
from warpforth.words.word import Word

_OPENERS = frozenset({control.IF, control.BEGIN, control.CASE, control.OF, control.EACH, *control.COUNTED})
_ENDS_OF_LOOPS = (control.UNTIL, control.AGAIN, control.LOOP, control.PLUS_LOOP)
# How many structures each word closes. A `WHILE` opens one, which is part of its loop.
_CLOSERS = dict.fromkeys((control.THEN, control.ENDOF, control.ENDCASE, control.ENDEACH, *_ENDS_OF_LOOPS), 1)
_CLOSERS[control.REPEAT] = 2

Assigned = dict[Local, None]  # a set that keeps its order, so that the graph is the same every time


def assigned_within(resolved: Sequence[ResolvedToken], cost: Meter) -> dict[Token, Assigned]:
    """Maps the opening word of each control structure to the locals that `TO` assigns inside it."""
    by_opener: dict[Token, Assigned] = {}
    open_structures: list[Assigned] = [{}]
    for token, meaning in resolved:
        if type(meaning) is Assignment:
            open_structures[-1][meaning.local] = None
        elif type(meaning) is not Word:
            continue
        elif meaning in _OPENERS:
            open_structures.append(by_opener.setdefault(token, {}))
        elif meaning is control.WHILE:
            open_structures.append(open_structures[-1])
        else:
            for _ in range(_CLOSERS.get(meaning, 0)):
                inner = open_structures.pop()
                cost.spend(len(inner))
                open_structures[-1].update(inner)
    return by_opener
