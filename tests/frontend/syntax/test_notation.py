"""What other Forths write, and this one reads the same way or refuses with the reason."""

import pytest

import warpforth as wf
from tests.frontend.carets import HEADER, check, marked


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        (": same { W: n } n ;  5 7 2 same +", [5, 9]),
        (": scale {: w: n f: x | F: y :} x y F+ F>S n * ;  2 3e scale", [6]),
        (": \\twice 2* ;  5 \\twice", [10]),
        ("3 CONSTANT \\c  4 { \\n }  \\c \\n \\ a comment", [3, 4]),
    ],
)
def test_values(run, code, stack):
    assert run(code, len(stack)) == stack


@pytest.mark.parametrize(
    ("code", "diagnostic", "word"),
    [
        ("1 { F: x }", "type-mismatch", "x"),
        ("1e { F: x } 2 TO x", "type-mismatch", "x"),
        (": f { F: x } ; 1 f", "type-mismatch", "f"),
        ("1 { C: c } c", "bad-definition", "C:"),
        ("1 2 { D: d } d", "bad-definition", "D:"),
        ("1 { W^ p } p", "bad-definition", "W^"),
        ("1 { n W: }", "bad-definition", "W:"),
        (": f ( -- ) ( F: r -- ) DUP ;", "effect-mismatch", "( -- ) ( F: r -- )"),
        ('S\\" say \\"hi\\" now\\n" 2DROP', "unknown-word", 'S\\"'),
        (': f .\\" a\\tb \\n" ; f', "unknown-word", '.\\"'),
        ('C" two words" DROP', "unknown-word", 'C"'),
        (".( two words) 1", "unknown-word", ".("),
        ("DEFER q q", "unknown-word", "DEFER"),
    ],
)
def test_one_mistake_gives_one_diagnostic(code, diagnostic, word):
    assert marked(code) == [(diagnostic, word)]


@pytest.mark.parametrize(
    "comments",
    [
        "( n -- ) ( F: r1 -- r2 )",
        "( f: r1 -- r2 )\n( n -- )",
        "( n -- ; F: r1 -- r2 )",
        "( S: n -- F: r1 -- r2 )",
        "( n F: r1 -- F: r2 )",
        "( n r1 -- r2 ) ( R: x -- )",
        "( n r1 -- r2 ) ( a second effect -- is only a comment )",
    ],
)
def test_the_float_stacks_effect_adds_to_the_datas(comments):
    assert marked(f": scale {comments} SWAP S>F F* ;") == []
    assert [each.code for each in wf.check(f"{HEADER}: scale {comments} 2DROP ;")] == ["effect-mismatch"]


def test_a_comment_that_lacks_its_space_is_one_mistake():
    check(
        r"""
        \! kernel k
          \note the param THEN
        \ ^^^^^ unknown-word: a comment starts with
        \! param X i64[1]
        1 \and so on
        \ ^^^^ unknown-word
        X !
        """,
        header="",
    )


def test_a_typo_in_a_name_that_starts_with_a_backslash_is_not_made_a_comment():
    (found,) = wf.check(HEADER + ": \\twice 2* ;  \\twise")
    assert [fix.text for fix in found.fixes] == ["\\twice"]
