\! kernel matmul-naive -- C = A B for square matrices, straight from global memory
\! param A f64[N,N]
\! param B f64[N,N]
\! param C f64[N,N]
\! param N i64
\! grid N BDIM-X CEIL/  N BDIM-Y CEIL/
\! block 16 16
\! input N 512
\! input A ones
\! input B arange
\ With these inputs, column c of C holds 512 (0 + 1 + .. + 511) + 512 c.
\! expect C 66977792 66978304 ... 67238912 67239424

\ Each thread computes one element of C.
BID-Y BDIM-Y * TID-Y +  BID-X BDIM-X * TID-X +  { row column }

row N <  column N <  AND IF
  0.0  N 0 +DO  row I A[]@  I column B[]@  F* F+  LOOP
  row column C[]!
THEN
