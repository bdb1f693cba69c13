"""A stage is filled, sent and released exactly once on every path, and a pending sum is used exactly once."""

from tests.frontend.checks.protocol.support import cases, check


@cases(r"""
    \ the previous stage goes round the loop
    : product
      P RECEIVE { held }  held both MULTIPLY
      N 1 +DO  P RECEIVE { next }  next both MULTIPLY-ADD  held RELEASE  next TO held  LOOP
      held RELEASE SETTLE ;
    LOADER IF  N 0 +DO put LOOP  ELSE  product keep  THEN

    \ a stage is held for a whole tile, in a persistent grid
    M BID-X +DO
      LOADER IF  put-q  N 0 +DO put LOOP  ELSE
        Q RECEIVE  N 0 +DO take LOOP  DUP Z DUP MULTIPLY SETTLE keep  RELEASE
      THEN
    GDIM-X +LOOP

    \ two sums are pending
    LOADER IF put put ELSE
      P RECEIVE P RECEIVE { a b }  a both MULTIPLY  b both MULTIPLY  SWAP SETTLE keep a RELEASE  SETTLE keep b RELEASE
    THEN

    \ constant flags choose where it is released
    : read { early? late? -- }  P RECEIVE { s }  early? IF s RELEASE THEN  late? IF s RELEASE THEN ;
    : not  0= ;
    LOADER IF put put put ELSE  ON OFF read  OFF ON read  ON not OFF not read  THEN

    \ one condition is tested twice
    LOADER IF put ELSE  P RECEIVE { s }  N 3 < IF s RELEASE THEN  N 3 >= IF s RELEASE THEN  THEN

    \ a panel is stored by some threads, or else loaded
    LOADER IF
      Q RESERVE { s }
      N IF  0 0 s Z A[]LOAD  ELSE  M TID-X +DO  1.0 I 64 /MOD s Z PANEL!  128 +LOOP  THEN  s SEND
    ELSE take-q THEN

    \ one thread stores a panel
    LOADER IF  Q RESERVE { s }  TID-X 0= IF  4096 0 DO  1.0 I 64 /MOD s Z PANEL!  LOOP  THEN  s SEND  ELSE take-q THEN

    \ a word chooses between two stages
    : order { a b flag -- c d }  flag IF a b ELSE b a THEN ;
    LOADER IF put put ELSE  P RECEIVE P RECEIVE N order RELEASE RELEASE  THEN

    \ a word that nothing calls may be wrong for these constants
    : unused  P RECEIVE DUP L SWAP L MULTIPLY DROP ;
    OFF IF unused THEN

    \ a loop runs once
    LOADER IF put ELSE  P RECEIVE { s }  1 0 DO s RELEASE LOOP  THEN

    \ the stack is shown
    LOADER IF put ELSE  P RECEIVE zeros .S DROP RELEASE  THEN
""")
def test_right_kernels_pass(snippet):
    check(snippet)


@cases(r"""
    \ never released
    : f  P RECEIVE DROP ;
    \      ^^^^^^^ bad-stage: a stage of `P` that is never released

    \ never sent
    : f  P RESERVE fill ;
    \      ^^^^^^^ bad-stage: never sent

    \ on one path
    : f  P RECEIVE  N IF RELEASE ELSE DROP THEN ;
    \      ^^^^^^^ bad-stage: the paths part here

    \ round a loop
    : f  P RECEIVE  N 0 +DO  DROP P RECEIVE  LOOP  RELEASE ;
    \                               ^^^^^^^ bad-stage: released

    \ at an EXIT
    WORKER IF  P RECEIVE  N IF EXIT THEN  RELEASE  ELSE put THEN
    \            ^^^^^^^ bad-stage: not released

    \ at a LEAVE
    : f  N 0 +DO  P RECEIVE { s }  M I = IF LEAVE THEN  s RELEASE  LOOP ;
    \               ^^^^^^^ bad-stage: not released

    \ given by a word, and dropped
    : next  P RECEIVE ;
    : f  next DROP ;
    \    ^^^^ bad-stage: inside `next`, `RECEIVE` takes a stage

    \ one mistake in a word that two others call
    : next  P RECEIVE ;
    : done  DROP ;
    : f  next done ;
    \    ^^^^ bad-stage: never released
    : g  next done ;

    \ released twice
    : f  P RECEIVE  DUP RELEASE RELEASE ;
    \                           ^^^^^^^ bad-stage: it is released here

    \ an input is sent twice
    : f { s -- }  s SEND  s SEND ;
    \                       ^^^^ bad-stage: sent already

    \ released in each iteration
    : f  P RECEIVE { s }  N 0 DO  s RELEASE  LOOP ;
    \                               ^^^^^^^ bad-stage: in the iteration before

    \ two inputs are one stage
    : done { a b -- }  a RELEASE  b RELEASE ;
    \                               ^^^^^^^ bad-stage: released already
    : f  P RECEIVE DUP done ;

    \ its panel is read after its release
    : f  P RECEIVE  DUP both  ROT RELEASE  MULTIPLY SETTLE keep ;
    \                                      ^^^^^^^^ bad-stage: after it is released

    \ a word reads it after another has released it
    : done  RELEASE ;
    : peek { s -- f }  0 0 s L PANEL@ ;
    : f  P RECEIVE  DUP done  peek DROP ;
    \                         ^^^^ bad-stage: it is released here (its `RELEASE`)

    \ filled after it is sent
    : f  Q RESERVE { s }  0 0 s Z A[]LOAD  s SEND  1.0 0 0 s Z PANEL! ;
    \                                                          ^^^^^^ bad-stage: after it is sent

    \ a panel is not filled
    : f  P RESERVE { s }  0 0 s L A[]LOAD  s SEND ;
    \                                        ^^^^ bad-stage: whose panel `R` is not filled

    \ a panel is filled on one path
    : f  P RESERVE { s }  N IF s fill THEN  s SEND ;
    \                                         ^^^^ bad-stage: is not filled on every path

    \ a panel is stored on one path
    : f  Q RESERVE { s }  N IF  M 0 +DO  1.0 I 0 s Z PANEL!  LOOP  THEN  s SEND ;
    \                                                                      ^^^^ bad-stage: is not filled on every path

    \ a panel is filled twice
    : f  P RESERVE { s }  s fill  0 0 s R A[]LOAD  s SEND ;
    \                                     ^^^^^^^ bad-stage: the panel `R` a second time

    \ a received stage is sent
    : f  P RECEIVE SEND ;
    \              ^^^^ bad-stage: write `RELEASE`

    \ a reserved panel is read
    : f  P RESERVE { s }  s fill  s both MULTIPLY SETTLE keep  s SEND ;
    \                                    ^^^^^^^^ bad-stage: needs a received panel

    \ more stages than the ring has
    : f  P RECEIVE P RECEIVE P RECEIVE  RELEASE RELEASE RELEASE ;
    \                          ^^^^^^^ bad-stage: `P` has 2 stages

    \ a flag decides, and the caller passes the wrong one
    : read { done? -- }  P RECEIVE  done? IF RELEASE ELSE DROP THEN ;
    LOADER IF put ELSE OFF read THEN
    \                      ^^^^ bad-stage: inside `read`
""")
def test_a_stage_is_finished_with_exactly_once(snippet):
    check(snippet)


@cases(r"""
    \ stored
    : f { s -- }  s both MULTIPLY  0 0 C[]STORE ;
    \                                  ^^^^^^^^ pending-sum: its product starts here
    LOADER IF put ELSE  P RECEIVE DUP f RELEASE  THEN

    \ read by a word
    : f  P RECEIVE  DUP both MULTIPLY keep  RELEASE ;
    \                                 ^^^^ pending-sum: inside `keep`

    \ after a loop
    : f  zeros  N 0 +DO  P RECEIVE TUCK both MULTIPLY-ADD SWAP RELEASE  LOOP  EACH ENDEACH keep ;
    \                                                                         ^^^^ pending-sum: on some paths

    \ as a left operand
    : f  Q RECEIVE { s }  s Z s Z MULTIPLY  s Z MULTIPLY SETTLE keep  s RELEASE ;
    \                                           ^^^^^^^^ pending-sum: still pending

    \ dropped
    : f  P RECEIVE  DUP both MULTIPLY DROP  RELEASE ;
    \                        ^^^^^^^^ pending-sum: never settled

    \ settled twice
    : f  P RECEIVE  DUP both MULTIPLY  DUP SETTLE keep  SETTLE keep  RELEASE ;
    \                                                   ^^^^^^ pending-sum: a second time

    \ added to in each iteration, and not carried
    : f { s -- }  s both MULTIPLY { sum }  N 0 DO  sum s both MULTIPLY-ADD SETTLE keep  LOOP ;
    \                                                         ^^^^^^^^^^^^ pending-sum: before
""")
def test_a_pending_sum_is_used_once_and_not_read(snippet):
    check(snippet)
