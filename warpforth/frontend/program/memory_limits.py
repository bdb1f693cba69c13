"""Checks that a kernel's arrays, with those of the library words that it calls, fit in shared and private memory."""

from collections.abc import Iterator

from warpforth.frontend.header.model import MAX_BYTES, budgeted_bytes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.problems import Problem
from warpforth.ir.types import Array, Space
from warpforth.text import quoted
from warpforth.words.arrays import ArrayWord


def problems(analysis: Analysis) -> Iterator[Problem]:
    """Reports, for each memory space, the first call whose library arrays take the kernel past the limit."""
    for space, limit in MAX_BYTES.items() if analysis.main.parse.calls else ():
        own = analysis.header.bytes[space]  # the header has been held to the limit already
        if own <= limit < own + sum(library.header.bytes[space] for library in analysis.libraries):
            yield from _first_call_past(analysis, space, own, limit)


def _first_call_past(analysis: Analysis, space: Space, own: int, limit: int) -> Iterator[Problem]:
    bodies = {word: body for each in (*analysis.libraries, analysis) for word, body in each.bodies.items()}
    uncounted = {array for library in analysis.libraries for array in library.header.arrays if array.space is space}
    total = own
    for token, callee, _ in analysis.main.parse.calls:
        pending = [callee]
        while pending:
            if body := bodies.pop(pending.pop().identity, None):
                pending += [word for _, word, _ in body.unit.parse.calls]
                named = (each.array if isinstance(each, ArrayWord) else each for _, each in body.unit.parse.resolved)
                used = {each for each in named if isinstance(each, Array) and each in uncounted}
                uncounted -= used
                total += sum(map(budgeted_bytes, used))
        if total > limit:
            message = f"the arrays of {quoted(token.text)} bring {space} memory to {total:,} bytes"
            yield Problem("limit-exceeded", token, f"{message}, and the most is {limit:,}")
            return
