\! kernel matmul-tiles -- C = EPILOGUE(A B), with block tiles
\! precision f32
\! include activations
\! include "block-layout.forth"
\! type T f16
\! type RESULT T -- f32 if there are several splits
\! hook EPILOGUE ( f -- f )
\! const SEGMENT 0 -- the terms along K in each split of the sums, or 0 if they are not split
\! const HEIGHT 128 -- of a tile of C
\! const WIDTH 256
\! const DEPTH 64 -- the length of a slice along K
\! const STAGES 4
\! const OVERLAPS 1 -- 0 if the target's products do not run while its threads go on
\! const MOST-JOBS 2147483647 -- tiles times splits. With this bound, the arithmetic on them takes 32 bits.
\! param A T[M,K]
\! param B T[K,N]
\! param C RESULT[SPLITS,M,N]
\! param SPLITS i32
\! param M i32
\! param N i32
\! param K i32
\! param BLOCKS i32 -- on a GPU, as many as are resident at once
\! role LOADER 1
\! role WORKER HEIGHT 64 /
\! pipe SLICES STAGES LOADER WORKER
\! panel A-SLICE T[HEIGHT,DEPTH]
\! panel B-SLICE T[DEPTH,WIDTH] paired
\! assert M HEIGHT CEIL/ 2 MOD 0=  BLOCKS 2 MOD  OR -- an even grid pairs its blocks, so tiles must come in pairs
\! assert M HEIGHT CEIL/  N WIDTH CEIL/ *  SPLITS *  MOST-JOBS <= -- there are too many tiles
\! grid BLOCKS
\! input SPLITS 1
\! input M 2
\! input N 2
\! input K 3
\! input BLOCKS 1
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! expect C 4 5  10 11

\ Each block stays on its multiprocessor, and computes one tile of C after another. The loader sends slices of A and B
\ down the pipe, and the workers multiply them. While the workers store one tile, the next one's slices are arriving.

: fetch { top left start count -- }
  count 0 +DO
    SLICES RESERVE  start I DEPTH * +  { stage inner }
    top inner   stage A-SLICE  A[]LOAD
    inner left  stage B-SLICE  B[]LOAD
    stage SEND
  LOOP ;

: operands { stage -- left right }  stage A-SLICE  stage B-SLICE ;

\ A stage is released only once the next product has started, so the tensor cores always have work.
: overlapped { count -- sum }
  SLICES RECEIVE { held }
  held operands MULTIPLY
  count 1 +DO
    SLICES RECEIVE { next }
    next operands MULTIPLY-ADD
    held RELEASE  next TO held
  LOOP
  held RELEASE  SETTLE ;

\ Where a product has ended before the next word, holding its stage would only delay the loader.
: one-by-one { count -- sum }
  0.0 HEIGHT WIDTH SUM-FILL
  count 0 DO  SLICES RECEIVE { stage }  stage operands MULTIPLY-ADD  stage RELEASE  LOOP  SETTLE ;

: product ( count -- sum )  OVERLAPS IF  overlapped  ELSE  one-by-one  THEN ;

M HEIGHT CEIL/  N WIDTH CEIL/ *  { tiles }
tiles SPLITS * MOST-JOBS MIN  BID-X +DO
  I tiles SEGMENT TILE-AND-SPLIT { tile split }
  tile M N HEIGHT WIDTH CORNER  split SEGMENT K SPLIT-TERMS  { top left start end }
  end start - DEPTH CEIL/ 1 MAX { count }
  LOADER IF
    top left start count fetch
  ELSE
    count product  EACH EPILOGUE ENDEACH  split top left C[]STORE
  THEN
GDIM-X +LOOP
