\! kernel matmul -- C = A B, in tiles whose sizes `tune.py` chooses
\! precision f32
\! const TILE 16 -- the columns of C in a block, and the depth of a step
\! const ROWS 2 -- of C, for each thread
\! param A f32[M,K]
\! param B f32[K,N]
\! param C f32[M,N]
\! param M i32
\! param N i32
\! param K i32
\! const HEIGHT TILE ROWS *
\! shared A-TILE f32[HEIGHT,TILE]
\! shared B-TILE f32[TILE,TILE]
\! private SUMS f32[ROWS]
\! grid N TILE CEIL/  M HEIGHT CEIL/
\! block TILE TILE fixed
\! input M 40
\! input N 24
\! input K 20
\! input A ones
\! input B arange
\ With these inputs, column c of C holds 24 (0 + 1 + .. + 19) + 20 c.
\! expect C 4560 4580 4600 ... 5000 5020

\ A block computes HEIGHT rows by TILE columns of C. A thread has one column, and ROWS rows that lie TILE apart,
\ so each value that it reads from B-TILE serves ROWS sums. Past the edges of A and B, the tiles hold zeros.

: tile-row ( n -- row )  TILE * TID-Y + ;
: row ( n -- row )       tile-row  BID-Y HEIGHT * + ;
: column ( -- n )        BID-X TILE * TID-X + ;

: a-or-zero { y x -- f }  y M <  x K < AND IF  y x A[]@  ELSE 0.0 THEN ;
: b-or-zero { y x -- f }  y K <  x N < AND IF  y x B[]@  ELSE 0.0 THEN ;

: fetch-tiles { start -- }
  ROWS 0 UNROLL DO  I row  start TID-X +  a-or-zero  I tile-row TID-X A-TILE[]!  LOOP
  start TID-Y +  column  b-or-zero  TID-Y TID-X B-TILE[]! ;

: add-products { step -- }
  step TID-X B-TILE[]@ { factor }
  ROWS 0 UNROLL DO  I tile-row step A-TILE[]@ factor F*  I SUMS[]@ F+  I SUMS[]!  LOOP ;

K 0 +DO
  I fetch-tiles  BARRIER
  TILE 0 UNROLL DO  I add-products  LOOP  BARRIER
TILE +LOOP
ROWS 0 UNROLL DO
  I row M <  column N < AND IF  I SUMS[]@  I row column C[]!  THEN
LOOP
