"""The editor features in a file with a shared part and two kernels."""

import pytest

from warpforth.frontend.program.checker import check_file
from warpforth.ide.completion import complete
from warpforth.ide.hover import hover
from warpforth.ide.parts import Parts
from warpforth.ide.selection_ranges import selection_ranges

SHARED = "\\! include warp\n\\! const MASK $1F\n\\! type T f32\n\\ Keeps a lane.\n: low MASK AND ;\n: idle ;\n"
FIRST = "\\! kernel a\n\\! param X T[4]\n\\! block 8 fixed\n: own 1 ;\nTID-X low own + S>F 0 X[]!\n"
SECOND = "\\! kernel b\n\\! param Y T[4]\n"


def at(marked):
    offset = marked.index("|")
    return Parts(check_file(marked.replace("|", ""), "/kernels/k.forth")).at(offset), offset


@pytest.mark.parametrize(
    ("marked", "offered", "withheld"),
    [
        (f"{SHARED}{FIRST}{SECOND}|", {"MASK", "low", "WARP-SUM", "Y[]@"}, {"own", "X", "X[]@"}),
        (f"{SHARED}{FIRST}{SECOND}\\! shared S |", {"T", "T[N]"}, set()),
        (f"{SHARED}{FIRST}{SECOND}\\! shared S T[|", {"MASK"}, set()),
        (f"{SHARED}{FIRST}{SECOND}\\! const C |", {"MASK"}, {"low"}),
        (f"{SHARED}{FIRST}{SECOND}\\! input |", {"Y"}, {"X"}),
        (f"{SHARED}{FIRST}\\! ker|", {"kernel"}, set()),
        (f"{SHARED}: f | ;\n{FIRST}", {"MASK", "low"}, {"own", "X"}),
        (f"\\! |\n{SHARED}{FIRST}", {"const", "type", "include", "precision", "kernel"}, {"param", "hook", "grid"}),
        (f"\\! precision |\n{SHARED}{FIRST}", {"f32", "T"}, {"i8"}),
    ],
)
def test_completion(marked, offered, withheld):
    labels = {each.label for each in complete(*at(marked)).candidates}
    assert (offered - labels, withheld & labels) == (set(), set())


def test_a_standard_word_is_included_by_the_kernel_that_uses_it():
    text = f"{SHARED}{FIRST}{SECOND}|"
    found = {each.label: each.extra_edit for each in complete(*at(text)).candidates}
    assert (found["WARP-SUM"], found["RELU"].region.start) == (None, text.index("\n\\! param Y"))


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("|MASK", "The constant `$1F`, or `31`. A caller may override it."),
        ("TID-X |low", "Proven range: 0 to 31."),
        ("|TID-X", "The thread's index within its block, along x.\n\nProven range: 0 to 1023."),
        ("\\! shared S |T", "An element type: `f32`. A caller may override it."),
    ],
)
def test_hover(code, says):
    assert hover(*at(SHARED + FIRST + SECOND + code)).description.explanation == says


def test_a_hover_on_an_unknown_word_gives_its_help():
    assert hover(*at(f"{SHARED}{SECOND}1 |loww")).description.documentation == "Unknown word: did you mean `low`?"


def test_a_selection_grows_to_the_kernel_and_then_the_file():
    text = SHARED + FIRST + SECOND
    pieces = [text[start:end] for start, end in selection_ranges(*at(text.replace("S>F", "|S>F")))]
    assert pieces[-3:] == [FIRST.strip(), text.strip(), text]
