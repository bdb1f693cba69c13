\! kernel quantized-matvec -- Y = X W^T, where each row of W is a run of ggml's blocks
\! precision f32
\! include warp
\! include "../common/compensated-sums.forth"
\! include "../common/ggml-blocks.forth"
\! type T f32
\! hook DECODE Q8_0 -- the format: Q4_K, Q6_K, Q5_0 or Q8_0
\! const BATCH 1 -- the vectors that share each decoded weight
\! const ROWS 1 -- the rows of W for each warp, which share each element of X
\! const RUN 4 -- the consecutive weights for each lane: 1, 4 or 8
\! const WARPS 4
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! param W u8[N,ROW-BYTES]
\! param X T[M,WIDTH]
\! param Y T[M,N]
\! param M i32
\! param N i32
\! param WIDTH i32
\! param ROW-BYTES i32
\! private WEIGHTS f32[ROWS,RUN]
\! private INPUTS f32[RUN]
\! private SUMS f32[BATCH,ROWS]
\! private TOTALS f32[BATCH,ROWS] -- the compensated totals, if LONG
\! assert WIDTH 32 MOD 0= -- a row is a whole number of groups
\! grid N WARPS ROWS * CEIL/  M BATCH CEIL/ 65535 MIN
\! block 16 RUN /  2  RUN WARPS * fixed
\! input M 1
\! input N 1
\! input WIDTH 32
\! input ROW-BYTES 34
\ One block of Q8_0: the scale 0.5, and the codes 1, 2, -1 and 8.
\! input W 0 $38  1 2 255 8
\! input X arange
\! expect Y 12

\ A warp multiplies ROWS rows of W by BATCH vectors, walking along them RUN groups of 32 weights at a time.
\ A thread's x is its run within half a group, its y is the half, and its z the group and the warp. No sum's
\ order depends on BATCH or ROWS, so a vector gives the same bits alone as in a batch.

: place ( -- n )      TID-X RUN * ;
: first-row ( -- n )  BID-X WARPS * TID-Z RUN / +  ROWS * ;

\ A row's size is always even. Showing that to the compiler spares the CPU its checks of alignment.
: row-size ( -- n )  ROW-BYTES -2 AND ;

\ Past the end of W or of X the last row is read again, which spares the inner loop a branch.
: decode-weights { group -- }
  ROWS 0 UNROLL DO
    W  first-row I + N 1- MIN  row-size * +  group TID-Y place RUN DECODE { codes zero scale offset }
    RUN 0 UNROLL DO  codes zero scale offset I WEIGHT  J I WEIGHTS[]!  LOOP
  LOOP
;

: fetch-inputs { vector group -- }
  X  vector M 1- MIN WIDTH *  group 32 * +  TID-Y 16 * + place +  []+  INPUTS RUN []MOVE
;

: accumulate { slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@
    RUN 0 UNROLL DO  J I WEIGHTS[]@  I INPUTS[]@  ROT FMA  LOOP
    slot I SUMS[]!
  LOOP
;

: carry-sums { step -- }  LONG IF  step CARRY-DUE IF  TOTALS SUMS BATCH ROWS * CARRY-EACH  THEN THEN ;

\ Leaves the sums at zero, for the next batch.
: store-sums { vector slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@  LONG IF  slot I TOTALS[]@ F+  THEN  WARP-SUM  first-row I +  { sum row }
    LANE 0=  vector M < AND  row N < AND IF  sum vector row Y[]!  THEN
    0.0 slot I SUMS[]!  0.0 slot I TOTALS[]!
  LOOP
;

M BID-Y BATCH * +DO
  I { first }
  WIDTH 32 /  TID-Z RUN MOD UNROLL +DO
    I decode-weights
    BATCH 0 UNROLL DO  first I + J fetch-inputs  I accumulate  LOOP
    I RUN / carry-sums
  RUN +LOOP
  BATCH 0 UNROLL DO  first I + I store-sums  LOOP
GDIM-Y BATCH * +LOOP
