\! kernel matmul -- C = A B for square matrices, through 16x16 tiles in shared memory
\! param A f64[262144]
\! param B f64[262144]
\! param C f64[262144]
\! param N i64 -- rows and columns: a multiple of 16, at most 512
\! shared A-TILE f64[256]
\! shared B-TILE f64[256]
\! grid N 16 / DUP
\! block 16 16 fixed
\! input A ones
\! input B arange
\! input N 512
\ With these inputs, column c of C holds 512 (0 + 1 + .. + 511) + 512 c.
\! expect C 66977792 66978304 66978816 66979328

\ A block computes one tile of C, and each of its threads one element. The block walks along A and
\ down B a tile at a time, so that a value is fetched from global memory once for 16 threads.

: row ( -- n )     BID-Y 16 * TID-Y + ;
: column ( -- n )  BID-X 16 * TID-X + ;
: at { r c matrix -- addr }     r N * c + CELLS matrix + ;
: in-tile { r c tile -- addr }  r 16 * c + CELLS tile + ;

: fetch-tiles { start -- }
  row  start TID-X +  A at F@     TID-Y TID-X A-TILE in-tile SF!
  start TID-Y +  column  B at F@  TID-Y TID-X B-TILE in-tile SF! ;

: accumulate ( sum -- sum' )
  16 0 DO  TID-Y I A-TILE in-tile SF@  I TID-X B-TILE in-tile SF@  F* F+  LOOP ;

0.0
N 16 / 0 DO
  I 16 * fetch-tiles  BARRIER
  accumulate          BARRIER
LOOP
row column C at F!
