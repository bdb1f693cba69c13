\! kernel swiglu -- Y is UP times the SiLU of GATE
\! precision f32
\! include activations
\! include "../common/thread-groups.forth"
\! type T f32
\! const SHARE 8 -- the elements that a thread holds
\! const WIDTH 1 -- how many of those move at once
\! param GATE T[]
\! param UP T[]
\! param Y T[]
\! param ROWS i64
\! param N i64
\! private GATES f32[SHARE]
\! private UPS f32[SHARE]
\! grid N 128 SHARE * CEIL/  ROWS 65535 MIN
\! block 128
\! input ROWS 2
\! input N 2
\! input GATE 0 1  -200 200
\! input UP 5 2  3 4
\! expect Y 0 1.4621172  0 800

\ The grid's x cuts a row into stretches, and the rows lie along its y. A thread loads all of its share before
\ it stores any, so its loads overlap, and Y may be either input.

: fetch ( stretch count held -- )  0.0 SHARE WIDTH WIDTH SHARE@ ;
: store ( held stretch count -- )  SHARE WIDTH WIDTH SHARE! ;

: gate-stretch { at count -- }
  GATE at []+ count GATES fetch
  UP at []+ count UPS fetch
  SHARE 0 UNROLL DO  I GATES[]@ SILU  I UPS[]@ F*  I GATES[]!  LOOP
  GATES  Y at []+  count store
;

BID-X BDIM-X * SHARE * { start }
ROWS  BID-Y BDIM-Y * TID-Y +  +DO
  I N * start +  N start -  gate-stretch
GDIM-Y BDIM-Y * +LOOP
