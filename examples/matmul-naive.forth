\! kernel matmul-naive -- C = A B for square matrices, straight from global memory
\! param A f64[262144]
\! param B f64[262144]
\! param C f64[262144]
\! param N i64 -- rows and columns, at most 512
\! grid N 16 CEIL/ DUP
\! block 16 16
\! input A ones
\! input B arange
\! input N 512
\ With these inputs, column c of C holds 512 (0 + 1 + .. + 511) + 512 c.
\! expect C 66977792 66978304 66978816 66979328

\ Each thread computes one element of C.

: row ( -- n )     BID-Y BDIM-Y * TID-Y + ;
: column ( -- n )  BID-X BDIM-X * TID-X + ;
: at { r c matrix -- addr }  r N * c + CELLS matrix + ;

row N <  column N <  AND IF
  0.0
  N 0 DO  row I A at F@  I column B at F@  F* F+  LOOP
  row column C at F!
THEN
