"""A use of an optional param must be guarded by its flag, whichever way that is."""

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.ide.editing import Open
from tests.support import directives
from warpforth.frontend.program.checker import check_file

HEADER = directives(
    "kernel k", "param O i64[1]", "param X i64", "param B i64[1] optional", "param S i64 optional", "hook H ( -- )"
)
USE = ": use ( -- ) 0 B[]@ O ! ;\n"
# Each stores B's element if B is present and X is not 0, and never touches an absent B.
GUARDED = [
    "B? IF use THEN",
    "B? 0= IF EXIT THEN use",
    "B? 0= IF ELSE use THEN",
    "B? INVERT IF EXIT THEN use",
    "B? X AND IF use THEN",
    "X 0<> B? AND S? AND IF use THEN",
    "B? 0= X 0= OR IF EXIT THEN use",
    "B? { has } 3 0 DO has IF use THEN LOOP",
    "B? 3 0 DO DUP IF use THEN LOOP DROP",
    "0 { has } X IF B? TO has THEN has IF use THEN",
    "B? IF X ELSE 0 THEN IF use THEN",
    "B? CASE TRUE OF use ENDOF ENDCASE",
    "B? 1 AND 0 ?DO use LOOP",
    "3 0 DO B? 0= IF LEAVE THEN use LOOP",
    "BEGIN B? O @ 0= AND WHILE use REPEAT",
    ": early B? 0= IF EXIT THEN use ; early",
    ": outer use ; B? IF outer THEN",
    ": wanted ( -- flag ) B? X AND ; wanted IF use THEN",
    ": and-b ( flag -- flag ) B? AND ; X and-b IF use THEN",
    ": maybe ( flag -- ) IF use THEN ; B? maybe  FALSE maybe",
    ": unless ( flag -- ) 0= IF use THEN ; : pass unless ; B? 0= pass",
    "B? IF B ELSE O THEN @ O !",
]


@pytest.mark.parametrize("code", GUARDED)
def test_guarded_code_is_accepted_and_gone_when_the_param_is_absent(code):
    assert marked(USE + code, HEADER) == []
    assert "B" not in wf.compile(HEADER + USE + code, defines={"B?": False}).ir().split()
    assert "present" not in wf.compile(HEADER + USE + code, defines={"B?": False, "S?": False}).ir()


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("code", GUARDED)
def test_guarded_code_runs_in_both_cases(code):
    kernel, out = wf.compile(HEADER + USE + code), np.zeros(1, np.int64)
    kernel(out, 1, None, 1)
    assert out[0] == 0
    kernel(out, 1, np.array([7]), 1)
    assert out[0] == 7


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("B @ O !", "B"),
        ("0 B[] @ O !", "B[]"),
        ("0 B[]@ O !", "B[]@"),
        ("1 0 B[]!", "B[]!"),
        ("S O !", "S"),
        ("S? IF use THEN", "use"),
        ("B? IF ELSE use THEN", "use"),
        ("B? IF THEN use", "use"),
        ("B? X OR IF use THEN", "use"),
        ("B? 0= X AND IF EXIT THEN use", "use"),
        ("B? { has } 3 0 DO has IF use THEN X TO has LOOP", "use"),
        (": leave-it B? 0= IF EXIT THEN ; leave-it use", "use"),
        (": maybe IF use THEN ; X maybe", "maybe"),
        (": maybe IF use THEN ; B? 0= maybe", "maybe"),
        (": both IF use THEN use ; B? both", "both"),
        ("B? CONSTANT has  has IF use THEN", "use"),
    ],
)
def test_an_unguarded_use_is_an_error_in_both_cases(code, word):
    assert marked(USE + code, HEADER) == [("unguarded-optional", word)]
    with pytest.raises(wf.CompileError, match="may be absent"):
        wf.compile(HEADER + USE + code, defines={"B?": False, "S?": False})


def test_the_error_at_a_call_names_the_param_and_shows_the_use():
    (found,) = check(
        """
        : inner 0 B[]@ O ! ;
        : outer inner ;
          outer
        \\ ^^^^^ unguarded-optional: uses the optional param `B`
        """,
        HEADER,
    )
    assert [(each.line, each.column) for each in found.related] == [(7, 11)]


def test_a_hook_is_guarded_by_its_caller():
    assert wf.check(HEADER + "B? IF H THEN", defines={"H": "0 B[]@ O !"}) == []
    assert [each.code for each in wf.check(HEADER + "H", defines={"H": "0 B[]@ O !"})] == ["unguarded-optional"]


def test_an_edit_inside_a_word_reaches_its_callers():
    guarded = HEADER + ": use B? IF 0 B[]@ O ! THEN ;\n: outer use ;\nouter"
    before = check_file(guarded)
    after = check_file(guarded.replace("B? IF", "X IF"), previous=before)
    assert (before.diagnostics, [each.code for each in after.diagnostics]) == ([], ["unguarded-optional"])
    assert check_file(guarded, previous=after).diagnostics == []


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["grid S"], "the optional param `S` may be absent"),
        (["param N i32 optional", "param A i32[N]"], "`N` is a dimension, and cannot be `optional`"),
        (["input X none"], "`X` cannot be left out"),
        (["expect B 1", "input B none"], "the `input` of `B` is `none`, so there is no array to compare"),
        (["const B? 1"], "its flag `B?` is declared already"),
        (["hook G X? DROP"], "declare `X` `optional`"),
    ],
)
def test_mistakes_in_the_header(lines, text):
    (found,) = wf.check(HEADER + directives(*lines))
    assert text in str(found)


@pytest.mark.parametrize("place", ["param |B", "|B? IF", "assert |B?"])
def test_a_rename_follows_the_flag(place):
    text = HEADER + directives("assert B? S? =") + "B? IF 0 B[]@ O ! THEN"
    (renamed,) = Open(text.replace(place.replace("|", ""), place)).renamed("BIAS").values()
    assert renamed == text.replace("B", "BIAS")
