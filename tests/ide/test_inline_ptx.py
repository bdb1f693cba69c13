"""A definition with inline PTX, in an editor."""

import pytest

from tests.ide.editing import HEADER, Open, refusal
from warpforth.diagnostics.source import Region
from warpforth.ide import completion, formatter
from warpforth.ide.semantic_tokens import semantic_tokens

PTX = "\\! ptx sm_80 popc.b32 %n, %x; // popc ; IF ("
SOURCE = f"{HEADER}: popc ( x:u32 -- n:u32 )\n  {PTX}\n  {{ x }} x POPCOUNT\n;\n7 popc O !\n"


def test_colours():
    start = SOURCE.index(PTX)
    found = semantic_tokens(Open(SOURCE).parts, Region(start + 1, start + len(PTX) - 1))
    assert [(SOURCE[each.start : each.end], each.token_type.name) for each in found] == [
        ("\\! ptx sm_80", "keyword"),
        ("popc.b32 ", "string"),
        ("%n", "variable"),
        (", ", "string"),
        ("%x", "variable"),
        ("; ", "string"),
        ("// popc ; IF (", "comment"),
    ]


def test_the_formatter_indents_it_with_the_body():
    assert formatter.formatted(SOURCE.replace("\n  ", "\n")) == SOURCE


def test_no_forth_is_offered_in_the_text():
    assert completion.complete(Open(SOURCE).parts[0], SOURCE.index("popc.b32") + 2) is None


@pytest.mark.parametrize("place", ["7 |popc", "{ |x"])
def test_a_rename_leaves_the_text_alone(place):
    (text,) = Open(SOURCE.replace(place.replace("|", ""), place)).renamed("new").values()
    assert (text.count("new"), PTX in text) == (2, True)


def test_it_cannot_be_inlined_but_its_forth_can_be_factored():
    assert "has inline PTX" in refusal(Open(SOURCE.replace("7 popc", "7 |popc")).refactored, " here")
    text = Open(SOURCE.replace("x POPCOUNT", "x «POPCOUNT»")).refactored("Extract")
    assert f"{PTX}\n  {{ x }} x extracted\n;" in text
    assert Open(text.replace("x extracted", "x |extracted")).refactored("everywhere") == SOURCE
