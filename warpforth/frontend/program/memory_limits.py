"""Holds a kernel's arrays to the limits on memory, with those of the libraries' words that it calls."""

from collections.abc import Iterator

from warpforth.frontend.header.model import MAX_BYTES, budgeted_bytes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.problems import Problem
from warpforth.ir.types import Array, Space
from warpforth.text import quoted
from warpforth.words.arrays import ArrayWord


def excesses(analysis: Analysis) -> Iterator[Problem]:
    for space, most in MAX_BYTES.items() if analysis.main.parse.calls else ():
        own = analysis.header.bytes[space]  # the header has been held to the limit already
        if own <= most < own + sum(library.header.bytes[space] for library in analysis.libraries):
            yield from _first_call_past(analysis, space, own, most)


def _first_call_past(analysis: Analysis, space: Space, own: int, most: int) -> Iterator[Problem]:
    bodies = {word: body for each in (*analysis.libraries, analysis) for word, body in each.bodies.items()}
    theirs = {array for library in analysis.libraries for array in library.header.arrays if array.space is space}
    total = own
    for token, callee, _ in analysis.main.parse.calls:
        pending = [callee]
        while pending:
            if body := bodies.pop(pending.pop().identity, None):
                pending += [word for _, word, _ in body.unit.parse.calls]
                named = (each.array if isinstance(each, ArrayWord) else each for _, each in body.unit.parse.resolved)
                used = {each for each in named if isinstance(each, Array) and each in theirs}
                theirs -= used
                total += sum(map(budgeted_bytes, used))
        if total > most:
            message = f"the arrays of {quoted(token.text)} bring {space} memory to {total:,} bytes"
            yield Problem("limit-exceeded", token, f"{message}, and the most is {most:,}")
            return
