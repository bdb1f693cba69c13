\ Reductions and scans over a warp, for integers or floats. Every launched thread of the warp
\ must reach them. A block's last warp may have fewer than 32.

\ The number of threads in the block, along all three axes.
: BLOCK-THREADS ( -- n )  BDIM-X BDIM-Y * BDIM-Z * ;

\ The thread's index among all those of its block, x fastest.
: BLOCK-RANK ( -- n )  TID-Z BDIM-Y * TID-Y +  BDIM-X * TID-X + ;

\ Fetches `x` from the thread `distance` lanes up, and says whether it was launched. Lanes near the top of a
\ full warp may be told wrongly, which keeps the flag constant for most blocks: no reduction uses their values.
: FROM-LANE-ABOVE { x distance -- other flag }
  x distance SHFL-DOWN
  BLOCK-THREADS 31 AND 0=  BLOCK-RANK distance + BLOCK-THREADS <  OR
;

\ The sum of the warp's values. Every lane gets the same bits.
: WARP-SUM { x -- sum }
  FULL-WARP
  5 0 UNROLL DO
    x 16 I RSHIFT FROM-LANE-ABOVE { other launched }
    x other ANY+  x  launched SELECT TO x
  LOOP
  x 0 SHFL
;

\ The greatest of the warp's values. A NaN is passed on.
: WARP-MAX { x -- greatest }
  FULL-WARP
  5 0 UNROLL DO
    x 16 I RSHIFT FROM-LANE-ABOVE { other launched }
    x other ANYMAX  x  launched SELECT TO x
  LOOP
  x 0 SHFL
;

\ The least of the warp's values. A NaN is passed on.
: WARP-MIN { x -- least }
  FULL-WARP
  5 0 UNROLL DO
    x 16 I RSHIFT FROM-LANE-ABOVE { other launched }
    x other ANYMIN  x  launched SELECT TO x
  LOOP
  x 0 SHFL
;

\ The sum of the values of this lane and all those below it.
: WARP-SCAN { x -- sum }
  FULL-WARP
  5 0 UNROLL DO
    1 I LSHIFT { distance }
    x distance SHFL-UP x ANY+  x  LANE distance >= SELECT TO x
  LOOP
  x
;
