\! kernel swiglu -- Y is UP times the SiLU of GATE
\! precision f32
\! include activations
\! include "../common/thread-groups.forth"
\! type T f32
\! const ITEMS 8 -- the elements of a chunk that each thread holds
\! const WIDTH 1 -- the elements in one load or store
\! param GATE T[]
\! param UP T[]
\! param Y T[]
\! param ROWS i64
\! param N i64
\! private GATES f32[ITEMS]
\! private UPS f32[ITEMS]
\! grid N 128 ITEMS * CEIL/  ROWS 65535 MIN
\! block 128
\! input ROWS 2
\! input N 2
\! input GATE 0 1  -200 200
\! input UP 5 2  3 4
\! expect Y 0 1.4621172  0 800

\ The grid's x cuts a row into chunks, and the rows lie along its y. A thread loads all of its items before
\ it stores any, so its loads overlap, and Y may be either input.

: fetch ( chunk count held -- )  0.0 ITEMS WIDTH WIDTH ITEMS@ ;
: store ( held chunk count -- )  ITEMS WIDTH WIDTH ITEMS! ;

: gate-chunk { at count -- }
  GATE at []+ count GATES fetch
  UP at []+ count UPS fetch
  ITEMS 0 UNROLL DO  I GATES[]@ SILU  I UPS[]@ F*  I GATES[]!  LOOP
  GATES  Y at []+  count store
;

BID-X BDIM-X * ITEMS * { start }
ROWS  BID-Y BDIM-Y * TID-Y +  +DO
  I N * start +  N start -  gate-chunk
GDIM-Y BDIM-Y * +LOOP
