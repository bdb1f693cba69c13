\! kernel matmul-dots -- C = EPILOGUE(SCALE A B^T + BIAS), as dot products, for matrices that would not fill a tile
\! type T f32
\! type TB T
\! type RESULT T -- the sums' own type if there are several splits
\! type TBIAS f32
\! precision T
\! include activations
\! include warp
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! const LANES 32 -- that share one element's sum: 1 or 32
\! param A T[B0,B1,B2,M,TERMS] strided
\! param B TB[B0,B1,B2,N,TERMS] strided
\! param C RESULT[C0,B1,B2,M,N] strided -- C0 is B0 times the splits
\! param BIAS TBIAS[N] strided optional
\! param SCALE T optional
\! param B0 i32
\! param B1 i32
\! param B2 i32
\! param C0 i32
\! param M i32
\! param N i32
\! param TERMS i32
\! param SEGMENT i32 -- the terms in each split of the sums, or 0 if they are not split
\! param ELEMENTS i32
\! assert C0 B1 * B2 * M * N *  ELEMENTS = -- ELEMENTS counts those of C
\! grid ELEMENTS LANES * 128 CEIL/
\! block 32 4 fixed
\! input B0 1
\! input B1 1
\! input B2 1
\! input C0 1
\! input M 2
\! input N 1
\! input TERMS 3
\! input SEGMENT 0
\! input ELEMENTS 2
\! input A 1 2 3  4 5 6
\! input B 1 10 100
\! input BIAS 1000
\! input SCALE 2
\! expect C 1642 2308

\ Each warp computes one element of C, with its lanes along the sum, or else each lane computes one.

: dot { i0 i1 i2 row column start end -- sum }
  0.0  end  start TID-X LANES MOD +  UNROLL +DO
    i0 i1 i2 row I A[]@  i0 i1 i2 column I B[]@  ROT FMA
  LANES +LOOP
  LANES 1 > IF  WARP-SUM  THEN ;

BID-X 4 * TID-Y +  LANES 1 = IF  32 * TID-X +  THEN { number }
number ELEMENTS 1- MIN  N /MOD  M B0 B1 B2 TILE-MATRIX-AND-SPLIT { column row i0 i1 i2 split }
i0 i1 i2 row column  split SEGMENT TERMS SPLIT-TERMS  dot { sum }
number ELEMENTS <  TID-X LANES MOD 0=  AND IF
  sum  SCALE? IF  SCALE F*  THEN  BIAS? IF  column BIAS[]@ F+  THEN  EPILOGUE
  split B0 * i0 +  i1 i2 row column C[]!
THEN
