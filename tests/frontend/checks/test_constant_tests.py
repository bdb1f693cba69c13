"""The `constant-test` warning."""

import pytest

import warpforth as wf
from tests.frontend.carets import marked
from tests.frontend.support import TYPED_HEADER


@pytest.mark.parametrize(
    ("code", "word", "verdict"),
    [
        ("N 1 AND NOT IF THEN", "IF", "always true"),
        ("N LIMIT AND INVERT IF THEN", "IF", "always true"),
        ("TID-X 2 MOD NOT IF THEN", "IF", "always true"),
        ("BEGIN 0 U8[]@ NOT UNTIL", "UNTIL", "always true"),
        (": odd 1 AND ; 1 2 N odd NOT SELECT", "SELECT", "always true"),
        (": even 1 AND NOT IF THEN ;", "IF", "always true"),
        ("N 5 = 6 OR IF THEN", "IF", "always true"),
        ("N 1 AND 2 AND IF THEN", "IF", "always false"),
        ("0 U32[]@ -1 = IF THEN", "=", "always false"),
        ("0 U32[]@ EMPTY <>", "<>", "always true"),
        ("1 2 U32 ATOMIC-CAS TRUE =", "=", "always false"),
        ("0 I32[]@ $FFFFFFFF =", "=", "always false"),
        ("0 I8[]@ 200 >", ">", "always false"),
        ("U16 U16@ 0<", "0<", "always false"),
        ("0 U8[]@ 0 >=", ">=", "always true"),
        ("0 U8[]@ 255 U<=", "U<=", "always true"),
        ("0 U8[]@ 256 U>=", "U>=", "always false"),
        ("N 0< 1 =", "=", "always false"),
        ("N 2 AND 1 =", "=", "always false"),
        ("0 U8[]@ CASE -1 OF ENDOF ENDCASE", "OF", "never matches"),
    ],
)
def test_a_test_that_can_go_only_one_way(code, word, verdict):
    assert marked(code, TYPED_HEADER) == [("constant-test", word)]
    assert any(verdict in each.message for each in wf.check(TYPED_HEADER + code))


@pytest.mark.parametrize(
    "code",
    [
        "N 1 AND 0= IF THEN",
        "N 0< NOT IF THEN",
        "N 2 MOD NOT IF THEN",
        "0 U32[]@ $FFFFFFFF =",
        "0 U8[]@ 255 <",
        "0 I8[]@ 200 U<",
        "N MASK AND IF THEN  N MASK AND NOT IF THEN  N MASK 2* AND IF THEN",
        "0 U8[]@ LIMIT <  0 U8[]@ LIMIT 2* <",
        "TID-X 1024 <  LANE 0 >=  D 0<  4 0 DO I 8 < DROP LOOP",
        "0 U8[]@ 3 CEIL/",
        "0 U8[]@ DUP 128 >= SWAP 255 <= AND",
        "0 U8[]@ DUP 128 U>= SWAP 255 U<= AND",
        "0 U32[]@ DUP 0< SWAP N >= OR",
    ],
)
def test_a_test_that_may_go_both_ways_or_is_only_a_guard(code):
    assert marked(code, TYPED_HEADER) == []
