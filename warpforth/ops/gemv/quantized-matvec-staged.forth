\! kernel quantized-matvec-staged -- Y = X W^T on a GPU, for a large matrix of ggml's blocks
\! precision f32
\! include "../common/compensated-sums.forth"
\! include "../common/ggml-blocks.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! hook DECODE Q8_0 -- the format's word
\! const CHUNK-BYTES 272 -- of 256 weights
\! const AXES 1
\! const BATCH 1 -- the vectors that share each decoded weight
\! const WARPS 4 -- at least BATCH
\! const JOINED 1 -- the rows of the matrix in each row of W, which is a multiple of 16 bytes long
\! const BY-GROUPS FALSE -- whether to test for the end of a row at each group of 32 weights
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const IS-ALIGNED JOINED 1 =  CHUNK-BYTES 16 MOD 0=  AND -- whether each chunk starts at a multiple of 16 bytes
\! const SLACK 0 14 IS-ALIGNED SELECT -- the most bytes before a chunk, in its first 16
\! const SPAN CHUNK-BYTES SLACK + 16 CEIL/ 4 * -- the words that cover a chunk
\! const PIECES WARPS CHUNK-BYTES * SLACK +  16 CEIL/ -- of 16 bytes, that cover a step along a row
\! param W u8[W-ROWS,W-BYTES] strided
\! param X T[R0,R1,R2,R3,WIDTH] strided
\! param Y T[R0,R1,R2,R3,N] strided
\! param W-ROWS i32
\! param W-BYTES i32
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param WIDTH i32
\! param N i32
\! param MOST-BLOCKS i32 -- along x
\! shared STAGE u8[32,PIECES 1 OR 16 *] -- an odd number of pieces puts eight rows in different banks
\! shared INPUTS f32[WARPS,BATCH,256]
\! shared RESULTS f32[WARPS,BATCH,32]
\! private WORDS u32[SPAN]
\! private CHUNK u8[SPAN 4 *]
\! private SUMS f32[BATCH]
\! private TOTALS f32[BATCH] -- the compensated totals, if LONG
\! assert WIDTH 32 256 BY-GROUPS SELECT MOD 0= -- a row is a whole number of chunks or groups
\! assert N W-ROWS JOINED * =  W-BYTES 16 MOD 0=  AND -- W has all the rows, in whole pieces
\! grid N 32 CEIL/ MOST-BLOCKS MIN  R0 R1 * R2 * R3 * BATCH CEIL/
\! block 32 WARPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 1
\! input MOST-BLOCKS 1
\! input WIDTH 256
\! input W-ROWS 1
\! input W-BYTES 272
\ The first block of Q8_0 has the scale 0.5, and the codes 1, 2, -1 and 8.
\! input W 0 $38  1 2 255 8
\! input X arange
\! expect Y 12

\ A block takes 32 rows of the matrix at a time, one for each lane. In each step it copies a chunk of 256 weights for
\ each thread to shared memory, while the threads multiply the chunks that they hold in registers. A warp's lanes are
\ all at the same place in their rows, so every shift and mask is a constant, and they read the same element of X.
\ No sum's order depends on BATCH, so a vector gives the same bits alone as in a batch.

: vectors ( -- n )  R0 R1 * R2 * R3 * ;
: vector-indices ( n -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

\ Where a step along a row of the matrix starts in W. Past the end of the matrix, the last row is read again.
: step-start { row step -- w-row byte }
  row N 1- MIN  JOINED /MOD { part w-row }
  w-row  part W-BYTES JOINED / *  step WARPS CHUNK-BYTES * * +
;

\ WARPS adjacent threads copy each row. Past the end of a row of W, its last piece is copied again.
: start-copies { top step -- }
  TID-Y 32 * TID-X +  WARPS /MOD { place row }
  top row + step step-start  place 16 * +  W-BYTES 1- MIN -16 AND  { w-row start }
  W-BYTES 16 - start -  -16 AND >U32 { last }
  PIECES 0 UNROLL DO
    I place + PIECES < IF  w-row start W[]  I 16 * last MIN +  row  I place + 16 *  STAGE[]  COPY-ASYNC  THEN
  WARPS +LOOP
  COPY-COMMIT
;

\ Moves the words down by a constant number of places, and then by 0 or 16 bits.
: shift-words { places bits -- }
  CHUNK-BYTES 4 CEIL/ 0 UNROLL DO
    I places + 1+ SPAN 1- MIN WORDS[]@ 32 LSHIFT  I places + WORDS[]@ OR  bits RSHIFT  I WORDS[]!
  LOOP
;

: load-words { byte target -- }
  SPAN 4 * 0 UNROLL DO  TID-X byte I + STAGE[] U32X4@  target I + U32X4!  16 +LOOP
;

\ A chunk that does not start at a multiple of 16 bytes is loaded with the bytes around it, and moved into place.
: take-chunk { top step -- }
  IS-ALIGNED IF  TID-Y CHUNK-BYTES * CHUNK load-words EXIT  THEN
  top TID-X + step step-start NIP SLACK AND  TID-Y CHUNK-BYTES * + { byte }
  byte -16 AND WORDS load-words
  4 0 UNROLL DO  byte 12 AND  I 4 * = IF  I  byte 2 AND 8 *  shift-words  THEN  LOOP
  SPAN 0 UNROLL DO  I WORDS[]@  I 4 * CHUNK[] I32!  LOOP
;

\ Past the end of X, its last elements are read again.
: fetch-inputs { column -- }
  WARP-SYNC
  BATCH 0 UNROLL DO
    BID-Y BATCH * I +  vectors 1- MIN vector-indices  column TID-X 8 * +  WIDTH 8 - MIN  X[]
    TID-Y I TID-X 8 * INPUTS[]  8 []MOVE
  LOOP
;

: accumulate { w0 w1 w2 w3 place -- }
  BATCH 0 UNROLL DO
    TID-Y I place INPUTS[] []4@ { x0 x1 x2 x3 }
    w3 x3  w2 x2  w1 x1  w0 x0  I SUMS[]@  FMA FMA FMA FMA  I SUMS[]!
  LOOP
;

: multiply-group { group -- }
  32 0 UNROLL DO  CHUNK group  I 16 /  I 16 MOD  4 DECODE FOUR-WEIGHTS  group 32 * I + accumulate  4 +LOOP
;

: multiply-chunk { column -- }
  8 0 UNROLL DO  BY-GROUPS 0=  column I 32 * + WIDTH <  OR IF  I multiply-group  THEN  LOOP
  LONG IF  TOTALS SUMS BATCH CARRY-EACH  THEN
;

\ Each warp adds up the results for one vector. It leaves the sums at zero, for the next rows.
: store-sums { top -- }
  BATCH 0 UNROLL DO
    I SUMS[]@  LONG IF  I TOTALS[]@ F+  0.0 I TOTALS[]!  THEN  TID-Y I TID-X RESULTS[]!  0.0 I SUMS[]!
  LOOP  BARRIER
  BID-Y BATCH * TID-Y +  top TID-X +  { vector row }
  TID-Y BATCH <  vector vectors < AND  row N < AND IF
    0.0  WARPS 0 UNROLL DO  I TID-Y TID-X RESULTS[]@ F+  LOOP  vector vector-indices row Y[]!
  THEN
;

WIDTH WARPS 256 * CEIL/  GDIM-X 32 *  { steps stride }
BID-X 32 * 0 start-copies
N  BID-X 32 * +DO
  I { top }
  steps 0 +DO
    I WARPS * TID-Y + 256 *  I 1+ steps =  { column is-last }
    column fetch-inputs  0 COPY-WAIT  BARRIER
    top I take-chunk  BARRIER
    top stride + top is-last SELECT  0 I 1+ is-last SELECT  { next-top next-step }
    next-top N < IF  next-top next-step start-copies  THEN
    column WIDTH < IF  column multiply-chunk  THEN
  LOOP
  top store-sums
stride +LOOP
