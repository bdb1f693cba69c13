"""`EACH .. ENDEACH` as a control structure."""

import pytest

import warpforth as wf
from tests.frontend.carets import check
from tests.frontend.support import Checker, reader
from warpforth.ide.formatter import formatted

HEADER = "\\! kernel k\n\\! precision f32\n\\! param Y f32[64,16]\n\\! role WORKER 1\n: ones  1.0 64 16 SUM-FILL ;\n"


@pytest.mark.parametrize(
    "snippet",
    [
        r"""
        2.0 ones EACH  OVER F*  3 0 DO  I 1 = IF LEAVE THEN  1.0 F+  LOOP  ENDEACH  0 0 Y[]STORE  DROP
        ones EACH { x }  x 0.0 F< IF  0.0 TO x  THEN  x ENDEACH  0 0 Y[]STORE
        """,
        r"""
        ones EACH  2.0 F*  0 0 Y[]STORE
        \    ^^^^ bad-control-flow: has no `ENDEACH`
        """,
        r"""
        ones  ENDEACH
        \     ^^^^^^^ bad-control-flow: has no `EACH`
        """,
        r"""
        ones EACH  DUP 0.0 F< IF EXIT THEN  ENDEACH  0 0 Y[]STORE
        \                        ^^^^ bad-control-flow: cannot leave an `EACH`
        """,
        r"""
        2 0 DO  ones EACH  LEAVE  ENDEACH  0 0 Y[]STORE  LOOP
        \                  ^^^^^ bad-control-flow: cannot leave an `EACH`
        """,
        r"""
        ones EACH  DUP  ENDEACH  0 0 Y[]STORE
        \               ^^^^^^^ bad-each: adds 1 value
        """,
        r"""
        0.0 ones EACH  F+ 1.0  ENDEACH  0 0 Y[]STORE  DROP
        \                      ^^^^^^^ bad-each: changes a value beneath its element
        """,
        r"""
        ones EACH  DUP >R  ENDEACH  0 0 Y[]STORE  RDROP
        \                  ^^^^^^^ bad-each: changes the return stack
        """,
        r"""
        0.0 { last }  ones EACH  DUP TO last  ENDEACH  0 0 Y[]STORE
        \                               ^^^^ bad-each: from outside the `EACH`
        """,
        r"""
        0.0 FVALUE last  ones EACH  DUP TO last  ENDEACH  0 0 Y[]STORE
        \                                  ^^^^ bad-each: from outside the `EACH`
        """,
        r"""
        ones EACH { x } x ENDEACH  0 0 Y[]STORE  x DROP
        \                                        ^ unknown-word
        """,
    ],
)
def test_only_the_result_leaves_an_each(snippet):
    check(snippet, HEADER)


def test_the_formatter_indents_it():
    assert formatted("ones EACH\n2.0 F*\nENDEACH\n") == "ones EACH\n  2.0 F*\nENDEACH\n"


def test_a_program_keeps_its_own_meanings_for_the_names_of_block_tiles():
    library = "\\! const ELEMENT 4\n: each  1+ ;\n"
    text = '\\! kernel k\n\\! include "l.forth"\n\\! param X i64[ELEMENT]\n'
    text += "ELEMENT each IF\n  1 send 0 X[]!\nTHEN\n: send 2* ;\n"
    assert not Checker(read=reader({"l.forth": library})).check(text).diagnostics
    assert formatted(text.replace("  1 send", "1 send")) == text
    assert not wf.check("\\! kernel k\n\\! param release i64[1]\n3 { settle }  settle 0 release[]!")
