\! kernel softmax -- of each row, with trees in shared memory
\! precision f32
\! const THREADS 256
\! param X f32[ROWS,N]
\! param Y f32[ROWS,N]
\! param ROWS i64
\! param N i64
\! shared TOPS f32[THREADS]
\! shared SUMS f32[THREADS]
\! grid ROWS
\! block THREADS fixed

: block-top ( f -- top )
  TID-X TOPS[]!  BARRIER
  THREADS 2/ BEGIN DUP 0> WHILE  { half }
    TID-X half < IF  TID-X TOPS[]@  TID-X half + TOPS[]@  FMAX  TID-X TOPS[]!  THEN
    BARRIER
    half 2/
  REPEAT DROP
  0 TOPS[]@ ;

: block-total ( f -- total )
  TID-X SUMS[]!  BARRIER
  THREADS 2/ BEGIN DUP 0> WHILE  { half }
    TID-X half < IF  TID-X SUMS[]@  TID-X half + SUMS[]@  F+  TID-X SUMS[]!  THEN
    BARRIER
    half 2/
  REPEAT DROP
  0 SUMS[]@ ;

FINF FNEGATE  N TID-X +DO  BID-X I X[]@ FMAX  THREADS +LOOP  block-top { top }
0.0  N TID-X +DO
  BID-X I X[]@ top F- FEXP  DUP BID-X I Y[]!  F+
THREADS +LOOP
1.0 SWAP block-total F/ { scale }
N TID-X +DO  BID-X I Y[]@ scale F*  BID-X I Y[]!  THREADS +LOOP
