"""Extracting a word, and the effect of a selection."""

import pytest

from tests.ide.editing import HEADER, Open, refusal, write
from warpforth.ide import formatter
from warpforth.ide.refactor.phrase import effect_of_phrase, phrase_in


def extracted(marked, folder=None, name="k.forth"):
    return Open(marked, folder, name).refactored("Extract")


def effect(marked):
    file = Open(marked)
    return str(effect_of_phrase(phrase_in(file.parts, file.region)))


@pytest.mark.parametrize(
    ("before", "word", "after"),
    [
        ("3 «DUP *» O !", "( n -- n )  DUP * ;", "3 extracted O !"),
        ("3 D«UP 1»+ * O !", "( n -- n n )  DUP 1+ ;", "3 extracted * O !"),
        ("2 3 { a b } «b a a * +» O !", "( b a -- n )  { b a }  b a a * + ;", "2 3 { a b } b a extracted O !"),
        ("2 3 { a b } «a b + 2*» O !", "( a b -- n )  + 2* ;", "2 3 { a b } a b extracted O !"),
        ("1.5 { F: v } «2.0 v F*» F>S O !", "( v:f -- f )  { F: v }  2.0 v F* ;", "1.5 { F: v } v extracted F>S O !"),
        ("4 0 DO «I I O[]!» LOOP", "( i -- )  { i }  i i O[]! ;", "4 0 DO I extracted LOOP"),
        (
            "2 0 DO 2 0 DO «1 J 2* I + O[]!» LOOP LOOP",
            "( j i -- )  { j i }  1 j 2* i + O[]! ;",
            "2 0 DO 2 0 DO J I extracted LOOP LOOP",
        ),
        (
            "2 0 DO «4 0 DO J I O[]! LOOP» LOOP",
            "( index -- )  { index }  4 0 DO index I O[]! LOOP ;",
            "2 0 DO I extracted LOOP",
        ),
        (
            "«3 { a } a a * { b }» a b + O !",
            "( -- b a )  3 { a } a a *  a ;",
            "extracted { a } { b } a b + O !",
        ),
        (
            "0 { sum } «4 0 DO sum I + TO sum LOOP» sum O !",
            "( sum -- sum )  { sum }  4 0 DO sum I + TO sum LOOP  sum ;",
            "0 { sum } sum extracted TO sum sum O !",
        ),
        (
            "0 { n } 4 0 DO n I O[]! «I TO n 0» DROP LOOP",
            "( i -- n n )  { n } 0  n ;",
            "0 { n } 4 0 DO n I O[]! I extracted TO n DROP LOOP",
        ),
        (
            "1 { s } 2 3 «{ a b } a b + s *» O !",
            "( a b s -- n )  { a b s }  a b + s * ;",
            "1 { s } 2 3 s extracted O !",
        ),
        ("1 2 3 «2 PICK +» O ! 2DROP", "( n n n -- n n n )  2 PICK + ;", "1 2 3 extracted O ! 2DROP"),
        ("4 0 UNROLL «DO I O ! LOOP»", "( n n -- )  UNROLL DO I O ! LOOP ;", "4 0 extracted"),
        ("«4 0 UNROLL» DO I O ! LOOP", "( -- n n )  4 0 ;", "extracted UNROLL DO I O ! LOOP"),
        ("«4 0 DO I IF LEAVE THEN LOOP»", "( -- )  4 0 DO I IF LEAVE THEN LOOP ;", "extracted"),
        ("«3 4 * CONSTANT N» N O !", "( -- n )  3 4 * ;", "extracted CONSTANT N N O !"),
        ("1 «.S ( shown ) 2» + O !", "( -- n )  .S ( shown ) 2 ;", "1 extracted + O !"),
    ],
)
def test_from_top_level_code(before, word, after):
    assert extracted(f"{HEADER}\n{before}\n") == f"{HEADER}\n: extracted {word}\n\n{after}\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_lines_keep_their_comments_and_are_formatted(line_end):
    before = (
        f"{HEADER}\n\\ Fills.\n\\ Twice.\n: fill ( n -- )  {{ n }}\n  4 0 DO\n"
        "    «n IF \\ why\n      I I O[]!\n    THEN»\n  LOOP\n;\n\n1 fill\n"
    )
    after = (
        f"{HEADER}\n: extracted ( n i -- )  {{ n i }}\n  n IF \\ why\n    i i O[]!\n  THEN\n;\n\n"
        "\\ Fills.\n\\ Twice.\n: fill ( n -- )  { n }\n  4 0 DO\n    n I extracted\n  LOOP\n;\n\n1 fill\n"
    )
    assert extracted(before.replace("\n", line_end)) == after.replace("\n", line_end)
    assert formatter.formatted(after) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "3 CONSTANT N\n\\ Stores.\n«N 2*» O !\n",
            "3 CONSTANT N\n\n: extracted ( -- n )  N 2* ;\n\n\\ Stores.\nextracted O !\n",
        ),
        ("«late 2*» O !\n: late 3 ;\n", "extracted O !\n: late 3 ;\n\n: extracted ( -- n )  late 2* ;\n"),
        (": f «{ a -- n } a a *» ;\n", ": extracted ( a -- n )  { a }  a a * ;\n: f { a -- n } a extracted ;\n"),
        (": a 1 ; : b «a 2*» ;\n", ": a 1 ; : extracted ( -- n )  a 2* ;  : b extracted ;\n"),
        (
            ": extracted 1 ;\n: b «2 2*» ;\n",
            ": extracted 1 ;\n: extracted2 ( -- n )  2 2* ;\n: b extracted2 ;\n",
        ),
        (
            ": f 1+ «DUP IF EXIT THEN 1+ ;»\n",
            ": extracted ( n -- n )  DUP IF EXIT THEN 1+ ;\n: f 1+ extracted ;\n",
        ),
        (
            "\\! hook H { v } «v half 1+»\n: half 2/ ;\n\n8 H O !\n",
            "\\! hook H { v } v extracted\n: half 2/ ;\n\n: extracted ( v -- n )  half 1+ ;\n\n8 H O !\n",
        ),
    ],
)
def test_the_word_goes_below_what_it_needs(before, after):
    assert extracted(HEADER + before) == HEADER + after


def test_in_a_file_of_several_kernels_it_stays_with_its_own():
    second = HEADER.replace(" k\n", " second\n")
    before = f": twice 2* ;\n\n{HEADER}1 O !\n\n{second}«3 twice» O !\n"
    assert extracted(before) == before.replace("«3 twice»", "\n: extracted ( -- n )  3 twice ;\n\nextracted")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("1 «IF 2 O !» THEN", "`IF` on line 3 without its `THEN`"),
        ("1 CASE «1 OF 2 O ! ENDOF» ENDCASE", "`OF` on line 3 without its `CASE`"),
        ("4 0 DO «I IF LEAVE THEN» LOOP", "`LEAVE` on line 3 without its loop"),
        ("«1 IF EXIT THEN»", "`EXIT` on line 3 would leave only the new word"),
        (": f «DUP IF EXIT THEN» 1+ ;", "`EXIT` on line 3 would leave only the new word"),
        ("1 2 1 «PICK +» 2DROP", "`PICK` on line 3 needs a constant"),
        ("1 { n } 1 2 «n ROLL» 2DROP", "`ROLL` on line 3 needs a constant"),
        ("«3 CONSTANT N N» O !", "`CONSTANT` on line 3 cannot stand inside a definition"),
        (": one 1 ; 5 6 «one» PICK O ! 2DROP", "there would be an error on line 3"),
        ("«1 oops» O !", "an error hides the effect of `oops` on line 3"),
        ("«1.0 2 +» O !", "the selection has an error"),
        (": a «1 ; : b 2» ;", "within one definition"),
        ("1 ( a «comment» ) O !", "select some code"),
        ("1 «{ a }» a O !", "computes nothing"),
        ("\\! const N «2 3 *»", "a `const` cannot call a word"),
    ],
)
def test_refusals(code, reason):
    assert reason in refusal(extracted, f"{HEADER}{code}\n")


def test_a_library_is_not_changed_in_a_way_that_breaks_an_includer(tmp_path):
    write(tmp_path / "k.forth", f'{HEADER}\\! include "lib.forth"\n5 6 one PICK O ! 2DROP\n')
    assert "on line 4 of `k.forth`" in refusal(extracted, ": one «1» ;\n", tmp_path, "lib.forth")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("1 2 3 «ROT +» 2DROP", "( n n n -- n n )"),
        (": f ( acc row -- acc )  «S>F F+» ;", "( acc:f row -- f )"),
        ("2.0 { v } 4 0 DO «v I S>F F* { w }» LOOP", "( -- )"),
        ("0 { n } 3 «TO» n", "( n -- )"),
        ("«1 IF 2.0 ELSE 3.0 THEN» DROP", "( -- f )"),
        ("\\! const N 2 «3 *»", "( n -- n )"),
    ],
)
def test_effects(code, expected):
    assert effect(HEADER + code) == expected
