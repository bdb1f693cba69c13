"""The limits on a kernel's size and nesting after inlining."""

import pytest

from tests.frontend.carets import marked
from warpforth import limits


def doubling_words(levels):
    return ": w0 1 + ; " + " ".join(f": w{n + 1} w{n} w{n} ;" for n in range(levels))


def test_checking_does_not_inline():
    assert marked(doubling_words(200)) == []


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (doubling_words(200) + " 1 w200", "w200"),
        ("N IF " * 5000 + "THEN " * 5000, "IF"),
        (": w0 ; " + " ".join(f": w{n + 1} N IF w{n} THEN ;" for n in range(300)) + " w300", "w300"),
        ("1 " * 5000, "1"),
    ],
    ids=["expansion", "nesting", "inlined nesting", "depth"],
)
def test_limits(code, text):
    assert marked(code) == [("limit-exceeded", text)]


def test_the_deepest_nesting_and_long_chains_of_calls_run(run):
    chain = ": w0 1 + ; " + " ".join(f": w{n + 1} w{n} 1 + ;" for n in range(2000))
    nested = "ZERO 0= IF 1 + " * limits.NESTING + "ELSE 5 * THEN " * limits.NESTING
    assert run(f"{chain} ZERO w2000 ZERO {nested}", 2) == [2001, limits.NESTING]
