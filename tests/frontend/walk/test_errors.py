import pytest

import warpforth as wf
from tests.frontend.carets import HEADER, check, marked


def test_underflow_is_marked_at_the_call():
    check(r"""
        : square ( n -- n )  DUP * ;
          square
        \ ^^^^^^ stack-underflow: needs ( n ), finds ( )
    """)


def test_unequal_arms_are_shown_side_by_side():
    (diagnostic,) = wf.check("\\! kernel k\nTID-X DUP 0 < IF DROP 0 0.5 ELSE THEN", filename="clamp.forth")
    assert str(diagnostic).split("\n") == [
        "error[unbalanced-branches]: the two paths to this `THEN` leave different depths: ( n f ) and ( n )",
        " --> clamp.forth:2:34",
        "  |",
        "2 | TID-X DUP 0 < IF DROP 0 0.5 ELSE THEN",
        "  |               --            ---- ^^^^",
        "  |               |             |",
        "  |               |             this arm leaves ( n )",
        "  |               this arm leaves ( n f )",
        "  = help: the stack's depth cannot depend on a value: make both paths leave the same number",
    ]


def test_exit_and_leave_are_blamed_for_their_own_paths():
    check(r"""
        : early  N IF 1 EXIT THEN 1 2 ;
        \               ^^^^ unbalanced-branches: 1 value fewer
        4 0 DO  N IF 7 LEAVE THEN  LOOP
        \              ^^^^^ unbalanced-branches: 1 value more
    """)


def test_each_mistake_is_found_after_the_one_before():
    check(r"""
        : a  DUPP ;
        \    ^^^^ unknown-word: did you mean `DUP`
        : b ( n -- n )  a a a ;
        : c  1 IF 2 THEN ;
        \           ^^^^ unbalanced-branches
          b DROP  c c + + +
        \ ^ stack-underflow
        1 2.0 F+
        \     ^^ type-mismatch
    """)


@pytest.mark.parametrize(
    ("code", "diagnostic", "text"),
    [
        ("1 + - * DROP", "stack-underflow", "+"),
        ("1 2 2CONSTANT v v + : f v ;", "unknown-word", "2CONSTANT"),
        (": w {a b} a b + ;", "unknown-word", "{a"),
        ('C" hello world" 1 DROP', "unknown-word", 'C"'),
        ("10 0 D0 I DROP LOOP", "unknown-word", "D0"),
        ("1 2 2 PICK", "stack-underflow", "PICK"),
        ("1 2 -1 ROLL", "stack-underflow", "ROLL"),
        ("1 99999999999 PICK", "stack-underflow", "PICK"),
        ("IF THEN", "stack-underflow", "IF"),
        ("1 DO LOOP", "stack-underflow", "DO"),
        ("1 { a b } a b", "stack-underflow", "{"),
        ("N IF 1 THEN DROP", "unbalanced-branches", "THEN"),
        ("1 N IF DROP THEN DROP", "unbalanced-branches", "THEN"),
        ("BEGIN N WHILE 1 N WHILE DROP REPEAT THEN", "unbalanced-branches", "THEN"),
        ("4 0 DO I LOOP + + +", "unbalanced-loop", "LOOP"),
        ("1 2 4 0 DO + 2 +LOOP", "unbalanced-loop", "+LOOP"),
        ("BEGIN 1 N UNTIL", "unbalanced-loop", "UNTIL"),
        ("BEGIN N WHILE 1 REPEAT DROP", "unbalanced-loop", "REPEAT"),
        ("1 2 N PICK", "dynamic-index", "PICK"),
        (": nth PICK ; 1 2 1 nth DROP DROP DROP", "dynamic-index", "PICK"),
        ("7 8 9 0 2 0 DO DUP ROLL 1 + LOOP", "dynamic-index", "ROLL"),
        (": f ( a -- b ) + ; 1 f", "effect-mismatch", "( a -- b )"),
        (": f ( a -- ) ; 1 f", "effect-mismatch", "( a -- )"),
        ("1 DUPP + DROP", "unknown-word", "DUPP"),
        ("N IF 1 DROP THNE", "unknown-word", "THNE"),
        ("N IF ENDF", "unknown-word", "ENDF"),
        ("(not a comment) 1 DROP", "unknown-word", "(not"),
        ("1.5.2 DROP", "unknown-word", "1.5.2"),
        ("N CASE 1 OF 2 ENDOF ENDCASE", "unbalanced-branches", "ENDCASE"),
        ("BEGIN 1 AGAIN", "unbalanced-loop", "AGAIN"),
        ("4 0 +DO I LOOP DROP", "unbalanced-loop", "LOOP"),
        ("N CASE 1 OF ENDOF", "bad-control-flow", "CASE"),
        ("N CASE 1 OF ENDCASE", "bad-control-flow", "OF"),
        ("N 1 OF ENDOF 2 OF ENDOF ENDCASE", "bad-control-flow", "OF"),
        ("4 0 ?DO I DROP", "bad-control-flow", "?DO"),
        ("1 TO N", "bad-definition", "N"),
        ("1 TO", "bad-definition", "TO"),
        ("0 { sum } 1 TO smu", "unknown-word", "smu"),
        ("0 { a } TO a", "stack-underflow", "TO"),
        (": f {: a } a ; 1 f", "bad-definition", "{:"),
        ("ELSE", "bad-control-flow", "ELSE"),
        ("1 ELSE 2 THEN", "bad-control-flow", "ELSE"),
        ("N IF 1 ELSE 2", "bad-control-flow", "IF"),
        ("4 0 DO I DROP", "bad-control-flow", "DO"),
        ("I DROP LOOP", "bad-control-flow", "LOOP"),
        ("4 0 DO N IF LOOP THEN", "bad-control-flow", "IF"),
        ("BEGIN REPEAT", "bad-control-flow", "REPEAT"),
        ("BEGIN N WHILE N WHILE REPEAT", "bad-control-flow", "WHILE"),
        ("LEAVE", "bad-control-flow", "LEAVE"),
        ("UNLOOP", "bad-control-flow", "UNLOOP"),
        ("2 0 DO 2 0 DO K DROP LOOP LOOP", "bad-control-flow", "K"),
        (": f I ; 2 0 DO f DROP LOOP", "bad-control-flow", "I"),
        ("1 DROP ( never closed", "bad-control-flow", "("),
        (": f 1", "bad-definition", ":"),
        (": f DUP * 3 f DATA !", "bad-definition", ":"),
        (": f 1 : g 2 ; 3 + ; f g", "bad-definition", ":"),
        (": f DUP; 1 f", "bad-definition", "DUP;"),
        (": f f ; f", "bad-definition", "f"),
        (": f 1 ; : F 1 2 ; f + + DROP", "bad-definition", "F"),
        (": ;", "bad-definition", ":"),
        (": 12 1 ;", "bad-definition", "12"),
        ("1 DROP ;", "bad-definition", ";"),
        (": f { a a } a ; 1 2 f", "bad-definition", "a"),
        (": f { a b a + ; 1 2 f", "bad-definition", "{"),
        ("18446744073709551616 DROP", "bad-literal", "18446744073709551616"),
        ("-9223372036854775809 DROP", "bad-literal", "-9223372036854775809"),
        ("1e999 FABS", "bad-literal", "1e999"),
    ],
)
def test_one_mistake_gives_one_error(code, diagnostic, text):
    assert marked(code) == [(diagnostic, text)]


@pytest.mark.parametrize(
    ("code", "mended"),
    [
        ("1 2.0 F+ X F!", "1.0 2.0 F+ X F!"),
        ("1.0 2.0 + X F!", "1.0 2.0 F+ X F!"),
        ("TMP @ DATA !", "TMP S@ DATA !"),
        ("1 DORP", "1 DROP"),
        (": f ( a -- b c ) 1 + ;", ": f ( a -- n ) 1 + ;"),
        (": f (n -- n) 1 + ;", ": f ( n -- n ) 1 + ;"),
        (": f DUP;", ": f DUP ;"),
    ],
)
def test_a_fix_mends_its_diagnostic(code, mended):
    (diagnostic,) = wf.check(HEADER + code)
    fix = diagnostic.fixes[0]
    assert code[: fix.column - 1] + fix.text + code[fix.end_column - 1 :] == mended
    assert wf.check(HEADER + mended) == []
