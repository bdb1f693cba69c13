\! kernel residual-add -- Y is A plus B
\! precision f32
\! include "../common/thread-groups.forth"
\! type T f32
\! const SHARE 8 -- the elements that a thread holds
\! const WIDTH 1 -- how many of those move at once
\! param A T[]
\! param B T[]
\! param Y T[]
\! param ROWS i64
\! param N i64
\! private SUMS f32[SHARE]
\! private TERMS f32[SHARE]
\! grid N 128 SHARE * CEIL/  ROWS 65535 MIN
\! block 128
\! input ROWS 2
\! input N 2
\! input A 1 2  3 4
\! input B 10 20  30 40
\! expect Y 11 22  33 44

\ The grid's x cuts a row into stretches, and the rows lie along its y. A thread loads all of its share before
\ it stores any, so its loads overlap, and Y may be either input.

: fetch ( stretch count held -- )  0.0 SHARE WIDTH WIDTH SHARE@ ;
: store ( held stretch count -- )  SHARE WIDTH WIDTH SHARE! ;

: add-stretch { at count -- }
  A at []+ count SUMS fetch
  B at []+ count TERMS fetch
  SHARE 0 UNROLL DO  I SUMS[]@  I TERMS[]@ F+  I SUMS[]!  LOOP
  SUMS  Y at []+  count store
;

BID-X BDIM-X * SHARE * { start }
ROWS  BID-Y BDIM-Y * TID-Y +  +DO
  I N * start +  N start -  add-stretch
GDIM-Y BDIM-Y * +LOOP
