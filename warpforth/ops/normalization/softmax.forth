\! kernel softmax -- the exponentials of each row of X, scaled to sum to 1
\! precision f32
\! include "../common/thread-groups.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! const TEAM 32 -- the threads for a row
\! const TEAMS 4 -- the rows for a block
\! const SHARE 16 -- the elements that a thread holds
\! const PACK 1 -- how many of those are neighbours
\! const WIDTH 1 -- how many of those move at once
\! const LONG FALSE -- whether the sums are long enough to need carrying
\! const STRETCH TEAM SHARE *
\! param X T[]
\! param Y T[]
\! param ROWS i64
\! param N i32
\! private HELD f32[SHARE]
\! assert N 0 >= -- a row cannot have a negative length
\! grid 1  ROWS TEAMS CEIL/ 65535 MIN
\! block TEAM TEAMS fixed
\! input ROWS 2
\! input N 3
\! input X 1 2 3  1000 -inf 1000
\! expect Y 0.0900306 0.2447285 0.665241  0.5 0 0.5

\ A team of threads serves a row, and the rows lie along the grid's y. Each thread sums exponentials relative
\ to the top value that it has seen, so none overflows, and the team then agrees on one top. A row of one
\ stretch stays in registers, and so takes one read and one exponential for each element.

-3.4028234e38 CONSTANT LOWEST  \ finite, so that -inf less the top is never a NaN

: fetch ( stretch count -- )  HELD FINF FNEGATE SHARE PACK WIDTH SHARE@ ;
: store { to count -- }       HELD to count SHARE PACK WIDTH SHARE! ;

: raise-top ( top -- top' )  SHARE 0 UNROLL DO  I HELD[]@ FMAX  LOOP ;
: exponentiate { top -- }    SHARE 0 UNROLL DO  I HELD[]@ top F- FEXP  I HELD[]!  LOOP ;
: total ( -- f )             0.0  SHARE 0 UNROLL DO  I HELD[]@ F+  LOOP ;
: rescale { scale -- }       SHARE 0 UNROLL DO  I HELD[]@ scale F*  I HELD[]!  LOOP ;

: absorb { sum top -- sum' top' }
  top raise-top { higher }
  higher exponentiate
  sum  top higher F- FEXP  total FMA  higher
;

: row-top { from count -- top }  LOWEST  N 0 +DO  from I []+  count I -  fetch  raise-top  STRETCH +LOOP ;

\ Finding the top first spares a long sum the rounding of a rescaling at each rise.
: long-sum { from count -- sum top }
  from count row-top { top }
  0.0 0.0  N 0 +DO
    from I []+  count I -  fetch  top exponentiate  total F+  I STRETCH / TRUE CARRY-IF-DUE
  STRETCH +LOOP
  F+ top
;

: short-sum { from count -- sum top }  0.0 LOWEST  N 0 +DO  from I []+  count I -  fetch  absorb  STRETCH +LOOP ;

: normalize { from to count -- }
  from count  LONG IF  long-sum  ELSE  short-sum  THEN { sum top }
  top  top TEAM-MAX F- FEXP { discount }
  discount  sum discount 0.0 FMA TEAM-SUM  F/ { scale }
  N 0 +DO
    N STRETCH > IF  from I []+  count I -  fetch  top exponentiate  THEN
    scale rescale
    to I []+  count I -  store
  STRETCH +LOOP
;

\ A team past the last row has a count of 0, and only joins in the reductions.
ROWS BID-Y TEAMS * +DO
  I TID-Y + { row }
  X row N * []+  Y row N * []+  N 0 row ROWS < SELECT  normalize
GDIM-Y TEAMS * +LOOP
