"""The files that the tests debug. A comment such as `\\ @loop` gives its line a name."""

import re

SQUARES = r"""\! kernel squares
\! const TURNS 3
\! include "lib/square.forth"
\! param OUT i64[2,40]
\! grid 2
\! block 40

: unused ( -- n )  7 ;                 \ @unused
: add-square ( total n -- total' )     \ @head
  { n }                                \ @bind
  n square +                           \ @call
;                                      \ @return
\ The sum of some squares.             \ @comment

GLOBAL-ID { id }                       \ @first
0                                      \ @zero
TURNS 0 DO                             \ @do
  id I + add-square                    \ @body
LOOP                                   \ @loop
id 1 AND IF                            \ @if
  1000 +                               \ @odd
THEN
( 🙂 ) BID-X TID-X OUT[]!                     \ @store
id 3 = IF  id .  THEN                  \ @last
\ The end.                             \ @after
"""

SQUARE = r""": square ( n -- n*n )
  DUP *                                \ @multiply
;
"""

KINDS = r"""\! kernel kinds
\! precision f32
\! record Body mass f32 pos f32[3]
\! hook twice ( x -- y ) DUP F+
\! param X f32[3,5]
\! param BODIES Body[2]
\! param LONG i32[30000]
\! input X arange
\! input LONG arange
\! block 1
VARIABLE count
5 count !
0 4 0 DO
  I + LOOP >R                          \ @turn
-7  0.25 twice  1 2 <  2 3 X[]     \ @values
R> DROP  DROP DROP DROP DROP           \ @shown
2.5 1 BODIES[] Body.mass []!                \ @mass
0 DROP                                 \ @last
"""

TROUBLE = r"""\! kernel outside
\! param OUT i64[4]
\! grid 2
\! block 3
GLOBAL-ID { id }
id id OUT[]!                           \ @outside
id DROP

\! kernel race
\! param OUT i64[2]
\! block 64
TID-X 3 = IF
  11 0 OUT[]!                          \ @write
THEN
TID-X 40 = IF
  0 OUT[]@ 1 OUT[]!                    \ @read
THEN

\! kernel endless
\! param OUT i64[2]
\! grid 2
\! block 1
BID-X 0= IF
  BEGIN
    0 OUT[]@ 1+ 0 OUT[]!               \ @count
  0 OUT[]@ 0< UNTIL
THEN

\! kernel one-lane
\! param OUT i64[1]
\! block 8
TID-X 3 = IF
  BEGIN  1 0 OUT[]!  0 OUT[]@ 0< UNTIL \ @spin
THEN

\! kernel late-spin
\! param OUT i64[1]
\! grid 2
\! block 1
BID-X IF  BEGIN  1 0 OUT[]!  0 OUT[]@ 0< UNTIL  THEN

\! kernel greet
\! param OUT i64[1]
\! grid 6
\! block 1
3 0 DO  1 0 OUT[] ATOMIC+ DROP  I .  LOOP
0 DROP                                 \ @greeted
"""

WRONG = r"""\! kernel wrong
1 2 { a b }
a b plus                               \ @mistake
"""

FILES = {
    "squares.forth": SQUARES,
    "lib/square.forth": SQUARE,
    "kinds.forth": KINDS,
    "trouble.forth": TROUBLE,
    "wrong.forth": WRONG,
}


def lines_of(text):
    """The number of each line that has a name."""
    marks = ((re.search(r"\\ @(\w+)$", line), number) for number, line in enumerate(text.splitlines(), 1))
    return {match[1]: number for match, number in marks if match}


def sum_of_squares(thread, turns=3):
    return sum((thread + turn) ** 2 for turn in range(turns))
