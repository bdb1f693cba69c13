\! kernel layer-norm -- gives each row of X a mean of 0 and a variance of 1, and then scales and shifts it
\! precision f32
\! include block
\! param X f32[*ROWS,N] strided -- such as a slice or a transpose, which is not copied
\! param WEIGHT f32[N] strided
\! param Y f32[*ROWS,N] strided
\! param BIAS f32[N] strided optional
\! param ROWS i64
\! param N i64
\! const EPSILON 1e-5
\! grid ROWS
\! block 64
\! input N 4
\! input X 1 3 1 3  10 10 30 30
\! input WEIGHT 1 2 3 4
\! input BIAS 0.5 0.5 0 0
\! expect Y -0.5 2.5 -3 4  -0.5 -1.5 3 4

\ A block takes one row, and its threads step along it together.

: element ( column -- f )  BID-X SWAP X[]@ ;
: average ( f -- f )  BLOCK-SUM N S>F F/ ;

0.0  N TID-X +DO  I element F+  BDIM-X +LOOP  average { mean }
0.0  N TID-X +DO  I element mean F- DUP F* F+  BDIM-X +LOOP  average EPSILON F+ FRSQRT { scale }
N TID-X +DO
  I element mean F- scale F*  I WEIGHT[]@ F*
  BIAS? IF  I BIAS[]@ F+  THEN
  BID-X I Y[]!
BDIM-X +LOOP
