\! kernel softmax -- the exponentials of each row of X, scaled to sum to 1
\! precision f32
\! include "../common/thread-groups.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! const GROUP-SIZE 32 -- the threads for a row
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const CHUNK GROUP-SIZE ITEMS *
\! param X T[]
\! param Y T[]
\! param ROWS i64
\! param N i32
\! private HELD f32[ITEMS]
\! assert N 0 >= -- a row cannot have a negative length
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input ROWS 2
\! input N 3
\! input X 1 2 3  1000 -inf 1000
\! expect Y 0.0900306 0.2447285 0.665241  0.5 0 0.5

\ A thread group handles a row, and the rows lie along the grid's y. Each thread sums exponentials relative
\ to the top value that it has seen, so none overflows, and the group then agrees on one top. A row of one
\ chunk stays in registers, and so takes one read and one exponential for each element.

-3.4028234e38 CONSTANT LOWEST  \ finite, so that -inf less the top is never a NaN

: fetch ( chunk count -- )  HELD FINF FNEGATE ITEMS PACK WIDTH ITEMS@ ;
: store { to count -- }       HELD to count ITEMS PACK WIDTH ITEMS! ;

: raise-top ( top -- top' )  ITEMS 0 UNROLL DO  I HELD[]@ FMAX  LOOP ;
: exponentiate { top -- }    ITEMS 0 UNROLL DO  I HELD[]@ top F- FEXP  I HELD[]!  LOOP ;
: total ( -- f )             0.0  ITEMS 0 UNROLL DO  I HELD[]@ F+  LOOP ;
: rescale { scale -- }       ITEMS 0 UNROLL DO  I HELD[]@ scale F*  I HELD[]!  LOOP ;

: accumulate { sum top -- sum' top' }
  top raise-top { higher }
  higher exponentiate
  sum  top higher F- FEXP  total FMA  higher
;

: row-top { from count -- top }  LOWEST  N 0 +DO  from I []+  count I -  fetch  raise-top  CHUNK +LOOP ;

\ Finding the top first spares a long sum the rounding error of a rescaling each time that the top rises.
: long-sum { from count -- sum top }
  from count row-top { top }
  0.0 0.0  N 0 +DO
    from I []+  count I -  fetch  top exponentiate  total F+  I CHUNK / TRUE CARRY-IF-DUE
  CHUNK +LOOP
  F+ top
;

: short-sum { from count -- sum top }  0.0 LOWEST  N 0 +DO  from I []+  count I -  fetch  accumulate  CHUNK +LOOP ;

: normalize { from to count -- }
  from count  LONG IF  long-sum  ELSE  short-sum  THEN { sum top }
  top  top GROUP-MAX F- FEXP { discount }
  discount  sum discount 0.0 FMA GROUP-SUM  F/ { scale }
  N 0 +DO
    N CHUNK > IF  from I []+  count I -  fetch  top exponentiate  THEN
    scale rescale
    to I []+  count I -  store
  CHUNK +LOOP
;

\ A group past the last row has a count of 0, and only joins in the reductions.
ROWS BID-Y GROUPS * +DO
  I TID-Y + { row }
  X row N * []+  Y row N * []+  N 0 row ROWS < SELECT  normalize
GDIM-Y GROUPS * +LOOP
