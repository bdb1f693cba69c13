"""The protocol is checked through the words' summaries: across files and hooks, and again only where it changes."""

import pytest

import warpforth as wf
from tests.frontend.checks.protocol.support import HEADER
from tests.frontend.support import Checker, reader

LIBRARY = """\\! precision f32
\\! hook AFTER ( stage -- ) RELEASE
: next ( pipe -- stage )  RECEIVE ;
: square { stage panel -- sum }  panel panel TRANSPOSED MULTIPLY SETTLE  stage AFTER ;
"""
WORDS = ": scale ( sum -- sum )  EACH 2.0 F* ENDEACH ;\n"
WORDS += ": work  P RECEIVE { s }  s both MULTIPLY SETTLE scale keep  s RELEASE ;\n"
KERNEL = HEADER + WORDS + "LOADER IF put ELSE work THEN\n"


def _including(line, code):
    text = HEADER.replace("\\! grid 1", f"\\! include {line}") + f"LOADER IF put ELSE  P next DUP L {code}  THEN"
    return Checker(read=reader({"l.forth": LIBRARY})).check(text).diagnostics


def test_an_included_word_is_generic():
    assert not _including('"l.forth"', "square keep")
    (error,) = _including('"l.forth"', "OVER SWAP square keep RELEASE")
    assert (error.code, [each.message for each in error.related]) == (
        "bad-stage",
        ["it is released here (its `RELEASE`)"],
    )


def test_a_hook_takes_part():
    (error,) = _including('"l.forth" AFTER=DROP', "square keep")
    assert error.message == "inside `next`, `RECEIVE` takes a stage of `P` that is never released"


def test_a_hook_may_read_the_element_s_place():
    text = KERNEL.replace("\\! grid 1", "\\! hook CHANGE ( f -- f )").replace("2.0 F*", "CHANGE")
    assert not wf.check(text, defines={"CHANGE": "THIS-ROW S>F F+"})
    assert [each.code for each in wf.check(text, defines={"CHANGE": "BARRIER"})] == ["bad-each"]


@pytest.mark.parametrize(("old", "new"), [("EACH 2.0 F*", "\n  EACH ( x ) 2.0 F*"), ("2.0 F*", "3.0 F* FEXP")])
def test_callers_are_not_checked_again_while_the_outline_is_the_same(old, new):
    checker = Checker()
    before, after = checker.check(KERNEL), checker.check(KERNEL.replace(old, new))
    changed = [each.word.name for each in after.definitions if each not in before.definitions]
    assert (changed, after.main) == (["scale"], before.main)


def test_a_problem_follows_a_callee_that_moves():
    checker, text = Checker(), KERNEL.replace("SETTLE scale", "scale")
    checker.check(text)
    moved = text.replace("EACH 2.0", "\n\n  EACH 2.0")
    (error,) = checker.check(moved).diagnostics
    assert [error] == wf.check(moved)
    assert (3, "the `EACH` is here") in [(each.column, each.message) for each in error.related]


def test_another_error_hides_the_protocol_s():
    text = KERNEL.replace(": work ", ": hidden ( -- ) P RECIEVE RELEASE ;\n: other hidden ;\n: work ")
    assert [each.code for each in wf.check(text.replace("ELSE work", "ELSE other"))] == ["unknown-word"]


def test_calls_that_would_expand_without_bound_are_not_followed():
    words = "".join(f": w{n + 1}  w{n} w{n} ;\n" for n in range(60))
    (error,) = wf.check(f"{HEADER}: w0 put ;\n{words}LOADER IF w60 THEN")
    assert error.code == "limit-exceeded"
