\ Three kernels on the rows of a matrix, which share their element type, their block size and their words.
\! include block
\! type T f32
\! precision T
\! const THREADS 128 -- a block serves one row, and its threads stride along it
\! const EPSILON 1e-6 -- keeps a row of equal values from dividing by zero

: mean-of { row n -- mean }
  0.0  n TID-X +DO  row I []+ []@ F+  THREADS +LOOP  BLOCK-SUM  n S>F F/
;

\ A second pass over the row, which loses no digits when the mean is large.
: variance-of { row n mean -- variance }
  0.0  n TID-X +DO  row I []+ []@ mean F- DUP F* F+  THREADS +LOOP  BLOCK-SUM  n S>F F/
;

\ Every thread has the same `x`, so the first stores it.
: store-once { x address -- }  TID-X 0= IF  x address []!  THEN ;


\! kernel mean -- the mean of each row
\! param X T[ROWS,N]
\! param MEANS T[ROWS]
\! param ROWS i64
\! param N i64
\! grid ROWS
\! block THREADS fixed
\! input ROWS 3
\! input N 301
\! input X arange
\! expect MEANS 150 451 752

X BID-X N * []+  N mean-of  BID-X MEANS[] store-once


\! kernel deviation -- the standard deviation of each row
\! param X T[ROWS,N]
\! param DEVIATIONS T[ROWS]
\! param ROWS i64
\! param N i64
\! grid ROWS
\! block THREADS fixed
\! input N 8
\! input X 2 4 4 4 5 5 7 9   1 7 1 7 1 7 1 7
\! expect DEVIATIONS 2 3

X BID-X N * []+ { row }
row N  row N mean-of  variance-of FSQRT  BID-X DEVIATIONS[] store-once


\! kernel standardise -- shifts and scales each row to a mean of 0 and a variance of 1
\! param X T[ROWS,N]
\! param Y T[ROWS,N]
\! param ROWS i64
\! param N i64
\! grid ROWS
\! block THREADS fixed
\! input N 8
\! input X 2 4 4 4 5 5 7 9   1 7 1 7 1 7 1 7
\! expect Y -1.5 -0.5 -0.5 -0.5 0 0 1 2   -1 1 -1 1 -1 1 -1 1

X BID-X N * []+ { row }
row N mean-of { mean }
row N mean variance-of EPSILON F+ FRSQRT { scale }
N TID-X +DO  BID-X I X[]@ mean F- scale F*  BID-X I Y[]!  THREADS +LOOP
