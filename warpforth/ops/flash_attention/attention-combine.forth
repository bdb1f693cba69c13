\! kernel attention-combine -- merges the results of attention over several splits of the keys
\! precision f32 fast
\! include warp
\! include "attention-common.forth"
\! type T f32
\! const WIDTH 1 -- features for a lane, which divide D
\! const WARPS 2
\! param PARTS f32[SPLITS,ROWS,D]
\! param LOG-WEIGHTS f32[SPLITS,ROWS]
\! param OUT T[BATCH,HEADS,TQ,D] strided
\! param LSE f32[BATCH,HEADS,TQ] strided optional
\! param SPLITS i32
\! param ROWS i32
\! param BATCH i32
\! param HEADS i32
\! param TQ i32
\! param D i32
\! shared WARP-SUMS f32[WARPS,WIDTH 1+,32] -- each lane's sums, and then the total weight
\! private PART f32[WIDTH]
\! private SUMS f32[WIDTH 1+]
\! grid ROWS  D 32 WIDTH * CEIL/
\! block 32 WARPS fixed
\! input SPLITS 2
\! input ROWS 1
\! input BATCH 1
\! input HEADS 1
\! input TQ 1
\! input D 2
\! input PARTS 1 2  6 7
\! input LOG-WEIGHTS 2 0
\! expect OUT 2 3
\! expect LSE 1.609438

\ Each part is a mean already, so the whole is the mean of the parts, by their weights. A block handles some features
\ of one row, and its warps take the splits in turn, so that few loads wait for one another.

: total-weight ( -- addr )  WIDTH SUMS[] ;

\ A split with no key need not have stored its part, unless it is the first.
: add-part { split feature top -- }
  split BID-X LOG-WEIGHTS[]@ { log-weight }
  0 split  log-weight NO-SCORE F= SELECT  BID-X feature PARTS[]  PART WIDTH []MOVE
  log-weight top F- FEXP2 { weight }
  WIDTH 0 UNROLL DO  I PART[]@ weight I SUMS[]@ FMA  I SUMS[]!  LOOP
  weight total-weight +! ;

\ Adds the other warps' sums to the first's.
: merge-warps ( -- )
  WIDTH 1+ 0 UNROLL DO  I SUMS[]@  TID-Y I TID-X WARP-SUMS[]!  LOOP
  BARRIER
  TID-Y 0= IF
    WARPS 1 UNROLL +DO  WIDTH 1+ 0 UNROLL DO  J I TID-X WARP-SUMS[]@  I SUMS[] +!  LOOP LOOP
  THEN ;

BID-Y 32 * TID-X + WIDTH * { feature }
NO-SCORE  SPLITS TID-X +DO  I BID-X LOG-WEIGHTS[]@ FMAX  32 +LOOP  WARP-MAX BASELINE { top }
feature D < IF  SPLITS TID-Y UNROLL +DO  I feature top add-part  WARPS +LOOP  THEN
WARPS 1 > IF  merge-warps  THEN

TID-Y 0=  feature D <  AND IF
  BID-X TQ /MOD  HEADS /MOD { query head entry }
  total-weight []@ { total }
  WIDTH 0 UNROLL DO  I SUMS[]@ total NORMALISER F*  entry head query feature I + OUT[]!  LOOP
  LSE?  feature 0=  AND IF  top total LOG-WEIGHT LN-2 F*  entry head query LSE[]!  THEN
THEN
