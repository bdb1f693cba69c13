\! kernel residual-add -- Y is A plus B
\! precision f32
\! include "../common/thread-groups.forth"
\! type T f32
\! const ITEMS 8 -- the elements of a chunk that each thread holds
\! const WIDTH 1 -- the elements in one load or store
\! param A T[]
\! param B T[]
\! param Y T[]
\! param ROWS i64
\! param N i64
\! private SUMS f32[ITEMS]
\! private TERMS f32[ITEMS]
\! grid N 128 ITEMS * CEIL/  ROWS 65535 MIN
\! block 128
\! input ROWS 2
\! input N 2
\! input A 1 2  3 4
\! input B 10 20  30 40
\! expect Y 11 22  33 44

\ The grid's x cuts a row into chunks, and the rows lie along its y. A thread loads all of its items before
\ it stores any, so its loads overlap, and Y may be either input.

: fetch ( chunk count held -- )  0.0 ITEMS WIDTH WIDTH ITEMS@ ;
: store ( held chunk count -- )  ITEMS WIDTH WIDTH ITEMS! ;

: add-chunk { at count -- }
  A at []+ count SUMS fetch
  B at []+ count TERMS fetch
  ITEMS 0 UNROLL DO  I SUMS[]@  I TERMS[]@ F+  I SUMS[]!  LOOP
  SUMS  Y at []+  count store
;

BID-X BDIM-X * ITEMS * { start }
ROWS  BID-Y BDIM-Y * TID-Y +  +DO
  I N * start +  N start -  add-chunk
GDIM-Y BDIM-Y * +LOOP
