\! kernel matmul-tiles -- C = EPILOGUE(SCALE A B + BIAS), for a batch of matrices, with block tiles
\! precision f32
\! include activations
\! include "block-layout.forth"
\! type T f16
\! type TB T
\! type LEFT T -- what A is multiplied as, which for f32 may be tf32
\! type RIGHT TB
\! type RESULT T -- f32 if there are several splits
\! type TBIAS f32
\! hook EPILOGUE ( f -- f )
\! hook FINISH finished -- `2DROP` for sums of integers, which are stored as they are
\! hook ZERO 0.0 -- of the sums' kind
\! const A-TRANSPOSED FALSE -- whether the array A holds the transposes of the left operands
\! const B-TRANSPOSED FALSE
\! const BIAS-BY-ROW FALSE -- whether BIAS has an element for each row of C, and not for each column
\! const SINGLE TRUE -- whether there is one matrix and one split, so that a job is only a tile
\! const HEIGHT 128 -- of a tile of C
\! const WIDTH 256
\! const DEPTH 64 -- the length of a slice along K
\! const STAGES 4
\! const OVERLAPS TRUE -- whether the target's products run while its threads go on
\! const ADDS-SLICES FALSE -- whether the threads must add up the slices' products
\! const MOST-JOBS 2147483647 -- the tiles of all of C. With this bound, the arithmetic on them takes 32 bits.
\! param A T[B0,B1,B2,A-ROWS,A-COLUMNS] strided
\! param B TB[B0,B1,B2,B-ROWS,B-COLUMNS] strided
\! param C RESULT[C0,B1,B2,M,N] strided -- C0 is B0 times the splits
\! param BIAS TBIAS[BIASES] strided optional
\! param SCALE f32 optional
\! param B0 i32
\! param B1 i32
\! param B2 i32
\! param C0 i32
\! param A-ROWS i32
\! param A-COLUMNS i32
\! param B-ROWS i32
\! param B-COLUMNS i32
\! param M i32
\! param N i32
\! param BIASES i32
\! param SEGMENT i32 -- the terms in each split of the sums, or 0 if they are not split
\! param BLOCKS i32 -- on a GPU, as many as are resident at once
\! role LOADER 1
\! role WORKER HEIGHT 64 /
\! pipe SLICES STAGES LOADER WORKER
\! panel A-SLICE LEFT[DEPTH HEIGHT A-TRANSPOSED SELECT,HEIGHT DEPTH A-TRANSPOSED SELECT]
\! panel B-SLICE RIGHT[WIDTH DEPTH B-TRANSPOSED SELECT,DEPTH WIDTH B-TRANSPOSED SELECT] paired
\! assert M HEIGHT CEIL/ 2 MOD 0=  BLOCKS 2 MOD  OR -- an even grid pairs its blocks, so tiles must come in pairs
\! assert M HEIGHT CEIL/  N WIDTH CEIL/ *  C0 * B1 * B2 *  MOST-JOBS <= -- there are too many tiles
\! assert SEGMENT DEPTH MOD 0= -- a split is a whole number of slices
\! grid BLOCKS
\! input B0 1
\! input B1 1
\! input B2 1
\! input C0 1
\! input A-ROWS 2
\! input A-COLUMNS 3
\! input B-ROWS 3
\! input B-COLUMNS 2
\! input M 2
\! input N 2
\! input SEGMENT 0
\! input BLOCKS 1
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! input BIAS 100 200
\! input SCALE 2
\! expect C 108 210  120 222

\ Each block stays on its multiprocessor, and computes one tile of C after another. The loader sends slices of A and B
\ down the pipe, and the workers multiply them. While the workers store one tile, the next one's slices are arriving.

: fetch { i0 i1 i2 top left first count -- }
  count 0 +DO
    SLICES RESERVE  first I + DEPTH *  { stage inner }
    i0 i1 i2  top inner A-TRANSPOSED AS-STORED   stage A-SLICE  A[]LOAD
    i0 i1 i2  inner left B-TRANSPOSED AS-STORED  stage B-SLICE  B[]LOAD
    stage SEND
  LOOP ;

: operands { stage -- left right }
  stage A-SLICE  A-TRANSPOSED IF TRANSPOSED THEN
  stage B-SLICE  B-TRANSPOSED IF TRANSPOSED THEN ;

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
  ZERO HEIGHT WIDTH SUM-FILL
  count 0 DO  SLICES RECEIVE { stage }  stage operands MULTIPLY-ADD  stage RELEASE  LOOP  SETTLE ;

\ The tensor cores keep too few bits of a long sum of 8-bit floats, so they get only one slice of it at a time.
: slice-by-slice { count -- sum }
  ZERO HEIGHT WIDTH SUM-FILL
  count 0 DO
    SLICES RECEIVE { stage }  stage operands MULTIPLY SETTLE { part }  stage RELEASE
    EACH  part ELEMENT ANY+  ENDEACH
  LOOP ;

: product ( count -- sum )
  ADDS-SLICES IF  slice-by-slice  ELSE  OVERLAPS IF  overlapped  ELSE  one-by-one  THEN THEN ;

: finished { sum top left -- sum' }
  sum EACH
    SCALE? IF  SCALE F*  THEN
    BIAS? IF  BIAS-BY-ROW IF  THIS-ROW top  ELSE  THIS-COLUMN left  THEN +  BIASES 1- MIN BIAS[]@ F+  THEN
    EPILOGUE
  ENDEACH ;

: terms ( -- n )  A-ROWS A-COLUMNS A-TRANSPOSED SELECT ;

M HEIGHT CEIL/  N WIDTH CEIL/ *  { tiles }
SINGLE IF  tiles  ELSE  tiles C0 * MOST-JOBS MIN  B1 * MOST-JOBS MIN  B2 *  THEN  MOST-JOBS MIN  BID-X +DO
  SINGLE IF  I 0 0 0 0  ELSE  I tiles B0 B1 B2 TILE-MATRIX-AND-SPLIT  THEN { tile i0 i1 i2 split }
  tile M N HEIGHT WIDTH CORNER { top left }
  split  SINGLE IF 0 ELSE SEGMENT THEN  terms SPLIT-TERMS { start end }
  end start - DEPTH CEIL/ 1 MAX { count }
  LOADER IF
    i0 i1 i2 top left  start DEPTH /  count fetch
  ELSE
    count product  top left FINISH  split B0 * i0 +  i1 i2 top left C[]STORE
  THEN
GDIM-X +LOOP
