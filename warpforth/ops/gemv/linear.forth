\! kernel linear -- Y = X W^T
\! precision f32
\! include warp
\! include "../common/compensated-sums.forth"
\! type T f32
\! type TW f32
\! const BATCH 1 -- the vectors that share each weight
\! const ROWS 1 -- the rows of W for each warp, which share each element of X
\! const RUN 1 -- the consecutive weights for each lane, which it loads at once
\! const WARPS 4
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const CHUNK RUN 32 *
\! param W TW[N,WIDTH]
\! param X T[M,WIDTH]
\! param Y T[M,N]
\! param M i32
\! param N i32
\! param WIDTH i32
\! private WEIGHTS f32[ROWS,RUN]
\! private INPUTS f32[RUN]
\! private SUMS f32[BATCH,ROWS]
\! private TOTALS f32[BATCH,ROWS] -- the compensated totals, if LONG
\! assert WIDTH RUN MOD 0= -- a row is a whole number of runs
\! grid N WARPS ROWS * CEIL/  M BATCH CEIL/ 65535 MIN
\! block 32 WARPS fixed
\! input M 1
\! input N 2
\! input WIDTH 3
\! input W 1 2 3  4 5 6
\! input X 1 10 100
\! expect Y 321 654

\ A warp multiplies ROWS rows of W by BATCH vectors, walking along them a chunk at a time, with a run for each lane.
\ No sum's order depends on BATCH or ROWS, so a vector gives the same bits alone as in a batch.

: first-row ( -- n )  BID-X WARPS * TID-Y +  ROWS * ;

: accumulate { slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@
    RUN 0 UNROLL DO  J I WEIGHTS[]@  I INPUTS[]@  ROT FMA  LOOP
    slot I SUMS[]!
  LOOP
;

\ Past the end of W or of X the last row is read again, which spares the inner loop a branch.
: multiply-run { first column -- }
  ROWS 0 UNROLL DO  first-row I + N 1- MIN  column W[]  I 0 WEIGHTS[]  RUN []MOVE  LOOP
  BATCH 0 UNROLL DO  first I + M 1- MIN  column X[]  INPUTS RUN []MOVE  I accumulate  LOOP
;

: carry-sums { step -- }  LONG IF  step CARRY-DUE IF  TOTALS SUMS BATCH ROWS * CARRY-EACH  THEN THEN ;

\ Leaves the sums at zero, for the next batch.
: store-sums { vector slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@  LONG IF  slot I TOTALS[]@ F+  THEN  WARP-SUM  first-row I +  { sum row }
    TID-X 0=  vector M < AND  row N < AND IF  sum vector row Y[]!  THEN
    0.0 slot I SUMS[]!  0.0 slot I TOTALS[]!
  LOOP
;

WIDTH CHUNK / CHUNK *  TID-X RUN *  { whole place }
M BID-Y BATCH * +DO
  I { first }
  whole 0 UNROLL +DO  first  I place +  multiply-run  I CHUNK / carry-sums  CHUNK +LOOP
  whole WIDTH < IF
    whole place + WIDTH < IF  first  whole place +  multiply-run  THEN
  THEN
  BATCH 0 UNROLL DO  first I + I store-sums  LOOP
GDIM-Y BATCH * +LOOP
