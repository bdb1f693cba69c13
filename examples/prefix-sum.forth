\! kernel prefix-sum -- the running totals along each row, of integers or of floats
\! include block
\! type T i64
\! param X T[ROWS,N]
\! param TOTALS T[ROWS,N]
\! param ROWS i64
\! param N i64
\! grid ROWS
\! block 256
\! input ROWS 8
\! input N 1000
\! input X arange
\ The last total is 7000 + 7001 + .. + 7999.
\! expect TOTALS 0 1 3 6 10 ... 7491501 7499500

\ A block serves one row, a stretch at a time with one element for each thread. Threads past the row's end
\ bring a zero, because all of them must reach the scan.

0 { before }  \ the sum of the earlier stretches
N 0 +DO
  I TID-X + { column }
  column N < IF  BID-X column X[]@  ELSE  0  THEN { own }
  own BLOCK-SCAN before ANY+ { total }
  column N < IF  total BID-X column TOTALS[]!  THEN
  own BLOCK-SUM before ANY+ TO before
BDIM-X +LOOP
