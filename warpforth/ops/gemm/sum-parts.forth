\! kernel sum-parts -- Y = EPILOGUE(SCALE times the sum of PARTS, + BIAS), which ends a product that was split along its sums
\! type T f32
\! type SUM f32 -- f64 if T is
\! type TBIAS f32
\! precision SUM
\! include activations
\! include "../common/compensated-sums.forth"
\! hook EPILOGUE ( f -- f )
\! const SHARERS 1 -- the threads that share one element's parts
\! const SPANS-ROWS FALSE -- whether a block's run goes on into the next rows, which suits short ones
\! const COLUMNS 256 SHARERS / -- for each block
\! param PARTS SUM[SPLITS,ROWS,N]
\! param Y T[B0,B1,B2,M,N] strided
\! param BIAS TBIAS[N] strided optional
\! param SCALE SUM optional
\! param SPLITS i32
\! param ROWS i32
\! param B0 i32
\! param B1 i32
\! param B2 i32
\! param M i32
\! param N i32
\! shared SHARES SUM[2,SHARERS,COLUMNS]
\! assert B0 B1 * B2 * M *  ROWS = -- each part has the rows of all of Y
\! grid N ROWS * COLUMNS CEIL/  N COLUMNS CEIL/ ROWS *  SPANS-ROWS SELECT
\! block COLUMNS SHARERS fixed
\! input SPLITS 4
\! input ROWS 1
\! input B0 1
\! input B1 1
\! input B2 1
\! input M 1
\! input N 2
\! input PARTS 16777216 1  1 2  1 3  2 4
\! input BIAS 0 5
\! input SCALE none
\! expect Y 16777220 15

\ A block handles a run of elements. Where there are many parts, each of its rows of threads adds up a share of them.

: is-inside { row column -- flag }  SPANS-ROWS IF  row ROWS  ELSE  column N  THEN < ;

: share { row column -- total part }
  0.0 0.0  row column is-inside IF  SPLITS TID-Y UNROLL +DO  I row column PARTS[]@ F+ CARRY  SHARERS +LOOP  THEN ;

: joined ( total part -- total' part' )
  1 TID-Y TID-X SHARES[]!  0 TID-Y TID-X SHARES[]!  BARRIER
  0.0 0.0  SHARERS 0 UNROLL DO  1 I TID-X SHARES[]@ F+  0 I TID-X SHARES[]@ F+ CARRY  LOOP ;

SPANS-ROWS IF
  BID-X COLUMNS * TID-X +  N /MOD SWAP
ELSE
  BID-X  N COLUMNS CEIL/ /MOD  SWAP COLUMNS * TID-X +
THEN { row column }
row column share  SHARERS 1 > IF  joined  THEN  F+ { sum }
row column is-inside  TID-Y 0=  AND IF
  row  M /MOD  B2 /MOD  B1 /MOD { i3 i2 i1 i0 }
  sum  SCALE? IF  SCALE F*  THEN  BIAS? IF  column BIAS[]@ F+  THEN  EPILOGUE  i0 i1 i2 i3 column Y[]!
THEN
