\! kernel quantized-matvec-lanes -- Y = X W^T on the CPU, where each row of W is a run of ggml's blocks
\! precision f32
\! include "../common/compensated-sums.forth"
\! include "../common/ggml-lanes.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! hook DECODE Q8_0 -- the format's word
\! hook UNPACK ( block -- f ) DROP 0.0 -- its `-SCALE` word, if it has one
\! const GROUPS 1 -- of 32 weights, in one of the format's blocks
\! const BLOCK-BYTES 34
\! const AXES 1
\! const BATCH 1 -- the vectors that share each decoded weight
\! const ROWS 1 -- the rows of W that share each element of X
\! const SPAN 32 GROUPS / -- the blocks from one carry of the sums to the next
\! param W u8[N,BLOCKS,BLOCK-BYTES] strided
\! param X T[R0,R1,R2,R3,BLOCKS,GROUPS 32 *] strided
\! param Y T[R0,R1,R2,R3,N] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param BLOCKS i32 -- in a row of W
\! param HEIGHT i32 -- the rows of each band for a block of threads
\! shared SCALES f32[ROWS,16]
\! private INPUTS f32[BATCH,2]
\! private SUMS f32[BATCH,ROWS]
\! private TOTALS f32[BATCH,ROWS]
\! grid N ROWS CEIL/ HEIGHT CEIL/  R0 R1 * R2 * R3 * 16 CEIL/ 1024 MIN
\! block 16 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 1
\! input HEIGHT 1
\! input BLOCKS 1
\ One block of Q8_0: the scale 0.5, and the codes 1, 2, -1 and 8.
\! input W 0 $38  1 2 255 8
\! input X arange
\! expect Y 12

\ The threads multiply ROWS rows of W by BATCH vectors, a group of 32 weights at a time. No sum's order depends on
\ BATCH or ROWS, so a vector gives the same bits alone as in a batch. W is divided into ROWS bands, which each give
\ a row, so that memory is read in long runs that the processor can fetch ahead.

: band ( -- rows )  N ROWS CEIL/ ;
: vectors ( -- n )  R0 R1 * R2 * R3 * ;

\ Past the end of W or of X the last row is used again, which spares every loop a branch.
: vector-indices ( n -- i0 i1 i2 i3 )  vectors 1- MIN  R1 R2 R3 AXES ROW-INDICES ;
: nth-row { row part -- row' }  band part *  row +  N 1- MIN ;
: block-at { row part block -- addr }  row part nth-row block 0 W[] ;

: fetch-inputs { vector block group -- }
  BATCH 0 UNROLL DO
    vector I + vector-indices block  group 32 * TID-X +  X[] { own }
    own []@ I 0 INPUTS[]!  own 16 []+ []@ I 1 INPUTS[]!
  LOOP
;

: accumulate { w0 w1 part -- }
  BATCH 0 UNROLL DO  w1 I 1 INPUTS[]@  w0 I 0 INPUTS[]@  I part SUMS[]@  FMA FMA  I part SUMS[]!  LOOP
;

: multiply-group { vector row block group -- }
  vector block group fetch-inputs
  ROWS 0 UNROLL DO  row I block block-at  I 0 SCALES[]  group DECODE  I accumulate  LOOP
;

\ Four groups are unrolled, so that their shifts and masks are constants.
: multiply-block { vector row block -- }
  GROUPS 1 = IF  vector row block 0 multiply-group EXIT  THEN
  WARP-SYNC  ROWS 0 UNROLL DO  row I block block-at UNPACK  I TID-X SCALES[]!  LOOP  WARP-SYNC
  2 0 DO  4 0 UNROLL DO  vector row block J 4 * I + multiply-group  LOOP LOOP
;

: lanes-sum ( f -- sum )  4 0 UNROLL DO  DUP 8 I RSHIFT SHFL-XOR F+  LOOP  0 SHFL ;

\ Stores a vector's results, and leaves its sums at zero for the next rows.
: store-sums { vector row slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@  slot I TOTALS[]@ F+ lanes-sum { sum }
    band I * row + { column }
    TID-X 0=  column N < AND  vector slot + vectors < AND IF  sum  vector slot + vector-indices  column Y[]!  THEN
    0.0 slot I SUMS[]!  0.0 slot I TOTALS[]!
  LOOP
;

: multiply-rows { vector row -- }
  BLOCKS 0 +DO
    I IF  TOTALS SUMS BATCH ROWS * CARRY-EACH  THEN
    I SPAN + BLOCKS MIN  I DO  vector row I multiply-block  LOOP
  SPAN +LOOP
  BATCH 0 UNROLL DO  vector row I store-sums  LOOP
;

BID-X HEIGHT *  vectors GDIM-Y BATCH * CEIL/ BATCH *  { top share }
BID-Y 1+ share * vectors MIN  BID-Y share * +DO
  top HEIGHT + band MIN  top +DO  J I multiply-rows  LOOP
BATCH +LOOP
