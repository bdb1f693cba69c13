"""What the checker says about typed, wide and atomic accesses, and about `precision f32`."""

import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.support import directives

HEADER = directives("kernel k", "precision f32", "param F f32[4,8]", "param G f32[N]", "param H f16[]", "param N i32")
HEADER += directives("param B u8[64]", "param L i64[8]", "shared S f32[32]", "private P f32[4]")


def test_an_unknown_array_is_marked_at_the_access_or_the_call():
    check(
        """
        : fetch ( addr -- x )  []@ ;
        : outer  4 + fetch ;
        L @ []@ DROP
        \\   ^^^ unknown-array: `F32@`
        F G N SELECT outer  F H N SELECT outer  2DROP
        \\                                ^^^^^ unknown-array: `F` (f32) or `H` (f16)
        """,
        HEADER,
    )


def test_a_wide_access_past_16_bytes():
    check(
        """
        1 2 3 4 L []4!
        \\         ^^^^ limit-exceeded: 32 bytes
        """,
        HEADER,
    )


@pytest.mark.parametrize(
    ("code", "expected", "word"),
    [
        ("N []@", "unknown-array", "[]@"),
        ("1.0 []@", "unknown-array", "[]@"),
        ("N 1 []+ []@", "unknown-array", "[]+"),
        (": w []@ ; N 1 []+ 2 []+ w", "unknown-array", "[]+"),
        ("G 1.0 []!", "unknown-array", "[]!"),
        ("3 G []+ []@", "unknown-array", "[]+"),
        ("1 L @ +!", "unknown-array", "+!"),
        ("1 L @ ATOMIC+", "unknown-array", "ATOMIC+"),
        ("1 2 L @ ATOMIC-CAS", "unknown-array", "ATOMIC-CAS"),
        ("G F - []@", "unknown-array", "[]@"),
        ("G L @ N SELECT []@", "unknown-array", "[]@"),
        ("N IF G ELSE S THEN []@", "unknown-array", "[]@"),
        ("G 3 0 DO DUP []@ DROP DROP H LOOP", "unknown-array", "[]@"),
        ("F []8@", "limit-exceeded", "[]8@"),
        (": w []8@ ; H w  F w", "limit-exceeded", "w"),
        ("1 F[]@", "stack-underflow", "F[]@"),
        ("1.0 2.0 3.0 F []4!", "stack-underflow", "[]4!"),
        ("0 N[]@", "unknown-word", "N[]@"),
        ("0 GG[]@ 1.0 F+", "unknown-word", "GG[]@"),
        ("1 0 G[]!", "type-mismatch", "G[]!"),
        ("1.0 0 B[]!", "type-mismatch", "B[]!"),
        ("1.0 G[]@", "type-mismatch", "G[]@"),
        ("G G[]@", "type-mismatch", "G[]@"),
        ("1 G +!", "type-mismatch", "+!"),
        ("1 G ATOMIC+", "type-mismatch", "ATOMIC+"),
        ("1.0 2 G []2!", "type-mismatch", "[]2!"),
        ("G []2@ +", "type-mismatch", "+"),
        ("B []@ 1.0 F+", "type-mismatch", "F+"),
        ("1.0 G ATOMIC-MAX 1+", "type-mismatch", "1+"),
        ("1.0 1 SHFL-XOR 1+", "type-mismatch", "1+"),
        ("1 1.0 SHFL", "type-mismatch", "SHFL"),
        ("1.0 BALLOT", "type-mismatch", "BALLOT"),
        ("1.0 ASSERT", "type-mismatch", "ASSERT"),
        ("1 2.0 ANY+", "type-mismatch", "ANY+"),
        ("1 2.0 N SELECT", "type-mismatch", "SELECT"),
        ("L @ 1.0 F+", "type-mismatch", "F+"),
        ("L @ 0 G[]!", "type-mismatch", "G[]!"),
        (": put []! ; 1.0 G put  1.0 B put", "type-mismatch", "put"),
        (": get []@ ; B get 1.0 F+", "type-mismatch", "F+"),
        (": move SWAP []@ SWAP []! ; H G move  B G move", "type-mismatch", "move"),
        ("P SF32@", "address-space", "SF32@"),
        ("S G COPY-ASYNC", "address-space", "COPY-ASYNC"),
        ("4 0 F[]@", "out-of-bounds", "F[]@"),
        ("0 8 F[] DROP", "out-of-bounds", "F[]"),
        ("-1 G[]@", "out-of-bounds", "G[]@"),
        ("P 4 []+ []@", "out-of-bounds", "[]@"),
        ("1 B 64 + ATOMIC+", "out-of-bounds", "ATOMIC+"),
        ("B 64 + U32X4@", "out-of-bounds", "U32X4@"),
        ("G S 32 []+ COPY-ASYNC", "out-of-bounds", "COPY-ASYNC"),
        ("2 S[] []4@", "misaligned", "[]4@"),
        ("TID-X G[] []4@", "misaligned", "[]4@"),
        ("G TID-X + []@", "misaligned", "[]@"),
        ("1 G[] S COPY-ASYNC", "misaligned", "COPY-ASYNC"),
        ("UNROLL 4 0 DO LOOP", "bad-control-flow", "UNROLL"),
        ("UNROLL BEGIN N UNTIL", "bad-control-flow", "UNROLL"),
        (": w UNROLL ;", "bad-control-flow", "UNROLL"),
        ("4 0 UNROLL DO 1 LOOP", "unbalanced-loop", "LOOP"),
        ("0 4 UNROLL DO LOOP", "runaway-loop", "DO"),
    ],
)
def test_one_mistake_gives_one_diagnostic(code, expected, word):
    assert marked(code, HEADER) == [(expected, word)]


@pytest.mark.parametrize(
    "code",
    [
        "0 0 G[]!  0 G ATOMIC+ DROP  0 0 G []2!",
        "L @ 0 L[]!  L @ L[]@ 1+ L !",
        "L @ BITS>F G []!",
        "G 100 + 96 - []@ S []!",
        "P 4 []+ -1 []+ []@ DROP",
        "TID-X 4 * G[] []4@ P []4!",
        "TID-X 2* 2* G[]  TID-X 2 LSHIFT S[] COPY-ASYNC",
        "F G  N 0 +DO  OVER []@ OVER []!  SWAP  LOOP 2DROP",
        ": next ( a -- a )  1 []+ ;  : get next next []@ ;  H get G []!  B get L []!",
        ": sum { a n } a []@  n 1 +DO a I []+ []@ ANY+ LOOP ;  G N sum G []!  B 4 sum B []!",
        ": unused []8@ ;",
        "0  N 0 +DO  I G[]@ F+  LOOP  G []!",
        "0  N 0 +DO  I G[]@ ANY+  LOOP  G []!",
        "P F32@ G F32!  S REINTERPRET C@ P REINTERPRET C!  S U32X4@ P U32X4!",
        "N 4 < IF 3 N - P[]@ G []! THEN",
        "5 0 DO  I 4 < IF I P[]@ G []! THEN  LOOP",
        ": G[]@ 7 ;  G[]@ L !",
        "0 g[]@ 0 0 f[]!",
        "4 0 UNROLL ( a comment ) DO LOOP",
        "G .  1.0 .  L @ .  1 2.0 S .S DROP 2DROP",
    ],
)
def test_a_correct_program_gives_no_warning(code):
    assert wf.compile(HEADER + code).diagnostics == []
