\! kernel matmul-tensor -- C = EPILOGUE(A B) for f16 or bf16, on the tensor cores
\! precision f32
\! include tiles
\! include activations
\! include "block-layout.forth"
\! include "../common/staging.forth"
\! type T f16
\! type RESULT T -- f32 if there are several splits
\! hook EPILOGUE ( f -- f )
\! const SEGMENT 0 -- the terms along K in each split of the sums, or 0 if they are not split
\! const SIDE 4 -- the side of a warp's square, in tiles
\! const WIDTH 1 -- 8 if every row is 16-aligned
\! const STAGES 3
\! const SPAN SIDE 32 * -- the side of a block's square
\! const DEPTH 32 -- the length of a slice along K
\! const A-PITCH DEPTH 8 + -- padded, so that the rows of a tile lie in different banks
\! const B-PITCH SPAN 8 +
\! param A T[M,K]
\! param B T[K,N]
\! param C RESULT[SPLITS,M,N]
\! param SPLITS i32
\! param M i32
\! param N i32
\! param K i32
\! shared A-SLICES T[STAGES,SPAN,A-PITCH]
\! shared B-SLICES T[STAGES,DEPTH,B-PITCH]
\! private LEFT T.a[SIDE]
\! private SUMS f32.acc[SIDE,SIDE]
\! assert K WIDTH MOD N WIDTH MOD OR 0= -- rows must be a whole number of accesses long
\! grid M SPAN CEIL/  N SPAN CEIL/ *  SPLITS *
\! block 128 fixed
\! input SPLITS 1
\! input M 2
\! input N 2
\! input K 3
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! expect C 4 5  10 11

\ A block computes a square of C, and each of its four warps a quarter of that. Slices along K go round a ring
\ of buffers in shared memory: while the warps multiply one, copies of the next are under way.

: warp-top ( -- n )   WARP-ID 2/ SIDE * 16 * ;
: warp-left ( -- n )  WARP-ID 1 AND SIDE * 16 * ;

: fetch { top left start end buffer -- }
  start end < IF
    top start A[]   K  M top -    K start -  buffer 0 0 A-SLICES[]  SPAN DEPTH  WIDTH STAGE-HALVES
    start left B[]  N  K start -  N left -   buffer 0 0 B-SLICES[]  DEPTH SPAN  WIDTH STAGE-HALVES
  THEN
  COPY-COMMIT ;

: multiply { buffer -- }
  DEPTH 0 UNROLL DO  I { inner }
    SIDE 0 UNROLL DO  buffer warp-top I 16 * + inner A-SLICES[] A-PITCH TILE-A@  I LEFT[]!  LOOP
    SIDE 0 UNROLL DO
      buffer inner warp-left I 16 * + B-SLICES[] B-PITCH TILE-B@ { right }
      SIDE 0 UNROLL DO  I J SUMS[]@  I LEFT[]@ right TILE-MMA  I J SUMS[]!  LOOP
    LOOP
    16 +LOOP ;

: finish ( acc -- acc )  TILE>FLOATS  8 0 UNROLL DO  7 ROLL EPILOGUE  LOOP  FLOATS>TILE ;

: store-tile { sums split row column -- }
  row M <  column N <  AND IF
    sums finish  split row column C[]  N
    WIDTH 1 > IF  M row - 16 >=  N column - 16 >=  AND IF  TILE! EXIT  THEN THEN
    M row -  N column -  TILE-CORNER!
  THEN ;

BID-X  M SPAN CEIL/ N SPAN CEIL/ *  SEGMENT TILE-AND-SPLIT { square split }
square M N SPAN SPAN CORNER  split SEGMENT K SPLIT-TERMS  { top left start end }
STAGES 1- 0 DO  top left  I DEPTH * start +  end I fetch  LOOP
end start - DEPTH CEIL/ 0 +DO
  STAGES 2 - COPY-WAIT  BARRIER
  I STAGES + 1- { ahead }
  top left  ahead DEPTH * start +  end  ahead STAGES MOD fetch
  I STAGES MOD multiply
LOOP
SIDE 0 UNROLL DO
  SIDE 0 UNROLL DO  J I SUMS[]@  split  top warp-top + J 16 * +  left warp-left + I 16 * +  store-tile  LOOP
LOOP
