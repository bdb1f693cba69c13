\! kernel matmul -- C = A B for square matrices, through tiles in shared memory
\! const TILE 16
\! param A f64[N,N]
\! param B f64[N,N]
\! param C f64[N,N]
\! param N i64
\! shared A-TILE f64[TILE,TILE]
\! shared B-TILE f64[TILE,TILE]
\! assert N TILE MOD 0= -- the matrices must be a whole number of tiles wide
\! grid N TILE / DUP
\! block TILE TILE fixed
\! input N 512
\! input A ones
\! input B arange
\ With these inputs, column c of C holds 512 (0 + 1 + .. + 511) + 512 c.
\! expect C 66977792 66978304 ... 67238912 67239424

\ A block computes one tile of C, and each of its threads one element. The block walks along A and
\ down B a tile at a time, so that a value is fetched from global memory once for TILE threads.

: row ( -- n )     BID-Y TILE * TID-Y + ;
: column ( -- n )  BID-X TILE * TID-X + ;

: fetch-tiles { start -- }
  row  start TID-X +  A[]@     TID-Y TID-X A-TILE[]!
  start TID-Y +  column  B[]@  TID-Y TID-X B-TILE[]! ;

: accumulate ( sum -- sum' )
  TILE 0 UNROLL DO  TID-Y I A-TILE[]@  I TID-X B-TILE[]@  F* F+  LOOP ;

0.0
N 0 +DO
  I fetch-tiles  BARRIER
  accumulate     BARRIER
TILE +LOOP
row column C[]!
