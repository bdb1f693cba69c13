import pytest

from tests.frontend.carets import check, marked


def test_a_warning_from_a_summary_marks_the_call():
    check(r"""
        : halve  2.0 F/ ;
        : quarter  halve halve ;
        1.0 quarter X F!
        1 quarter X F!
        \ ^^^^^^^ type-mismatch: `F/` needs a float, but gets an integer
    """)


def test_a_barrier_inside_a_word_is_seen_from_its_callers():
    check(r"""
        : sync  BARRIER ;
        : sync-if ( flag -- )  IF sync THEN ;
        N sync-if
        TID-X sync-if
        \     ^^^^^^^ divergent-barrier: an input that depends on the thread
        : lane  TID-X 31 AND ;
        lane IF sync sync THEN
        \       ^^^^ divergent-barrier: threads of one block can part here
    """)


def test_values_left_at_the_end_are_a_hint():
    (hint,) = check(r"""
        1 2.0 DATA
        \     ^^^^ unused-values: leaves ( n f DATA )
    """)
    assert hint.severity == "hint"


@pytest.mark.parametrize(
    ("code", "diagnostic", "text"),
    [
        ("1.0 2.0 + X F!", "type-mismatch", "+"),
        ("DATA 5 !", "type-mismatch", "!"),
        ("1 X F!", "type-mismatch", "F!"),
        ("1.5 IF THEN", "type-mismatch", "IF"),
        ("1.5 0 DO LOOP", "type-mismatch", "DO"),
        ("DATA CELLS 1 + @", "type-mismatch", "CELLS"),
        ("N IF 1 ELSE 2.0 THEN X F!", "type-mismatch", "THEN"),
        ("1 4 0 DO 4 0 DO 2.0 F* LOOP LOOP X F!", "type-mismatch", "LOOP"),
        (": either IF SWAP THEN DROP ; 1 2.0 N either X F!", "type-mismatch", "either"),
        ("1 2.0 N SELECT X F!", "type-mismatch", "SELECT"),
        ("1.0 2.0 MAX X F!", "type-mismatch", "MAX"),
        ("5 C@", "type-mismatch", "C@"),
        ("DATA DATA - @", "type-mismatch", "@"),
        ("1 TMP !", "address-space", "!"),
        ("7 N IF DATA ELSE TMP THEN !", "address-space", "!"),
        ("X 8 + SF@", "address-space", "SF@"),
        (": at CELLS + @ ; TMP 1 at", "address-space", "at"),
        (": cell CELLS TMP + ; 1 cell @", "address-space", "@"),
        ("-1 CELLS DATA + @", "out-of-bounds", "@"),
        ("32 DATA + I8@", "out-of-bounds", "I8@"),
        ("5 0 DO I CELLS DATA + @ DROP LOOP", "out-of-bounds", "@"),
        ("TID-X 1 - CELLS DATA + @", "out-of-bounds", "@"),
        ("GLOBAL-ID N < IF GLOBAL-ID 4 + CELLS DATA + @ DROP THEN", "out-of-bounds", "@"),
        ("4 CELLS DATA + DUP @ SWAP !", "out-of-bounds", "@"),
        ("4 DATA + @", "misaligned", "@"),
        ("TID-X 2 * DATA + I32@", "misaligned", "I32@"),
        ("4 0 DO I DATA + @ DROP LOOP", "misaligned", "@"),
        ("GLOBAL-ID N < IF GLOBAL-ID DATA + @ DROP THEN", "misaligned", "@"),
        ("TID-Y N * TID-X + X + F@", "misaligned", "F@"),
        ("TID-X 1 + 0 DO BARRIER LOOP", "divergent-barrier", "BARRIER"),
        ("4 0 DO BARRIER I TID-X = IF LEAVE THEN LOOP", "divergent-barrier", "BARRIER"),
        (": f TID-X IF EXIT THEN BARRIER ; f", "divergent-barrier", "BARRIER"),
        ("TID-X IF 1 ELSE 0 THEN IF BARRIER THEN", "divergent-barrier", "BARRIER"),
        ("TID-X CELLS DATA + @ IF BARRIER BARRIER THEN", "divergent-barrier", "BARRIER"),
        ("1 { a } N IF 2.0 TO a THEN a X F!", "type-mismatch", "THEN"),
        ("0 { a } TID-X IF 1 TO a THEN a IF BARRIER THEN", "divergent-barrier", "BARRIER"),
        ("N TID-X +DO BARRIER BDIM-X +LOOP", "divergent-barrier", "BARRIER"),
        ("0 10 ?DO LOOP", "runaway-loop", "?DO"),
        ("0 0 DO LOOP", "runaway-loop", "DO"),
        ("N N 1 + DO LOOP", "runaway-loop", "DO"),
        ("0 TID-X DO LOOP", "runaway-loop", "DO"),
        (": f { i } 4 0 DO I DROP LOOP ;", "shadowed-name", "I"),
        (": f { n } N ;", "shadowed-name", "N"),
        (": tmp 1 ; tmp DROP", "shadowed-name", "tmp"),
    ],
)
def test_one_mistake_gives_one_warning(code, diagnostic, text):
    assert marked(code) == [(diagnostic, text)]


@pytest.mark.parametrize(
    "code",
    [
        "0 4 0 DO I CELLS X + F@ F+ LOOP X F!",
        "X @ 2.0 F* X !",
        "X REINTERPRET @ DATA @ + DATA !",
        "DATA @ @",
        "X 64 CELLS + X - 8 /",
        "DATA 7 + -8 AND @",
        "DATA X N 0 DO SWAP LOOP I32@ SWAP I32!",
        ": swap3 SWAP ROT ; 1.0 2 X swap3 SWAP DROP SWAP F!",
        ": keep ( a b -- a b ) ; 1 2 keep",
        ": f ( takes two ) + ; 1 2 f",
        "TID-X 0 > IF TID-X 1 - CELLS DATA + @ DROP THEN",
        "TID-X 0= IF EXIT THEN TID-X 1 - CELLS DATA + @",
        "8 0 DO I 4 < IF I CELLS DATA + @ DROP THEN LOOP",
        "8 0 DO I CELLS DATA + @ IF LEAVE THEN LOOP",
        "0 3 DO I CELLS DATA + @ DROP -1 +LOOP",
        "32 0 DO I DATA + @ DROP 8 +LOOP",
        "TID-X 8 MOD 0= IF TID-X DATA + @ DROP THEN",
        "TID-X TID-X 8 MOD - DATA + @",
        "TID-X N * DATA + @",
        "0 IF 4 CELLS DATA + @ DROP THEN",
        "TID-X DATA + I8@",
        "N 0 DO BARRIER LOOP",
        "N GLOBAL-ID TID-X - DO BARRIER BDIM-X GDIM-X * +LOOP",
        "TID-X 4 + TID-X DO BARRIER LOOP",
        ": w ( F: a -- b ) 1.0 F+ ;",
        "DATA @ IF BARRIER THEN",
        "TID-X IF 1 DATA ! THEN BARRIER",
        "TID-X 2 < IF BARRIER ELSE EXIT THEN BARRIER",
        "4 0 DO I TID-X = IF EXIT THEN BARRIER LOOP",
        ": f TID-X IF EXIT THEN 1 DATA ! ; f BARRIER",
        "0 10 DO -1 +LOOP",
        "N N ?DO LOOP  N N 1+ +DO LOOP  0 TID-X +DO LOOP",
        "4 TID-X +DO I CELLS DATA + @ DROP 64 +LOOP",
        ": f 0 0 DO N IF UNLOOP EXIT THEN LOOP ; f",
        "-9223372036854775808 9223372036854775807 DO LOOP",
        ": f { i } i ; : g { n } n ; 4 0 DO I f g DROP LOOP",
        "1 2 3 1 4 0 DO DUP PICK DROP LOOP",
    ],
)
def test_correct_programs_are_silent(code):
    assert marked(code) == []
