\! kernel quantized-matvec -- Y = X W^T on a GPU, where each row of W is a run of ggml's blocks
\! precision f32
\! include "../common/ggml-blocks.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! hook DECODE Q8_0 -- the format's word
\! const AXES 1
\! const BATCH 1 -- the vectors that share each decoded weight
\! const ROWS 2 -- the rows of W for each warp, which share each element of X
\! const RUN 4 -- the consecutive weights for each lane: 4 or 8
\! const WARPS 4
\! param W u8[N,ROW-BYTES] strided
\! param X T[R0,R1,R2,R3,WIDTH] strided
\! param Y T[R0,R1,R2,R3,N] strided
\! param PARTS f32[] -- which take the place of Y if the sums are split
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param WIDTH i32
\! param ROW-BYTES i32
\! param SEGMENT i32 -- the weights in each split of the sums, or 0 if they are not split
\! param SPLITS i32
\! param SHIFT i32 -- 2^SHIFT of a warp's RUN groups lie along a row, and so short rows share a warp
\! private WEIGHTS f32[ROWS,RUN]
\! private INPUTS f32[RUN]
\! private SUMS f32[BATCH,ROWS]
\! assert WIDTH 32 MOD 0= -- a row is a whole number of groups
\! assert SHIFT 0>=  RUN SHIFT RSHIFT 0> AND  SEGMENT 256 MOD 0= AND
\! grid N  RUN SHIFT RSHIFT WARPS * ROWS * CEIL/  R0 R1 * R2 * R3 * BATCH CEIL/  SPLITS
\! block 16 RUN /  2  RUN WARPS * fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 1
\! input WIDTH 32
\! input ROW-BYTES 34
\! input SEGMENT 0
\! input SPLITS 1
\! input SHIFT 0
\ One block of Q8_0: the scale 0.5, and the codes 1, 2, -1 and 8.
\! input W 0 $38  1 2 255 8
\! input X arange
\! expect Y 12

\ A warp multiplies ROWS rows of W by BATCH vectors, walking along them RUN groups of 32 weights at a time.
\ A thread's x is its run within half a group, its y is the half, and its z the group and the warp. No sum's
\ order depends on BATCH or ROWS, so a vector gives the same bits alone as in a batch.

: place ( -- n )  TID-X RUN * ;
: along ( -- groups )  1 SHIFT 3 AND LSHIFT ;
: first-row ( -- n )  BID-X RUN WARPS * * TID-Z +  SHIFT 3 AND RSHIFT  ROWS * ;
: first-vector ( -- n )  BID-Y BATCH * ;
: vectors ( -- n )  R0 R1 * R2 * R3 * ;
: vector-indices ( n -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

\ Past the end of W or of X the last row is read again, which spares the inner loop a branch.
: decode-weights { group -- }
  ROWS 0 UNROLL DO
    first-row I + N 1- MIN  0 W[]  group TID-Y place RUN DECODE { codes zero scale offset }
    RUN 0 UNROLL DO  codes zero scale offset I WEIGHT  J I WEIGHTS[]!  LOOP
  LOOP
;

: fetch-inputs { vector group -- }
  vector vectors 1- MIN vector-indices  group 32 *  TID-Y 16 * + place +  X[]  INPUTS RUN []MOVE
;

: accumulate { slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@
    RUN 0 UNROLL DO  J I WEIGHTS[]@  I INPUTS[]@  ROT FMA  LOOP
    slot I SUMS[]!
  LOOP
;

\ Adds up the sums of the lanes that share a row.
: row-sum ( f -- sum )  5 0 UNROLL DO  1 I LSHIFT  along 32 RUN / * < IF  DUP 1 I LSHIFT SHFL-XOR F+  THEN  LOOP ;

: store { sum vector row -- }
  SEGMENT IF  sum  BID-Z vectors * vector +  N * row +  PARTS[]!  ELSE  sum  vector vector-indices row Y[]!  THEN
;

: store-sums { vector slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@ row-sum  first-row I +  { sum row }
    LANE along 32 RUN / * 1- AND 0=  vector vectors < AND  row N < AND IF  sum vector row store  THEN
  LOOP
;

: multiply-group { group -- }
  group decode-weights
  BATCH 0 UNROLL DO  first-vector I + group fetch-inputs  I accumulate  LOOP
;

BID-Z SEGMENT * { start }
start SEGMENT + WIDTH MIN  WIDTH  SEGMENT SELECT { end }
end 32 /  start 32 / TID-Z along 1- AND +  UNROLL +DO  I multiply-group  RUN +LOOP
BATCH 0 UNROLL DO  first-vector I + I store-sums  LOOP
