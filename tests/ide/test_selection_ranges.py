"""A selection grows by the syntax."""

import pytest

from warpforth.frontend.program.checker import analyse
from warpforth.ide.file import File
from warpforth.ide.selection_ranges import selection_ranges

HEADER = "\\! kernel k\n\\! hook H DUP IF 1+ 2* THEN\n\\! param X f32[4, 8] -- the input"
ARM = "1 2 +  3 4 * + \\ why\n    5 +"
STRUCTURE = f"IF\n    {ARM}\n  ELSE 6 THEN"
BODY = f"{{ a b }} a {STRUCTURE}"
DEFINITION = f": f ( a b -- n )\n  {BODY} ;"
TEXT = f"{HEADER}\n{DEFINITION}\n"


@pytest.mark.parametrize(
    ("at", "pieces"),
    [
        ("4 *", ["4", "3 4 * +", "1 2 +  3 4 * +", "1 2 +  3 4 * + \\ why", ARM, STRUCTURE, BODY, DEFINITION]),
        ("6", ["6", STRUCTURE, BODY, DEFINITION]),
        ("b }", ["b", "{ a b }", "{ a b } a IF", BODY, DEFINITION]),
        ("8", ["8", "f32[4, 8]", "X f32[4, 8]", "\\! param X f32[4, 8]", "\\! param X f32[4, 8] -- the input", HEADER]),
        (
            "2*",
            ["2*", "1+ 2*", "IF 1+ 2* THEN", "DUP IF 1+ 2* THEN", "H DUP IF 1+ 2* THEN", HEADER.split("\n")[1], HEADER],
        ),
    ],
)
def test_the_pieces(at, pieces):
    found = selection_ranges(File(analyse(TEXT)), TEXT.index(at))
    assert [TEXT[start:end] for start, end in found] == [*pieces, TEXT.strip(), TEXT]
