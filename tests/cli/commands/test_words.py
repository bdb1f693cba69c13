"""`warpforth words`."""

from tests.support import ROOT


def test_words(shell):
    assert shell("warpforth words rot").out.startswith("ROT  ( x1 x2 x3 -- x2 x3 x1 )")
    assert "SHF@" in shell("warpforth words").out
    assert shell("warpforth words --markdown").out == (ROOT / "docs/words.md").read_text()
