\! kernel vector-add -- adds two vectors, one element for each thread
\! param A f64[1000]
\! param B f64[1000]
\! param SUM f64[1000]
\! param N i64 -- how many elements to add
\! grid N 256 CEIL/
\! block 256
\! input A arange
\! input B ones
\! input N 1000
\! expect SUM 1 2 3 4 5 6 7 8

: element ( index array -- addr )  SWAP CELLS + ;

\ The last block has more threads than there are elements left.
GLOBAL-ID N < IF
  GLOBAL-ID A element F@
  GLOBAL-ID B element F@  F+
  GLOBAL-ID SUM element F!
THEN
