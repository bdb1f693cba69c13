\! kernel linear -- Y = X W^T + BIAS, for a few vectors
\! precision f32
\! include warp
\! include "../common/compensated-sums.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! type TW f32
\! type TBIAS T
\! const AXES 1 -- the leading axes of X and Y that are in use
\! const BATCH 1 -- the vectors that share each weight
\! const ROWS 1 -- the rows of W for each warp, which share each element of X
\! const RUN 1 -- the consecutive weights for each lane, which it loads at once
\! const WARPS 4
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const CHUNK RUN 32 *
\! param W TW[N,WIDTH] strided
\! param X T[R0,R1,R2,R3,WIDTH] strided
\! param Y T[R0,R1,R2,R3,N] strided
\! param BIAS TBIAS[N] strided optional
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param M i32 -- the number of vectors
\! param N i32
\! param WIDTH i32
\! private WEIGHTS f32[ROWS,RUN]
\! private INPUTS f32[RUN]
\! private SUMS f32[BATCH,ROWS]
\! private TOTALS f32[BATCH,ROWS] -- the compensated totals, if LONG
\! assert WIDTH RUN MOD 0= -- a row is a whole number of runs
\! assert R0 R1 * R2 * R3 *  M = -- M counts the vectors
\! grid N WARPS ROWS * CEIL/  M BATCH CEIL/
\! block 32 WARPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input M 1
\! input N 2
\! input WIDTH 3
\! input W 1 2 3  4 5 6
\! input X 1 10 100
\! input BIAS 1000 2000
\! expect Y 1321 2654

\ A warp multiplies ROWS rows of W by BATCH vectors, walking along them a chunk at a time, with a run for each lane.
\ No sum's order depends on BATCH or ROWS, so a vector gives the same bits alone as in a batch.

: first-row ( -- n )  BID-X WARPS * TID-Y +  ROWS * ;
: vector { slot -- n }  BID-Y BATCH * slot + ;
: indices { slot -- i0 i1 i2 i3 }  slot vector M 1- MIN  R1 R2 R3 AXES ROW-INDICES ;

: accumulate { slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@
    RUN 0 UNROLL DO  J I WEIGHTS[]@  I INPUTS[]@  ROT FMA  LOOP
    slot I SUMS[]!
  LOOP
;

\ Past the end of W or of X the last row is read again, which spares the inner loop a branch.
: multiply-run { column -- }
  ROWS 0 UNROLL DO  first-row I + N 1- MIN  column W[]  I 0 WEIGHTS[]  RUN []MOVE  LOOP
  BATCH 0 UNROLL DO  I indices column X[]  INPUTS RUN []MOVE  I accumulate  LOOP
;

: carry-sums { step -- }  LONG IF  step CARRY-DUE IF  TOTALS SUMS BATCH ROWS * CARRY-EACH  THEN THEN ;

: store-sums { slot -- }
  ROWS 0 UNROLL DO
    slot I SUMS[]@  LONG IF  slot I TOTALS[]@ F+  THEN  WARP-SUM  first-row I +  { sum row }
    TID-X 0=  slot vector M < AND  row N < AND IF
      sum  BIAS? IF  row BIAS[]@ F+  THEN  slot indices row Y[]!
    THEN
  LOOP
;

WIDTH CHUNK / CHUNK *  TID-X RUN *  { whole place }
whole 0 UNROLL +DO  I place + multiply-run  I CHUNK / carry-sums  CHUNK +LOOP
whole WIDTH < IF
  whole place + WIDTH < IF  whole place + multiply-run  THEN
THEN
BATCH 0 UNROLL DO  I store-sums  LOOP
