\! kernel vector-add -- adds two vectors, one element for each thread
\! param A f64[N]
\! param B f64[N]
\! param SUM f64[N]
\! param N i64
\! grid N BDIM-X CEIL/
\! block 256
\! input N 1000
\! input A arange
\! input B ones
\! expect SUM 1 2 3 4 ... 997 998 999 1000

\ The last block has more threads than there are elements left.
GLOBAL-ID N < IF
  GLOBAL-ID A[]@  GLOBAL-ID B[]@  F+  GLOBAL-ID SUM[]!
THEN
