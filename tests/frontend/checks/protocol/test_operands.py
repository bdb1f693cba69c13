"""The shapes and types that the words of block tiles take, and what may stand inside `EACH`."""

import pytest

from tests.frontend.checks.protocol.support import HEADER, cases, check
from warpforth.frontend.program.checker import analyse


@cases(r"""
    \ shapes that do not multiply
    : f  P RECEIVE { s }  s L s L MULTIPLY SETTLE keep  s RELEASE ;
    \                             ^^^^^^^^ tile-mismatch: if it were `TRANSPOSED`

    \ the product is not the sum's shape
    : f  P RECEIVE { s }  zeros  s R s L MULTIPLY-ADD SETTLE keep  s RELEASE ;
    \                                    ^^^^^^^^^^^^ tile-mismatch: f32[32,32] to a sum

    \ a sum of integers is not rounded
    : f  Q RECEIVE { s }  0 64 64 SUM-FILL  s Z MULTIPLY SETTLE keep  s RELEASE ;
    \                                           ^^^^^^^^ tile-mismatch: from i32

    \ a generic word gets the wrong panels
    : product ( left right -- sum )  MULTIPLY SETTLE ;
    : f  P RECEIVE { s }  s R s R product keep  s RELEASE ;
    \                             ^^^^^^^ tile-mismatch: inside `product`

    \ a stage in place of its panel
    : f  P RECEIVE { s }  s L s MULTIPLY SETTLE keep  s RELEASE ;
    \                           ^^^^^^^^ tile-mismatch: name one of its panels

    \ another pipe's panel
    : f  P RECEIVE { s }  0 0 s Z PANEL@ DROP  s RELEASE ;
    \                           ^ tile-mismatch: is a panel of `Q`

    \ a number in place of a stage
    : f  5 RELEASE ;
    \      ^^^^^^^ tile-mismatch: needs a stage, but gets an integer

    \ the array's type is not the panel's
    : f  Q RESERVE { s }  0 0 s Z W[]LOAD  s SEND ;
    \                             ^^^^^^^ tile-mismatch: a panel of f16 from an array of f32

    \ an integer goes into a panel of floats
    : f  Q RESERVE { s }  N 0 0 s Z PANEL!  s SEND ;
    \                               ^^^^^^ tile-mismatch: convert it with `S>F`

    \ a sum of integers goes into an array of floats
    : f  zeros EACH F>S ENDEACH  0 0 C[]STORE ;
    \                                ^^^^^^^^ tile-mismatch: a sum of i32

    \ two shapes meet
    : f  N IF zeros ELSE zeros ROW-MAX THEN keep ;
    \                                  ^^^^ tile-mismatch: joins paths

    \ a loop changes a stage to its panel
    : f  P RECEIVE  N 0 DO  L  LOOP  RELEASE ;
    \                       ^ tile-mismatch: depending on the path

    \ a constant chooses the shape
    : right { s turn? -- panel }  turn? IF s L TRANSPOSED ELSE s R THEN ;
    LOADER IF put ELSE  P RECEIVE { s }  s L  s ON right  MULTIPLY SETTLE keep  s RELEASE  THEN

    \ run time chooses the panel
    : f  P RECEIVE { s }  s L  N IF s L TRANSPOSED ELSE s R THEN  MULTIPLY SETTLE keep  s RELEASE ;
    \                                                             ^^^^^^^^ tile-mismatch: path
""")
def test_shapes_and_types(snippet):
    check(snippet)


@cases(r"""
    \ arithmetic
    : f  P RECEIVE  DUP 1+ DROP  RELEASE ;
    \                   ^^ tile-mismatch: cannot take a stage

    \ a choice
    : f  zeros zeros N SELECT keep ;
    \                  ^^^^^^ tile-mismatch: cannot take a sum

    \ a choice in a word
    : pick-one  SELECT ;
    : f  zeros zeros N pick-one keep ;
    \                  ^^^^^^^^ tile-mismatch: inside `pick-one`

    \ memory
    : f  zeros 0 0 C[]! ;
    \              ^^^^ tile-mismatch: cannot take a sum

    \ a variable
    VARIABLE held
    : f  P RECEIVE held ! ;
    \                   ^ tile-mismatch: cannot take a stage

    \ a flag
    : f { sum -- }  sum ROW-MAX IF THEN ;
    \                           ^^ tile-mismatch: cannot take a sum

    \ the elements of a generic word's sum are floats
    : first-of { a b -- sum }  a EACH  DROP b ELEMENT  ENDEACH ;
    : f  0 64 64 SUM-FILL zeros first-of  EACH 1+ ENDEACH keep ;
    \                                          ^^ type-mismatch: a float

    \ a generic word adds to elements that are floats
    : bump ( sum -- sum )  EACH 1+ ENDEACH ;
    : f  zeros bump keep ;
    \          ^^^^ type-mismatch: inside `bump`
""")
def test_stages_and_sums_are_not_cells(snippet):
    check(snippet)


@cases(r"""
    \ a word reads the element's place
    : diagonal ( f -- f )  0.0 THIS-ROW THIS-COLUMN = SELECT ;
    WORKER IF  zeros EACH diagonal ENDEACH keep  THEN

    \ outside any EACH
    : row  THIS-ROW ;
    1 row 2DROP
    \ ^^^ bad-each: `THIS-ROW` is not inside an `EACH`

    \ nested
    : f  zeros { sum }  sum EACH  sum EACH ENDEACH DROP  ENDEACH keep ;
    \                                 ^^^^ bad-each: a role's threads

    \ a role's word, through a call
    : f  zeros EACH  take  ENDEACH keep ;
    \                ^^^^ bad-each: `RECEIVE` cannot be inside `EACH`

    \ a barrier, through a call
    : wait  BARRIER ;
    : f  zeros EACH  wait  ENDEACH keep ;
    \                ^^^^ bad-each: it has a barrier

    \ a warp word
    : f  zeros EACH  1 SHFL-XOR  ENDEACH keep ;
    \                  ^^^^^^^^ bad-each: a warp's threads

    \ an element of another shape
    : f  0.0 64 16 SUM-FILL { other }  zeros EACH  other ELEMENT F+  ENDEACH keep ;
    \                                                    ^^^^^^^ tile-mismatch: a sum of [64,64]

    \ the result is a sum
    : f  zeros DUP EACH  DROP DUP  ENDEACH keep DROP ;
    \                              ^^^^^^^ tile-mismatch: needs a number
""")
def test_the_code_of_an_each_runs_by_itself(snippet):
    check(snippet)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("WORKER IF  zeros 1.0 F+ DROP  THEN", "`EACH .. ENDEACH`"),
        ("WORKER IF  0 0 zeros C[]STORE  THEN", "`sum row column X[]STORE`"),
        ("WORKER IF  0.0 M N SUM-FILL keep  THEN", "use a `const`"),
        ("TID-X 256 < IF  0.0 128 64 SUM-FILL keep  THEN", "a test of a role's name"),
    ],
)
def test_a_newcomers_mistake_gets_one_error_with_advice(code, advice):
    (error,) = (each for each in analyse(HEADER + code).diagnostics if each.severity == "error")
    assert advice in error.help
