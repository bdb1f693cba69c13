"""Highlights tell writes from reads."""

import re

import pytest

from tests.support import directives
from warpforth.frontend.program.checker import check_file
from warpforth.ide.highlights import Access, highlights
from warpforth.ide.parts import Parts

HEADER = directives("kernel k", "param X i64[8]", "param Y i64[8]", "shared S i64[8]", "block 32")


@pytest.mark.parametrize(
    "code",
    [
        "0 { <n> } [n] 1+ TO <n>",
        "0 [X][]@ 1 <X>[]!",
        "1 0 <X>[] +!  0 [X][] []@ DROP",
        "[X] @ 8 <X> + !",
        "1 [X] @ CELLS Y + !",
        "[X] Y !  [X] [X] - Y + 1 SWAP !",
        "1 <X> ATOMIC+ DROP  0 1 <X> 2 []+ ATOMIC-CAS DROP",
        "[X] Y 2 []MOVE  Y <X> 2 []MOVE  [X] S COPY-ASYNC",
        "X <S> COPY-ASYNC",
        "1 LANE IF <X> ELSE Y THEN []!",
        "<X> 4 0 DO 1 OVER ! CELL+ LOOP DROP",
        ": copy SWAP []@ SWAP []! ;  [X] Y copy  Y <X> copy",
        ": at CELLS + ;  [X] 1 at @  <X> 2 at !",
        ": slot <X>[] ;  1 0 slot []!",
    ],
)
def test_writes_and_reads(code):
    """A write is marked `<X>`, and a read `[X]`."""
    marks = list(re.finditer(r"<(\w)>|\[(\w)\]", code))
    text = HEADER + re.sub(r"<(\w)>|\[(\w)\]", r"\1\2", code)
    starts = [len(HEADER) + mark.start() - 2 * number for number, mark in enumerate(marks)]
    parts = Parts(check_file(text))
    assert not parts.checked.has_errors
    found = [(region.start, access) for region, access in highlights(parts, starts[0]) if region.start >= len(HEADER)]
    assert found == list(zip(starts, [Access.WRITE if mark[1] else Access.READ for mark in marks], strict=True))
